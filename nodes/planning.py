"""The nodes that write a plan and review it: `planning`, `metacognition` and `replanning`."""

from collections.abc import Sequence

from forethought.errors import LimitReached
from forethought.events.budget import limit_reached
from forethought.planning import Proposal, reason_to_stop, with_question
from forethought.runtime.services import Services
from forethought.state.graph import AgentState, Update
from forethought.state.plan import Plan
from forethought.state.references import dependencies_of
from forethought.state.results import as_shown, report
from forethought.state.transcript import Message
from forethought.system.threads import in_thread

PREFETCHING = "Code follows the keys in the results with more reads."


async def planning(state: AgentState, services: Services) -> Update:
    """Ask the model for a plan or an answer, unless the recipe brought a plan or a learned one fits."""
    if state.template_id:
        return await _adopt(Proposal(state.plan), state, services)
    if state.plan.steps:
        _announce(state.plan, services)
        return {}
    proposal, changed = await services.planner.propose(state, services.show_draft)
    return await _adopt(proposal, state, services) | changed


async def metacognition(state: AgentState, services: Services) -> Update:
    """Find what is wrong with the plan before anything runs: in code first, and with the model only if set to."""
    limits = services.settings.limits
    if state.rounds > limits.rounds:
        raise limit_reached("rounds", limits.rounds)
    if state.faults:
        return _faulty(state.faults)
    if state.plan.round and len(state.plan.latest_steps) > limits.plan_steps:
        raise limit_reached("plan_steps", limits.plan_steps)
    plan, problems = await services.reviewer.check(state)
    if problems:
        return {"plan": plan} | _faulty(problems)
    update: Update = {"plan": plan, "problems": [], "plan_is_faulty": False}
    # A person's plan is theirs, and a learned one has worked. Phases and questions are code's own steps.
    is_a_models = plan.round and not (state.template_id and plan.round == 1)
    if not is_a_models or any(services.tools[step.tool].is_hidden for step in plan.latest_steps):
        return update
    if (change := await services.reviewer.critique(state.model_copy(update={"plan": plan}))) is not None:
        update["critiqued"] = plan.round
        if change:
            return update | _faulty([change])
    # A dry run is to show the effects, and the gate's word on them.
    if services.settings.planning.verification != "off" and not services.recipe.dry_run:
        update |= await _verified(plan, state.verified, services)
    return update


async def replanning(state: AgentState, services: Services) -> Update:
    """Show the model what came of its last reply, and take its next one. Finished steps are kept."""
    plan, limit = state.plan, services.settings.limits.failed_replans
    if state.question:
        asking = with_question(plan, state.question, services.entries)
        return await _adopt(Proposal(asking), state, services) | {"question": ""}
    failures = [] if state.plan_is_faulty else [entry for _, entry in services.executor.failures(plan)]
    if failures and not services.settings.planning.replanning:
        return _given_up("Replanning is off, so I stopped at the first setback.", state, services)
    fruitless = services.planner.loops.fruitless(state)
    if reason := reason_to_stop(fruitless):
        services.journal.record("run.circling", reason=reason)
        return _given_up(reason, state, services)
    stuck = services.planner.loops.is_stuck(state)
    if stuck and state.failed_replans >= limit:
        reached = limit_reached("failed_replans", limit)
        raise LimitReached("\n".join([f"{reached} What is still wrong:", *state.problems]), reached.limit)
    if further := await services.planner.prefetch(state, services.gate.lets_pass):
        return await _adopt(Proposal(further), state, services, because=[PREFETCHING])

    note = await in_thread(services.recall.note_on, failures) if failures else Message(role="note")
    in_results = [] if state.plan_is_faulty else services.executor.problems(plan)
    note.text = "\n".join(problem for problem in state.problems if problem not in in_results)
    if not state.plan_is_faulty:
        await services.planner.open(state)
        note.steps = await services.recall.guidance.nested(services.planner.conversation.transcript)
    proposal, changed = await services.planner.revise(state, note, fruitless, services.show_draft)
    changed["failed_replans"] = state.failed_replans + 1 if stuck else 0
    return await _adopt(proposal, state, services) | changed


async def _adopt(proposal: Proposal, state: AgentState, services: Services, because: Sequence[str] = ()) -> Update:
    plan = proposal.plan
    if proposal.answer is None and not proposal.round.faults:
        if services.learner.tunes(plan):
            plan = await in_thread(services.learner.with_defaults, plan, services.run, services.entries)
        _announce(plan, services, proposal.reply.text if proposal.reply else "", because or state.problems)
    return {
        "plan": plan,
        "answer": proposal.answer,
        "faults": proposal.round.faults,
        "rounds": state.rounds + (proposal.answer is None),
        "problems": [],
        "plan_is_faulty": False,
        "given_up": None,
    }


def _announce(plan: Plan, services: Services, thought: str = "", because: Sequence[str] = ()) -> None:
    ids = {step.id for step in plan.steps}
    steps = [
        {
            "id": step.id,
            "tool": step.tool,
            "args": as_shown(step.args, before),
            "phase": step.phase,
            "depends_on": before,
        }
        for step in plan.latest_steps
        for before in [dependencies_of(step, ids)]
    ]
    services.journal.round = plan.round
    services.journal.record("plan", goal=plan.goal, thought=thought, because=list(because), steps=steps)


async def _verified(plan: Plan, done: list[str], services: Services) -> Update:
    found = await services.reviewer.verify(plan, done)
    if found.unverified:
        tasks = [f"Before {step.tool}, look up whether: {'; '.join(step.requires)}" for step in found.unverified]
        return _faulty(tasks) | {"verified": [*done, *(step.tool for step in found.unverified)]}
    if not found.reads:
        return {}
    _announce(found.plan, services, because=["A doubtful step waits for a read that verifies it."])
    return {"plan": found.plan, "verified": [*done, *(step.tool for step, _ in found.reads)]}


def _faulty(problems: list[str]) -> Update:
    return {"problems": problems, "plan_is_faulty": True}


def _given_up(reason: str, state: AgentState, services: Services) -> Update:
    answer = report(reason, state.plan, services.entries)
    return {"answer": answer, "given_up": state.plan.round, "problems": []}
