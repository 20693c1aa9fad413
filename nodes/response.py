from forethought.nodes.planning import situation_of
from forethought.planning.data_answers import answer_as_data, ready_data
from forethought.planning.plan_answers import plan_answer
from forethought.runtime.services import Services
from forethought.state.graph import AgentState, Update
from forethought.state.ledger import abandon, last_done
from forethought.state.results import report
from forethought.state.run import Halt
from forethought.state.shapes import Schema

_ENDINGS = {"cancelled": "cancelled", "blocked": "refused"}


async def response(state: AgentState, services: Services) -> Update:
    """Give the answer that no model writes, a stopped run's or a plan file's, or make one fit a recipe's schema."""
    if state.halt:
        return await _results_so_far(state, state.halt, services)
    if state.answer is None and state.plan.round:
        return {}
    schema = services.recipe.response_schema
    if schema and not state.has_given_up and not services.executor.shortfalls(state.plan):
        return await _data(state, services, schema)
    return {"answer": await _plan_file_answer(state, services)} if state.answer is None else {}


async def _data(state: AgentState, services: Services, schema: Schema) -> Update:
    """The model is asked only if neither its own answer nor a fixed plan's last result fits the schema already."""
    last = last_done(state.plan, services.entries) if state.answer is None else None
    at_hand = last.result if last else state.answer
    if at_hand is not None and (ready := ready_data(at_hand, schema)):
        return {"answer": ready}
    await services.deliberator.open(situation := situation_of(state, services))
    services.planner.transcript.add_steps(state.plan)
    text, fits = await answer_as_data(services.planner, situation, schema)
    if fits:
        return {"answer": text}
    needs = [need for need in state.needs if need != "checks"]
    return {"answer": state.answer or text, "unmet": "The model gave no answer of the recipe's schema.", "needs": needs}


async def _results_so_far(state: AgentState, halt: Halt, services: Services) -> Update:
    if not halt.resumable:
        await services.executor.attempts.set(*abandon(state.plan, services.entries, halt.message))
    # The results may be the very text that a rule has blocked.
    answer = halt.message if halt.kind == "blocked" else report(halt.message, state.plan, services.entries)
    return {"status": _ENDINGS.get(halt.kind, "failed"), "answer": answer}


async def _plan_file_answer(state: AgentState, services: Services) -> str:
    if setbacks := services.executor.setbacks(state.plan):
        names = ", ".join(entry.step_id for _, entry in setbacks)
        return report(f"The plan did not finish, because of {names}.", state.plan, services.entries)
    if (last := last_done(state.plan, services.entries)) is None:
        return report("No step gave a result.", state.plan, services.entries)
    return plan_answer(state.plan, services.entries, last, await services.tool_notes())
