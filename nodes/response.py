from forethought.deliberation.situation import Situation
from forethought.nodes.planning import certainties
from forethought.planning.data_answers import ready_data
from forethought.runtime.services import Services
from forethought.state.graph import AgentState, Update
from forethought.state.ledger import Entry, abandon, done_outcome
from forethought.state.references import as_text
from forethought.state.results import report
from forethought.state.run import Halt
from forethought.state.shapes import Schema

_ENDINGS = {"cancelled": "cancelled", "blocked": "refused"}


async def response(state: AgentState, services: Services) -> Update:
    """Draft the answer. Only a model's plan that ran to its end takes a model call."""
    if state.halt:
        return await _results_so_far(state, state.halt, services)
    if (schema := services.recipe.response_schema) and not services.executor.shortfalls(state.plan):
        return {"answer": await _data(state, services, schema)}
    if state.answer is not None:
        return {}
    if not state.plan.round:
        return {"answer": _plan_file_answer(state, services)}
    situation = Situation(services.recipe.request, state.recalled, state.plan)
    return {"answer": await services.deliberator.answer(situation, services.show_draft), **certainties(state, services)}


async def _data(state: AgentState, services: Services, schema: Schema) -> str:
    """The model is asked only if neither its own answer nor a fixed plan's last result fits the schema already."""
    last = None if state.plan.round else _last_done(state, services)
    at_hand = last.result if last else state.answer
    if at_hand is not None and (ready := ready_data(at_hand, schema)):
        return ready
    request, draft = services.recipe.request, state.answer or ""
    return await services.planner.answer_as_data(request, state.recalled, state.plan, schema, draft)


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
    if (last := _last_done(state, services)) is None:
        return report("No step gave a result.", state.plan, services.entries)
    return as_text(last.result)


def _last_done(state: AgentState, services: Services) -> Entry | None:
    return next(filter(None, (done_outcome(services.entries, step.id) for step in reversed(state.plan.steps))), None)
