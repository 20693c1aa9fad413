from dataclasses import replace

from forethought.errors import InputError
from forethought.events.budget import limit_reached
from forethought.nodes.planning import announce, situation_of
from forethought.planning.circles import one_too_many
from forethought.planning.critique import critique, wants_critique
from forethought.planning.verification import verify
from forethought.runtime.services import Services
from forethought.state.graph import AgentState, Update
from forethought.state.plan import Plan
from forethought.system.threads import in_thread


async def metacognition(state: AgentState, services: Services) -> Update:
    """Find what is wrong with the plan before anything runs: in code first, and with the model only if set to."""
    plan, limits, settings = state.plan, services.settings.limits, services.settings.planning
    if state.rounds > limits.rounds:
        raise limit_reached("rounds", limits.rounds)
    if state.faults:
        return _faulty(state.faults)
    if plan.round and len(plan.latest_steps) > limits.plan_steps:
        raise limit_reached("plan_steps", limits.plan_steps)
    plan, problems = await _scored(plan, services)
    if problems and not plan.round:
        raise InputError("\n".join(problems))
    if problems := problems or _too_many_steps(state, services) or await _repeated(plan, services):
        return {"plan": plan} | _faulty(problems)
    update: Update = {"plan": plan, "problems": [], "plan_is_faulty": False}
    # A person's plan is theirs, and a learned one has worked. Phases and questions are code's own steps.
    is_a_models = plan.round and not (state.template_id and plan.round == 1)
    if not is_a_models or any(services.tools[step.tool].is_hidden for step in plan.latest_steps):
        return update
    if state.critiqued != plan.round and wants_critique(plan, services.tools, settings):
        update["critiqued"] = plan.round
        await services.deliberator.open(situation := replace(situation_of(state, services), plan=plan))
        approach = await services.deliberator.approach(situation, services.deliberator.strategy_of(plan))
        if change := await critique(services.planner, situation, approach, services.journal):
            return update | _faulty([change])
    # A dry run is to show the effects, and the gate's word on them.
    if settings.verification != "off" and not services.recipe.dry_run:
        update |= await _verified(plan, state.verified, services)
    return update


def _faulty(problems: list[str]) -> Update:
    return {"problems": problems, "plan_is_faulty": True}


async def _repeated(plan: Plan, services: Services) -> list[str]:
    # A plan file needs no model, so its profile is not looked up.
    by_call_alone = plan.round > 1 and (await services.planner.models.help()).no_repeats
    return one_too_many(plan, services.entries, services.tools, by_call_alone)


async def _scored(plan: Plan, services: Services) -> tuple[Plan, list[str]]:
    problems, evaluation = await in_thread(services.deliberator.evaluate, services.recipe.request, plan)
    services.journal.record("plan.scored", **evaluation.model_dump())
    return plan.model_copy(update={"evaluation": evaluation}), problems


async def _verified(plan: Plan, done: list[str], services: Services) -> Update:
    found = verify(plan, services.tools, services.settings.planning, done)
    if found.unverified:
        tasks = [f"Before {step.tool}, look up whether: {'; '.join(step.requires)}" for step in found.unverified]
        return _faulty(tasks) | {"verified": [*done, *(step.tool for step in found.unverified)]}
    if not found.reads:
        return {}
    verified, problems = await _scored(found.plan, services)
    if problems:
        return {}
    for step, read in found.reads:
        services.journal.record("step.verified", step=step.id, by=read.id, tool=read.tool, requires=step.requires)
    announce(verified, services, because=["A doubtful step waits for a read that verifies it."])
    return {"plan": verified, "verified": [*done, *(step.tool for step, _ in found.reads)]}


def _too_many_steps(state: AgentState, services: Services) -> list[str]:
    """The model has one chance to mend this. After that the run stops at the limit."""
    plan, budget = state.plan, services.recorder.budget
    calls = [step for step in plan.latest_steps if not services.tools[step.tool].is_subtask]
    to_come = sum(step.id not in services.entries and step.when is None for step in calls)
    if not plan.round or state.failed_replans:
        # A sub-task runs up to the limit, which then stops its parent too.
        budget.check_steps(0 if services.recipe.parent else to_come)
    elif to_come > budget.steps_left:
        return [f"The plan has {to_come} steps, and may have {budget.steps_left:g}."]
    return []
