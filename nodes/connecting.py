from forethought.errors import TextBlocked
from forethought.execution.servers import admit_servers, server_rows
from forethought.runtime.services import Services
from forethought.state.graph import AgentState, Update
from forethought.state.results import report


async def connecting(state: AgentState, services: Services) -> Update:
    """Have the gate judge the recipe's own servers. They are started once it has allowed them all."""
    recipe, attempts = services.recipe, services.executor.attempts
    await admit_servers(recipe, attempts)
    rows = server_rows(recipe, services.entries)
    if denied := [f"{row.key} was not started. {row.error}" for row in rows if row.status == "denied"]:
        raise TextBlocked("\n".join(denied))
    if recipe.dry_run and recipe.plan:
        headline = "A dry run: nothing ran. The plan cannot be checked without starting its servers."
        return {"status": "planned", "answer": report(headline, state.plan, services.entries)}
    waits = any(row.ask for row in rows) and not recipe.dry_run
    return {"status": "waiting", "waits_in": "connecting"} if waits else {"waits_in": None}
