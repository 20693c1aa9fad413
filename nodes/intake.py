"""The nodes that take a request in: `screening`, `connecting` and `recall`."""

from langchain_core.messages import AIMessage, HumanMessage

from forethought.errors import TextBlocked
from forethought.execution import admit_servers
from forethought.runtime.attachments import attached_rows
from forethought.runtime.services import Services
from forethought.safety import screen_text
from forethought.state.graph import AgentState, Update
from forethought.state.placeholders import without_placeholders
from forethought.state.plan import Plan
from forethought.state.recipe import Recipe
from forethought.state.results import report
from forethought.state.run import Halt
from forethought.system.threads import in_thread


async def screening(state: AgentState, services: Services) -> Update:
    """Start the turn from a clean state, and hold the request against the text rules."""
    run, recipe = services.run, services.recipe
    fresh = AgentState(thread_id=run.thread_id, run_id=run.id)
    update: Update = {name: value for name, value in fresh if name not in ("messages", "head")}
    try:
        screened = services.screen.screened(recipe.request, "request")
    except TextBlocked as blocked:
        halt = Halt(kind="blocked", message=str(blocked), node="screening")
        return update | {
            "status": "refused",
            "halt": halt,
            "answer": halt.message,
            "messages": [AIMessage(halt.message)],
        }
    own_tools = [name for name, tool in services.tools.items() if not tool.builtin and not tool.origin]
    masked = [*run.masked, *screened.hidden.values()]
    request = without_placeholders(screened.text)
    # A title has the values of parameters, and is a fixed plan's goal.
    written = (recipe.title, recipe.plan.goal if recipe.plan else "")
    title, goal = (screen_text(text, "request", services.screen.rules).text for text in written)
    plan = recipe.plan and recipe.plan.model_copy(update={"goal": goal})
    noted = recipe.model_copy(update={"prompt": screened.text, "title": title, "plan": plan})
    services.recorder.note(recipe=noted, tools=own_tools, masked=masked)
    await services.recorder.ledger.save(*attached_rows(recipe))
    services.journal.record("run.started", request=request, turn=run.number, **_origin(recipe))
    needs = {"servers": recipe.servers, "data": recipe.response_schema, "checks": recipe.retry or recipe.phase}
    return update | {
        "messages": [HumanMessage(request)],
        "plan": plan or Plan(goal=title or request[:200]),
        "needs": [name for name, is_needed in needs.items() if is_needed],
    }


def _origin(recipe: Recipe) -> dict[str, str]:
    origin = {"recipe": recipe.file, "schedule": recipe.schedule}
    origin |= {"parent": recipe.parent.thread_id, "parent_step": recipe.parent.step} if recipe.parent else {}
    return {name: value for name, value in origin.items() if value}


async def connecting(state: AgentState, services: Services) -> Update:
    """Have the gate judge the recipe's own servers. They are started once it has allowed them all."""
    recipe = services.recipe
    rows = await admit_servers(recipe, services.step_runner)
    if denied := [f"{row.key} was not started. {row.error}" for row in rows if row.status == "denied"]:
        raise TextBlocked("\n".join(denied))
    if recipe.dry_run and recipe.plan:
        headline = "A dry run: nothing ran. The plan cannot be checked without starting its servers."
        return {"status": "planned", "answer": report(headline, state.plan, services.entries)}
    waits = any(row.ask for row in rows) and not recipe.dry_run
    return {"status": "waiting", "waits_in": "connecting"} if waits else {"waits_in": None}


async def recall(state: AgentState, services: Services) -> Update:
    """Fetch the thread's history, the memories and context that bear on the request, and a plan that has worked."""
    if state.plan.steps and all(step.on_error != "replan" for step in state.plan.steps):
        return {}
    run = services.run
    recalled = await services.images.add_to(await in_thread(services.recall.for_run, run), run.recipe.request)
    recalled = await services.planner.prepare(recalled, state.plan)
    recalled, match = await in_thread(services.learner.prepare, run, recalled)
    services.recorder.note(marks=sorted({*recalled.marks, *recalled.earlier_marks}))
    reused = {"plan": match.plan, "template_id": match.template_id} if match.plan else {}
    return {"recalled": recalled, **reused}
