from forethought.errors import LimitReached
from forethought.events.budget import limit_reached
from forethought.nodes.planning import adopt, next_round
from forethought.runtime.services import Services
from forethought.state.graph import AgentState, Update
from forethought.storage.database import in_thread


async def replanning(state: AgentState, services: Services) -> Update:
    """Plan again from the results and the problems. Finished steps are kept."""
    limits = services.settings.limits
    if state.rounds >= limits.rounds:
        raise limit_reached("rounds", limits.rounds)
    setbacks = [entry for _, entry in services.executor.setbacks(state.plan)]
    has_failed = bool(setbacks) and not state.plan_is_faulty
    if has_failed and (rewired := services.planner.rewire(services.recipe.request, state.recalled, state.plan)):
        return await adopt(rewired, state, services)
    if state.problems and state.failed_replans >= limits.failed_replans:
        stop = limit_reached("failed_replans", limits.failed_replans)
        raise LimitReached("\n".join([f"{stop} What is still wrong:", *state.problems]))
    faulty = state.plan.latest_steps if state.plan_is_faulty else []
    kept = state.plan.model_copy(update={"steps": state.plan.steps[: len(state.plan.steps) - len(faulty)]})
    recalled = await in_thread(services.recall.with_causes, state.recalled, setbacks) if has_failed else state.recalled
    services.keeper.note(marks=sorted({*services.keeper.run.marks, *recalled.marks}))
    update = await next_round(state.model_copy(update={"recalled": recalled}), services, kept, faulty)
    return update | {"recalled": recalled, "failed_replans": state.failed_replans + 1 if state.problems else 0}
