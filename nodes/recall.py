from forethought.runtime.services import Services
from forethought.state.graph import AgentState, Update
from forethought.storage.database import in_thread


async def recall(state: AgentState, services: Services) -> Update:
    """Fetch the thread's history and what the workspace says about itself."""
    if state.plan.steps and all(step.on_error != "replan" for step in state.plan.steps):
        return {}
    recalled = await in_thread(services.recall.for_run, services.keeper.run)
    services.keeper.note(marks=recalled.marks)
    return {"recalled": recalled}
