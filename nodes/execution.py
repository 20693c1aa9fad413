from forethought.runtime.services import Services
from forethought.state.graph import AgentState, Update
from forethought.state.ledger import waits_for_workers
from forethought.state.results import pending_in


async def execution(state: AgentState, services: Services) -> Update:
    """Run all that can run."""
    await services.children.wake()
    await services.executor.run(state.plan)
    waiting = pending_in(services.entries.values()) or waits_for_workers(services.entries)
    return {"status": "waiting" if waiting else "running", "problems": services.executor.problems(state.plan)}
