from forethought.execution.checks import Checks
from forethought.nodes.planning import situation_of
from forethought.planning.judging import judge
from forethought.runtime.services import Services
from forethought.state.graph import AgentState, Update
from forethought.state.ledger import Entry
from forethought.text.display import excerpt


async def checking(state: AgentState, services: Services) -> Update:
    """Hold finished work to a recipe's checks or a phase's criterion. If it fails and may retry, go back to work."""
    recipe, number = services.recipe, state.checks_run + 1
    if recipe.phase:
        return await _against_the_criterion(state, services, recipe.phase.done_when)
    if not recipe.retry or any(entry.status == "denied" for _, entry in services.executor.setbacks(state.plan)):
        return {}
    checks = Checks(recipe.retry, recipe.marks, services.executor.attempts)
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
    if state.answer is None or state.has_given_up or services.executor.shortfalls(state.plan):
        return {}
    verdict = await judge(services.planner, situation_of(state, services), criterion)
    services.journal.record("phase.judged", criterion=criterion, met=verdict.yes, reason=verdict.reason)
    if verdict.yes:
        return {"unmet": ""}
    unmet = f"This does not hold yet: {criterion} {excerpt(verdict.reason, 300)}".strip()
    if state.checks_failed or not services.settings.planning.replanning:
        return {"unmet": unmet}
    return {"answer": None, "problems": [unmet], "checks_failed": 1}


def _told(row: Entry) -> str:
    return f"`{excerpt(row.args['command'], 300)}` did not pass. {excerpt(row.error or '', 1000)}"
