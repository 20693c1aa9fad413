from forethought.deliberation.confidence import certainty_of
from forethought.deliberation.situation import Situation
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
        announce(state.plan, services, needs="", because=[])
        return {}
    return await next_round(state, services, state.plan, faulty=[])


async def next_round(state: AgentState, services: Services, plan: Plan, faulty: list[Step]) -> Update:
    situation = Situation(services.recipe.request, state.recalled, plan, state.problems, faulty)
    proposal, recalled = await services.deliberator.propose(situation, state.failed_replans > 0, services.show_draft)
    services.keeper.note(marks=sorted({*services.keeper.run.marks, *recalled.marks}))
    return await adopt(proposal, state, services) | {"recalled": recalled, **certainties(state, services)}


def certainties(state: AgentState, services: Services) -> Update:
    """With those of the replies that have come since this was last asked."""
    odds = services.planner.models.odds
    new = [certainty_of(one) for name in list(odds) if (one := odds.pop(name))]
    return {"certainties": [*state.certainties, *new]}


async def adopt(proposal: Proposal, state: AgentState, services: Services) -> Update:
    plan = proposal.plan
    if proposal.answer is None:
        if services.learner.tunes(plan):
            plan = await in_thread(services.learner.with_defaults, plan, services.keeper.run, services.entries)
        announce(plan, services, proposal.needs, state.problems)
    return {
        "plan": plan,
        "answer": proposal.answer,
        "rounds": state.rounds + 1,
        "problems": [],
        "plan_is_faulty": False,
        "given_up": None,
    }


def announce(plan: Plan, services: Services, needs: str, because: list[str]) -> None:
    shown = {"id", "tool", "args", "phase", "depends_on"}
    steps = [step.model_dump(include=shown) for step in step_results(plan, {}) if step.round == plan.round]
    services.journal.round = plan.round
    services.journal.record("plan", goal=plan.goal, needs=needs, because=because, open=plan.open, steps=steps)
