from forethought.errors import InputError
from forethought.events.budget import limit_reached
from forethought.planning.check import check_plan
from forethought.runtime.services import Services
from forethought.state.graph import AgentState, Update
from forethought.state.results import step_results
from forethought.storage.database import in_thread


async def metacognition(state: AgentState, services: Services) -> Update:
    """Find what is wrong with the plan before anything runs."""
    plan, limits = state.plan, services.settings.limits
    if plan.round and len(plan.latest_steps) > limits.plan_steps:
        raise limit_reached("plan_steps", limits.plan_steps)
    earlier = [step for step in step_results(plan, services.entries) if step.round < plan.round]
    unavailable = {step.id for step in earlier if step.status != "done"}
    problems = await in_thread(check_plan, plan, services.tools, limits, services.recipe.params, unavailable)
    if problems and not plan.round:
        raise InputError("\n".join(problems))
    opening = {"opening": plan} if plan.round == 1 and not problems else {}
    return {"problems": problems, "plan_is_faulty": bool(problems), **opening}
