from dataclasses import replace

from forethought.errors import LimitReached
from forethought.events.budget import limit_reached
from forethought.memory.relevant import line_for
from forethought.nodes.planning import adopt, next_round, situation_of
from forethought.planning.circles import MOST_ALIKE, has_progressed, may_be_meant, repeats_in
from forethought.planning.leads import leads_in, with_leads
from forethought.planning.planner import Proposal
from forethought.planning.questions import with_question
from forethought.runtime.services import Services
from forethought.state.graph import AgentState, Update
from forethought.state.ledger import Entry
from forethought.state.plan import Plan
from forethought.state.results import report
from forethought.state.transcript import Message
from forethought.system.threads import in_thread
from forethought.tools.calls import Call

FOLLOWING = "Code follows the keys in the results with more reads."


async def replanning(state: AgentState, services: Services) -> Update:
    """Show the model what came of its last reply, and take its next one. Finished steps are kept."""
    plan, limit = state.plan, services.settings.limits.failed_replans
    if state.question:
        asking = with_question(plan, state.question, services.entries)
        return await adopt(Proposal(asking), state, services) | {"question": ""}
    setbacks = [] if state.plan_is_faulty else [entry for _, entry in services.executor.setbacks(plan)]
    if setbacks and not services.settings.planning.replanning:
        return _given_up("Replanning is off, so I stopped at the first setback.", state, services)
    has_run = not state.plan_is_faulty and plan.strategy != "phases"
    # After a retry that a person has asked for, the same circle is not news.
    repeats = repeats_in(plan.steps, services.entries) if has_run and not state.has_given_up else []
    repeats = [(row, count) for row, count in repeats if count > 1 and not may_be_meant(row, services.tools)]
    if tools := [row.tool for row, count in repeats if count >= MOST_ALIKE]:
        reason = f"I was going in circles, and stopped: {MOST_ALIKE} rounds called {tools[0]} alike and got the same."
        services.journal.record("run.circling", reason=reason)
        return _given_up(reason, state, services)
    is_stuck = bool(state.problems) and not (has_run and has_progressed(plan, services.entries))
    if is_stuck and state.failed_replans >= limit:
        reached = limit_reached("failed_replans", limit)
        raise LimitReached("\n".join([f"{reached} What is still wrong:", *state.problems]), reached.limit)

    help = await services.planner.models.help()
    if help.leads and has_run and not state.problems and (further := await _following_leads(state, services)):
        return await adopt(Proposal(further), state, services, because=[FOLLOWING])

    situation, transcript = situation_of(state, services), services.planner.transcript
    await services.deliberator.open(situation)
    if state.plan_is_faulty:
        transcript.send_back("\n".join(["Nothing in this reply ran.", *state.problems]))
        kept = plan.steps[: len(plan.steps) - (0 if state.faults else len(plan.latest_steps))]
        situation = replace(situation, plan=plan.model_copy(update={"steps": kept}))
    transcript.add_steps(situation.plan)
    if not state.plan_is_faulty and (note := await _note(state, services, setbacks, repeats)):
        transcript.add(note)
    update = await next_round(situation, state, services)
    return update | {"failed_replans": state.failed_replans + 1 if is_stuck else 0}


async def _following_leads(state: AgentState, services: Services) -> Plan | None:
    """Only by reads that are on offer, need nobody's approval and leave the model room in the limits."""
    plan, planner, gate = state.plan, services.planner, services.executor.attempts.gate
    approach = await services.deliberator.approach(
        situation_of(state, services), services.deliberator.strategy_of(plan)
    )
    visible = planner.router.visible
    tools = {name: visible[name] for name in visible if approach.tools is None or name in approach.tools}
    leads = leads_in(plan, services.entries, tools)
    marks = frozenset(plan.steps[-1].marks) if plan.steps else frozenset()
    leads = [one for one in leads if await gate.lets_pass(Call(one.tool, {one.key: one.value}, {}, marks))]
    has_room = (
        2 * len(leads) <= services.recorder.budget.steps_left and 2 * state.rounds < services.settings.limits.rounds
    )
    return with_leads(plan, leads) if leads and has_room and not approach.one_step else None


async def _note(
    state: AgentState, services: Services, setbacks: list[Entry], repeats: list[tuple[Entry, int]]
) -> Message | None:
    """What the results do not say themselves."""
    may_plan = (await services.planner.models.help()).plans
    in_results = services.executor.problems(state.plan)
    lines = [problem for problem in state.problems if problem not in in_results]
    lines += [
        f"{row.tool} gave the same as before. Once more would end the run, so answer or take another way."
        + " To wait for a change, use `until` in a plan." * (row.effect == "read" and may_plan)
        for row, count in repeats
        if count == MOST_ALIKE - 1
    ]
    causes = await in_thread(services.recall.causes, setbacks) if setbacks else []
    memories = {cause.id: f"Likely cause, {line_for(cause)}" for cause in causes}
    marks = sorted({mark for cause in causes for mark in cause.marks})
    return Message(role="note", text="\n".join(lines), memories=memories, marks=marks) if lines or causes else None


def _given_up(reason: str, state: AgentState, services: Services) -> Update:
    answer = report(reason, state.plan, services.entries)
    return {"answer": answer, "given_up": state.plan.round, "problems": []}
