from forethought.planning.planner import Proposal
from forethought.runtime.services import Services
from forethought.state.graph import AgentState, Update
from forethought.state.plan import Plan, Step
from forethought.state.results import step_results
from forethought.storage.database import in_thread


async def planning(state: AgentState, services: Services) -> Update:
    """Ask the model for a plan or an answer, unless the recipe brought a plan or a learned one fits."""
    if state.template_id:
        return await adopt(Proposal(state.plan, None, needs=""), state, services)
    if state.plan.steps:
        _announce(state.plan, services, needs="", because=[])
        return {}
    return await next_round(state, services, state.plan, faulty=[])


async def next_round(state: AgentState, services: Services, plan: Plan, faulty: list[Step]) -> Update:
    request, show = services.recipe.request, services.show_draft
    planner = services.planner.narrowed(request, state.recalled, plan)
    proposal = await planner.propose(request, state.recalled, plan, state.problems, faulty, show)
    return await adopt(proposal, state, services)


async def adopt(proposal: Proposal, state: AgentState, services: Services) -> Update:
    plan = proposal.plan
    if proposal.answer is None:
        if services.learner.tunes(plan):
            plan = await in_thread(services.learner.with_defaults, plan, services.keeper.run, services.entries)
        _announce(plan, services, proposal.needs, state.problems)
    return {
        "plan": plan,
        "answer": proposal.answer,
        "rounds": state.rounds + 1,
        "problems": [],
        "plan_is_faulty": False,
    }


def _announce(plan: Plan, services: Services, needs: str, because: list[str]) -> None:
    shown = {"id", "tool", "args", "phase", "depends_on"}
    steps = [step.model_dump(include=shown) for step in step_results(plan, {}) if step.round == plan.round]
    services.journal.round = plan.round
    services.journal.record("plan", goal=plan.goal, needs=needs, because=because, open=plan.open, steps=steps)
