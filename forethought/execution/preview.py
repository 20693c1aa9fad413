"""Shows the gate a whole plan, and a recipe's MCP servers, before any of it runs."""

from collections.abc import Mapping
from dataclasses import replace

from forethought.errors import ToolError
from forethought.execution.resolver import Job, Resolver
from forethought.execution.steps import StepRunner
from forethought.state.ledger import ASIDE, Entry, fingerprint, review_of
from forethought.state.plan import Plan, Step
from forethought.state.recipe import Recipe, Server
from forethought.tools.builtin import builtin_tool
from forethought.tools.builtin.http_request import http_request
from forethought.tools.calls import Call, stopped_by


async def preview_plan(plan: Plan, resolver: Resolver, runner: StepRunner, review: bool) -> None:
    """Hold each step that needs approval. If one is denied, the rest are skipped."""
    steps = plan.latest_steps
    if any(entry.round == plan.round for entry in runner.ledger.entries.values()):
        return
    stopped: list[Entry] = []
    edit_comes_first = False
    for step in (step for step in steps if not step.held):
        stopped += await preview_step(step, resolver, runner, edit_comes_first)
        edit_comes_first |= resolver.effect_of(step.tool) == "write"
    if denied := [entry for entry in stopped if entry.status == "denied"]:
        cause = f'Nothing ran, because "{denied[0].key}" was denied.'
        rows = {step.id: Job.whole(step).blank_entry().end("skipped", error=cause) for step in steps}
        rows |= {entry.step_id: entry.change(key=entry.step_id) for entry in denied}
        stopped = list(rows.values())
    elif review:
        stopped.insert(0, review_of(plan, "You review every plan first."))
    await runner.set(*stopped)


async def stopped_among(
    jobs: list[Job], resolver: Resolver, runner: StepRunner, edit_comes_first: bool = False
) -> list[Entry]:
    """The rows of the calls that the gate does not allow."""
    stopped = []
    for job in jobs:
        prepared = await runner.prepare(job, resolver)
        verdict = await runner.gate.admit(prepared.call, prepared.entry, edit_comes_first)
        if verdict.action != "allow":
            stopped.append(await runner.stopped(verdict, prepared))
    return stopped


async def preview_step(step: Step, resolver: Resolver, runner: StepRunner, edit_comes_first: bool) -> list[Entry]:
    stopped: list[Entry] = []
    try:
        if step.when is not None and resolver.is_known(step.when) and not resolver.holds(step.when, Job.whole(step)):
            return []
        if resolver.is_known([step.args, step.for_each]):
            stopped = await stopped_among(resolver.jobs(step), resolver, runner, edit_comes_first)
            if stopped and step.for_each is not None:
                stopped.append(Job.whole(step).blank_entry().change(status="waiting"))
        else:
            stopped += await _denial_so_far(Job.whole(step), resolver, runner)
        if fallback := Job.whole(step).fallback:
            stopped += await _denial_so_far(fallback, resolver, runner)
    except ToolError:
        # Its references or its condition are at fault. It fails, with that reason, when its turn comes.
        pass
    return stopped


async def _denial_so_far(job: Job, resolver: Resolver, runner: StepRunner) -> list[Entry]:
    known = {
        name: value for name, value in job.args.items() if resolver.is_known(value) and not resolver.uses_item(value)
    }
    prepared = resolver.prepare(replace(job, args=known))
    verdict = await runner.gate.forbids(replace(prepared.call, partial=known != job.args), prepared.entry)
    return [stopped_by(verdict, prepared.entry.change(args=job.args))] if verdict else []


def _server_rows(recipe: Recipe, entries: Mapping[str, Entry]) -> list[Entry]:
    return [entries[key] for server in recipe.servers if (key := _server_key(server)) in entries]


def may_start_servers(recipe: Recipe, entries: Mapping[str, Entry]) -> bool:
    statuses = [row.status for row in _server_rows(recipe, entries)]
    return bool(statuses) and statuses == ["done"] * len(recipe.servers) and not recipe.dry_run


async def admit_servers(recipe: Recipe, runner: StepRunner) -> list[Entry]:
    """Each is judged as the command or the request that it is, so the rules for those hold for it too."""
    for server in (server for server in recipe.servers if _server_key(server) not in runner.ledger.entries):
        if server.command:
            tool, args = builtin_tool("shell"), {"command": server.command_line}
        else:
            tool, args = http_request(runner.context.settings), {"url": server.url, "headers": server.shown_headers}
        key, named = _server_key(server), fingerprint(tool.name, args)
        entry = Entry(key=key, step_id=key, round=ASIDE, tool=tool.name, args=args, fingerprint=named)
        verdict = await runner.gate.admit(Call(tool, args, {}, frozenset(recipe.marks), is_server=True), entry)
        verdict = replace(verdict, reason=f'The recipe uses the MCP server "{server.name}". {verdict.reason}')
        await runner.set(entry.end("done") if verdict.action == "allow" else stopped_by(verdict, entry))
    return _server_rows(recipe, runner.ledger.entries)


def _server_key(server: Server) -> str:
    return f"server/{server.name}"
