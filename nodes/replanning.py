from forethought.deliberation.circles import circle_in
from forethought.deliberation.questions import with_question
from forethought.errors import LimitReached
from forethought.events.budget import limit_reached
from forethought.nodes.planning import adopt, next_round
from forethought.planning.planner import Proposal
from forethought.planning.wiring import key_of
from forethought.runtime.services import Services
from forethought.state.graph import AgentState, Update
from forethought.state.ledger import done_outcome
from forethought.state.results import report
from forethought.storage.database import in_thread


async def replanning(state: AgentState, services: Services) -> Update:
    """Plan again from the results and the problems. Finished steps are kept."""
    limits, request = services.settings.limits, services.recipe.request
    if state.rounds >= limits.rounds:
        raise limit_reached("rounds", limits.rounds)
    if state.question:
        asking = with_question(state.plan, state.question, services.entries)
        return await adopt(Proposal(asking, None, ""), state, services) | {"question": ""}
    setbacks = [entry for _, entry in services.executor.setbacks(state.plan)]
    has_failed = bool(setbacks) and not state.plan_is_faulty
    if has_failed and not services.settings.planning.replanning:
        return _given_up("Replanning is off, so I stopped at the first setback.", state, services)
    is_flat = state.plan.strategy != "phases"
    if has_failed and is_flat and (rewired := services.planner.rewire(request, state.recalled, state.plan)):
        return await adopt(rewired, state, services)
    # A chain of look-ups may take a wrong turn at each link, and still get there.
    failed_replans = (
        min(state.failed_replans, 1) if has_failed and _has_found(state, services) else state.failed_replans
    )
    if state.problems and failed_replans >= limits.failed_replans:
        stop = limit_reached("failed_replans", limits.failed_replans)
        raise LimitReached("\n".join([f"{stop} What is still wrong:", *state.problems]))
    # After a retry that a person has asked for, the same circle is not news.
    if is_flat and not state.has_given_up and (circle := circle_in(state.plan, services.entries)):
        services.journal.record("run.circling", reason=circle)
        return _given_up(circle, state, services)
    faulty = state.plan.latest_steps if state.plan_is_faulty else []
    kept = state.plan.model_copy(update={"steps": state.plan.steps[: len(state.plan.steps) - len(faulty)]})
    recalled = await in_thread(services.recall.with_causes, state.recalled, setbacks) if has_failed else state.recalled
    services.keeper.note(marks=sorted({*services.keeper.run.marks, *recalled.marks}))
    update = await next_round(state.model_copy(update={"recalled": recalled}), services, kept, faulty)
    return update | {"failed_replans": failed_replans + 1 if state.problems else 0}


def _has_found(state: AgentState, services: Services) -> bool:
    """Whether one of the user's look-ups gave a result in the latest round."""
    done = [step for step in state.plan.latest_steps if done_outcome(services.entries, step.id)]
    return any(key_of(services.tools[step.tool]) for step in done)


def _given_up(reason: str, state: AgentState, services: Services) -> Update:
    answer = report(reason, state.plan, services.entries)
    return {"answer": answer, "given_up": state.plan.round, "problems": []}
