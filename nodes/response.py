from forethought.runtime.services import Services
from forethought.state.graph import AgentState, Update
from forethought.state.ledger import abandon, done_outcome
from forethought.state.references import as_text
from forethought.state.results import report
from forethought.state.run import Halt

_ENDINGS = {"cancelled": "cancelled", "blocked": "refused"}


async def response(state: AgentState, services: Services) -> Update:
    """Draft the answer. Only a model's plan that ran to its end takes a model call."""
    if state.halt:
        return await _results_so_far(state, state.halt, services)
    if not state.plan.round:
        return {"answer": _plan_file_answer(state, services)}
    request = services.recipe.request
    return {"answer": await services.planner.answer(request, state.recalled, state.plan, services.show_draft)}


async def _results_so_far(state: AgentState, halt: Halt, services: Services) -> Update:
    if not halt.resumable:
        await services.executor.attempts.set(*abandon(state.plan, services.entries, halt.message))
    # The results may be the very text that a rule has blocked.
    answer = halt.message if halt.kind == "blocked" else report(halt.message, state.plan, services.entries)
    return {"status": _ENDINGS.get(halt.kind, "failed"), "answer": answer}


def _plan_file_answer(state: AgentState, services: Services) -> str:
    if setbacks := services.executor.setbacks(state.plan):
        names = ", ".join(entry.step_id for _, entry in setbacks)
        return report(f"The plan did not finish, because of {names}.", state.plan, services.entries)
    outcomes = (done_outcome(services.entries, step.id) for step in reversed(state.plan.steps))
    last = next(filter(None, outcomes), None)
    return as_text(last.result) if last else report("No step gave a result.", state.plan, services.entries)
