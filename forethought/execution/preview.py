"""Shows the gate a whole plan before any of it runs."""

from dataclasses import replace

from forethought.errors import ToolError
from forethought.execution.attempts import Attempts
from forethought.execution.calls import Calls, Job
from forethought.state.ledger import Entry, review_of
from forethought.state.plan import Plan, Step
from forethought.tools.calls import stopped_by


async def preview_plan(plan: Plan, calls: Calls, attempts: Attempts, review: bool) -> None:
    """Hold each step that needs approval. If one is denied, the rest are skipped."""
    steps = plan.latest_steps
    if any(entry.round == plan.round for entry in attempts.ledger.entries.values()):
        return
    stopped: list[Entry] = []
    edit_comes_first = False
    for step in (step for step in steps if not step.held):
        stopped += await preview_step(step, calls, attempts, edit_comes_first)
        edit_comes_first |= calls.effect_of(step.tool) == "write"
    if denied := [entry for entry in stopped if entry.status == "denied"]:
        cause = f'Nothing ran, because "{denied[0].key}" was denied.'
        rows = {step.id: Job.whole(step).blank_entry().end("skipped", error=cause) for step in steps}
        rows |= {entry.step_id: entry.change(key=entry.step_id) for entry in denied}
        stopped = list(rows.values())
    elif review:
        stopped.insert(0, review_of(plan, "You review every plan first."))
    await attempts.set(*stopped)


async def stopped_among(
    jobs: list[Job], calls: Calls, attempts: Attempts, edit_comes_first: bool = False
) -> list[Entry]:
    """The rows of the calls that the gate does not allow."""
    stopped = []
    for job in jobs:
        prepared = await attempts.prepare(job, calls)
        verdict = await attempts.gate.admit(prepared.call, prepared.entry, edit_comes_first)
        if verdict.action != "allow":
            stopped.append(await attempts.stopped(verdict, prepared))
    return stopped


async def preview_step(step: Step, calls: Calls, attempts: Attempts, edit_comes_first: bool) -> list[Entry]:
    stopped: list[Entry] = []
    try:
        if step.when is not None and calls.is_known(step.when) and not calls.holds(step.when, Job.whole(step)):
            return []
        if calls.is_known([step.args, step.for_each]):
            stopped = await stopped_among(calls.jobs(step), calls, attempts, edit_comes_first)
            if stopped and step.for_each is not None:
                stopped.append(Job.whole(step).blank_entry().change(status="waiting"))
        else:
            stopped += await _denial_so_far(Job.whole(step), calls, attempts)
        if fallback := Job.whole(step).fallback:
            stopped += await _denial_so_far(fallback, calls, attempts)
    except ToolError:
        # Its references or its condition are at fault. It fails, with that reason, when its turn comes.
        pass
    return stopped


async def _denial_so_far(job: Job, calls: Calls, attempts: Attempts) -> list[Entry]:
    known = {name: value for name, value in job.args.items() if calls.is_known(value) and not calls.uses_item(value)}
    prepared = calls.prepare(replace(job, args=known))
    verdict = await attempts.gate.forbids(replace(prepared.call, partial=known != job.args), prepared.entry)
    return [stopped_by(verdict, prepared.entry.change(args=job.args))] if verdict else []
