from forethought.learning.reuse import Offer
from forethought.runtime.services import Services
from forethought.state.graph import AgentState, Update
from forethought.state.recalled import Recalled
from forethought.system.threads import in_thread


async def recall(state: AgentState, services: Services) -> Update:
    """Fetch the thread's history, the memories and context that bear on the request, and a plan that has worked."""
    if state.plan.steps and all(step.on_error != "replan" for step in state.plan.steps):
        return {}
    run = services.recorder.run
    recalled = await services.pictures.add_to(await in_thread(services.recall.for_run, run), run.recipe.request)
    strategy = services.deliberator.strategy_of(state.plan)
    recalled = await services.deliberator.with_context(recalled, run.recipe.request, strategy)
    router, models = services.router, services.planner.models
    is_crowded = bool(router.searching) and router.are_too_many(await models.help(), await models.prompt_tokens())
    recalled, offer = await in_thread(_prepared, recalled, is_crowded, services)
    services.recorder.note(marks=sorted({*recalled.marks, *recalled.earlier_marks}))
    reused = {"plan": offer.plan, "template_id": offer.template_id} if offer.plan else {}
    return {"recalled": recalled, **reused}


def _prepared(recalled: Recalled, is_crowded: bool, services: Services) -> tuple[Recalled, Offer]:
    run, earlier = services.recorder.run, [turn.request for turn in recalled.history[-1:]]
    if is_crowded:
        recalled = recalled.model_copy(update={"shortlist": services.router.shortlist(run.recipe.request, earlier)})
        services.journal.record("tools.shortlisted", tools=recalled.shortlist)
    return services.learner.prepare(run, recalled)
