from forethought.runtime.services import Services
from forethought.state.graph import AgentState, Update
from forethought.state.results import pending_in


async def execution(state: AgentState, services: Services) -> Update:
    """Run all that can run."""
    await services.executor.run(state.plan)
    waiting = bool(pending_in(services.entries.values()))
    return {"status": "waiting" if waiting else "running", "problems": services.executor.problems(state.plan)}
