from forethought.runtime.services import Services
from forethought.state.graph import AgentState, Update
from forethought.storage.database import in_thread


async def recall(state: AgentState, services: Services) -> Update:
    """Fetch the thread's history, the memories that bear on the request, and a plan that has worked for its like."""
    if state.plan.steps and all(step.on_error != "replan" for step in state.plan.steps):
        return {}
    run = services.keeper.run
    recalled, offer = await in_thread(lambda: services.learner.prepare(run, services.recall.for_run(run)))
    services.keeper.note(marks=recalled.marks)
    reused = {"plan": offer.plan, "template_id": offer.template_id} if offer.plan else {}
    return {"recalled": recalled, **reused}
