from forethought.learning.reuse import Offer
from forethought.runtime.services import Services
from forethought.state.graph import AgentState, Update
from forethought.state.recalled import Recalled
from forethought.storage.database import in_thread


async def recall(state: AgentState, services: Services) -> Update:
    """Fetch the thread's history, the memories and context that bear on the request, and a plan that has worked."""
    if state.plan.steps and all(step.on_error != "replan" for step in state.plan.steps):
        return {}
    run = services.keeper.run
    recalled = await services.pictures.add_to(await in_thread(services.recall.for_run, run), run.recipe.request)
    strategy = services.deliberator.strategy_of(run.recipe.request, state.plan)
    recalled = await services.deliberator.with_context(recalled, run.recipe.request, strategy)
    recalled, offer = await in_thread(_prepared, recalled, services)
    services.keeper.note(marks=sorted({*recalled.marks, *recalled.earlier_marks}))
    reused = {"plan": offer.plan, "template_id": offer.template_id} if offer.plan else {}
    return {"recalled": recalled, **reused}


def _prepared(recalled: Recalled, services: Services) -> tuple[Recalled, Offer]:
    run, earlier = services.keeper.run, [turn.request for turn in recalled.history[-1:]]
    if (shortlist := services.router.shortlist(run.recipe.request, earlier)) is not None:
        services.journal.record("tools.shortlisted", tools=shortlist)
    return services.learner.prepare(run, recalled.model_copy(update={"shortlist": shortlist}))
