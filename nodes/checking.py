from forethought.execution.checks import Checks
from forethought.planning.excerpts import excerpt
from forethought.runtime.services import Services
from forethought.state.graph import AgentState, Update
from forethought.state.ledger import Entry


async def checking(state: AgentState, services: Services) -> Update:
    """Run the recipe's checks on the finished work. If one fails and a retry is left, go back to work."""
    recipe, number = services.recipe, state.checks_run + 1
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


def _told(row: Entry) -> str:
    return f"`{excerpt(row.args['command'], 300)}` did not pass. {excerpt(row.error or '', 1000)}"
