from forethought.deliberation.constraints import required_and_unused
from forethought.deliberation.critique import critique, wants_critique
from forethought.deliberation.situation import Situation
from forethought.deliberation.verification import Verifier
from forethought.errors import InputError
from forethought.events.budget import limit_reached
from forethought.nodes.planning import announce
from forethought.runtime.services import Services
from forethought.state.graph import AgentState, Update
from forethought.state.plan import Plan
from forethought.storage.database import in_thread


async def metacognition(state: AgentState, services: Services) -> Update:
    """Find what is wrong with the plan before anything runs: in code first, and with the model only if set to."""
    plan, limits, settings = state.plan, services.settings.limits, services.settings.planning
    if plan.round and len(plan.latest_steps) > limits.plan_steps:
        raise limit_reached("plan_steps", limits.plan_steps)
    plan, problems = await _scored(plan, services)
    if problems and not plan.round:
        raise InputError("\n".join(problems))
    if problems := problems or _broken_constraints(state, services):
        return {"plan": plan, "problems": problems, "plan_is_faulty": True}

    # A person's plan is theirs, and a learned one has worked. Phases and questions are code's own steps.
    is_a_models = plan.round and not (state.template_id and plan.round == 1)
    update: Update = {"problems": [], "plan_is_faulty": False}
    if is_a_models and not any(services.tools[step.tool].is_hidden for step in plan.latest_steps):
        situation = Situation(services.recipe.request, state.recalled, plan)
        planner = services.deliberator.planner_for(situation, plan.strategy)
        if state.critiqued != plan.round and wants_critique(plan, planner, settings):
            update["critiqued"] = plan.round
            if change := await critique(planner, situation, settings.reflections, services.journal):
                return update | {"plan": plan, "problems": [change], "plan_is_faulty": True}
        # A dry run is to show the effects, and the gate's word on them.
        if settings.verification != "off" and not services.recipe.dry_run:
            plan = await _verified(Verifier(planner, settings, services.journal), situation, services)
    opening = {"opening": plan.model_copy(update={"evaluation": None})} if plan.round == 1 else {}
    return update | {"plan": plan, **opening}


async def _scored(plan: Plan, services: Services) -> tuple[Plan, list[str]]:
    problems, evaluation = await in_thread(services.deliberator.evaluate, services.recipe.request, plan)
    services.journal.record("plan.scored", **evaluation.model_dump())
    return plan.model_copy(update={"evaluation": evaluation}), problems


async def _verified(verifier: Verifier, situation: Situation, services: Services) -> Plan:
    verified = await verifier.verified(situation)
    if verified is situation.plan:
        return verified
    verified, problems = await _scored(verified, services)
    if problems:
        return situation.plan
    announce(verified, services, "", ["A doubtful step waits for a read that verifies it."])
    return verified


def _broken_constraints(state: AgentState, services: Services) -> list[str]:
    """The planner has one chance to mend these. After that the run stops at the limit, or ends as not done."""
    plan, budget = state.plan, services.keeper.budget
    calls = [step for step in plan.latest_steps if not services.tools[step.tool].is_subtask]
    to_come = sum(step.id not in services.entries and step.when is None for step in calls)
    if not plan.round or state.failed_replans:
        # A sub-task runs up to the limit, which then stops its parent too.
        budget.check_steps(0 if services.recipe.parent else to_come)
        return []
    if to_come > budget.steps_left:
        return [f"The plan has {to_come} steps, and may have {budget.steps_left:g}."]
    unused = required_and_unused(services.settings.planning, services.entries.values())
    missing = [name for name in unused if all(step.tool != name for step in plan.steps)]
    is_whole = not plan.open and len(calls) == len(plan.latest_steps)
    return [f"The plan must use {name}." for name in missing] if is_whole else []
