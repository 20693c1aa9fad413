"""The nodes that make an answer and hold the work to its checks: `response` and `checking`."""

from forethought.execution import Checks
from forethought.planning import answer_as_data, plan_answer
from forethought.runtime.services import Services
from forethought.state.graph import AgentState, Update
from forethought.state.ledger import Entry, abandon, last_done
from forethought.state.results import report
from forethought.state.run import Halt
from forethought.state.shapes import Schema
from forethought.text.display import excerpt

_ENDINGS = {"cancelled": "cancelled", "blocked": "refused"}


async def response(state: AgentState, services: Services) -> Update:
    """Give the answer that no model writes, a stopped run's or a plan file's, or make one fit a recipe's schema."""
    if state.halt:
        return await _results_so_far(state, state.halt, services)
    if state.answer is None and state.plan.round:
        return {}
    schema = services.recipe.response_schema
    if schema and not state.has_given_up and not services.executor.unresolved_failures(state.plan):
        return await _data(state, services, schema)
    return {"answer": await _plan_file_answer(state, services)} if state.answer is None else {}


async def _data(state: AgentState, services: Services, schema: Schema) -> Update:
    text, fits = await answer_as_data(services.planner, state, schema)
    if fits:
        return {"answer": text}
    needs = [need for need in state.needs if need != "checks"]
    return {"answer": state.answer or text, "unmet": "The model gave no answer of the recipe's schema.", "needs": needs}


async def _results_so_far(state: AgentState, halt: Halt, services: Services) -> Update:
    if not halt.resumable:
        await services.step_runner.set(*abandon(state.plan, services.entries, halt.message))
    # The results may be the very text that a rule has blocked.
    answer = halt.message if halt.kind == "blocked" else report(halt.message, state.plan, services.entries)
    return {"status": _ENDINGS.get(halt.kind, "failed"), "answer": answer}


async def _plan_file_answer(state: AgentState, services: Services) -> str:
    if failures := services.executor.failures(state.plan):
        names = ", ".join(entry.step_id for _, entry in failures)
        return report(f"The plan did not finish, because of {names}.", state.plan, services.entries)
    if (last := last_done(state.plan, services.entries)) is None:
        return report("No step gave a result.", state.plan, services.entries)
    return plan_answer(state.plan, services.entries, last, await services.tool_notes())


async def checking(state: AgentState, services: Services) -> Update:
    """Hold finished work to a recipe's checks or a phase's criterion. If it fails and may retry, go back to work."""
    recipe, number = services.recipe, state.checks_run + 1
    if recipe.phase:
        return await _against_the_criterion(state, services, recipe.phase.done_when)
    if not recipe.retry or any(entry.status == "denied" for _, entry in services.executor.failures(state.plan)):
        return {}
    checks = Checks(recipe.retry, recipe.marks, services.step_runner)
    settled: Update = {"waits_in": None, "checks_run": number, "unmet": ""}
    if (unmet := await checks.run(number)) is None:
        return settled
    may_retry = unmet.status == "failed" and not unmet.doubted and state.checks_failed < recipe.retry.max_retries
    if obstacle := await checks.clean_up(number) if may_retry else unmet:
        if obstacle.ask:
            return {"status": "waiting", "waits_in": "checking"}
        status = "refused" if obstacle.status == "denied" else "failed"
        tries = f"{state.checks_failed + 1} tries" if state.checks_failed else "one try"
        return settled | {"unmet": f"After {tries}: {_told(obstacle)}", "unmet_status": status}
    again = settled | {"answer": None, "checks_failed": state.checks_failed + 1, "failed_replans": 0}
    if recipe.plan and not state.plan.round:
        await checks.start_over(number)
        return again | {"problems": []}
    return again | {"problems": [f"The work is not done. {_told(unmet)}"]}


async def _against_the_criterion(state: AgentState, services: Services, criterion: str) -> Update:
    # Work that has plainly fallen short needs no judge.
    if state.answer is None or state.has_given_up or services.executor.unresolved_failures(state.plan):
        return {}
    verdict = await services.grader.judge(state, criterion)
    services.journal.record("phase.judged", criterion=criterion, met=verdict.yes, reason=verdict.reason)
    if verdict.yes:
        return {"unmet": ""}
    unmet = f"This does not hold yet: {criterion} {excerpt(verdict.reason, 300)}".strip()
    if state.checks_failed or not services.settings.planning.replanning:
        return {"unmet": unmet}
    return {"answer": None, "problems": [unmet], "checks_failed": 1}


def _told(row: Entry) -> str:
    return f"`{excerpt(row.args['command'], 300)}` did not pass. {excerpt(row.error or '', 1000)}"
