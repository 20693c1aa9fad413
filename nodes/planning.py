from collections.abc import Sequence

from forethought.planning.confidence import certainty_of
from forethought.planning.planner import Proposal, Situation
from forethought.runtime.services import Services
from forethought.state.graph import AgentState, Update
from forethought.state.plan import Plan
from forethought.state.results import step_results
from forethought.system.threads import in_thread


async def planning(state: AgentState, services: Services) -> Update:
    """Ask the model for a plan or an answer, unless the recipe brought a plan or a learned one fits."""
    if state.template_id:
        return await adopt(Proposal(state.plan), state, services)
    if state.plan.steps:
        announce(state.plan, services)
        return {}
    await services.deliberator.open(situation := situation_of(state, services))
    return await next_round(situation, state, services)


def situation_of(state: AgentState, services: Services) -> Situation:
    return Situation(services.recipe.request, state.recalled, state.plan, state.head)


async def next_round(situation: Situation, state: AgentState, services: Services) -> Update:
    """For a transcript that is open."""
    transcript, has_replanned = services.planner.transcript, state.failed_replans > 0
    proposal, recalled = await services.deliberator.propose(
        situation, state.problems, has_replanned, services.show_draft
    )
    services.recorder.note(marks=sorted({*services.recorder.run.marks, *recalled.marks, *transcript.marks}))
    odds = services.planner.models.odds.pop("plan", [])
    certainties = [*state.certainties, *([certainty_of(odds)] if odds else [])]
    kept = {"recalled": recalled, "certainties": certainties, "head": await in_thread(transcript.save)}
    return await adopt(proposal, state, services) | kept


async def adopt(proposal: Proposal, state: AgentState, services: Services, because: Sequence[str] = ()) -> Update:
    plan = proposal.plan
    if proposal.answer is None and not proposal.round.faults:
        if services.learner.tunes(plan):
            plan = await in_thread(services.learner.with_defaults, plan, services.recorder.run, services.entries)
        announce(plan, services, proposal.reply.text if proposal.reply else "", because or state.problems)
    return {
        "plan": plan,
        "answer": proposal.answer,
        "faults": proposal.round.faults,
        "rounds": state.rounds + (proposal.answer is None),
        "problems": [],
        "plan_is_faulty": False,
        "given_up": None,
    }


def announce(plan: Plan, services: Services, thought: str = "", because: Sequence[str] = ()) -> None:
    shown = {"id", "tool", "args", "phase", "depends_on"}
    steps = [step.model_dump(include=shown) for step in step_results(plan, {}) if step.round == plan.round]
    services.journal.round = plan.round
    services.journal.record("plan", goal=plan.goal, thought=thought, because=list(because), steps=steps)
