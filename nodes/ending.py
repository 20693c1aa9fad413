"""The nodes that end a run: `confidence_check` and `knowledge_extraction`."""

from langchain_core.messages import AIMessage
from sqlalchemy import Connection

from forethought.errors import TextBlocked
from forethought.planning import is_data
from forethought.runtime.services import Services
from forethought.state.graph import AgentState, Update
from forethought.state.memories import Memory
from forethought.state.run import Confidence, Halt, RunStatus, with_doubt
from forethought.system.threads import in_thread
from forethought.text.display import excerpt

MESSAGE_CHARACTERS = 20_000
OVERTAKEN = "The user has not seen that answer, and has written again. Your next answer replaces it."


async def confidence_check(state: AgentState, services: Services) -> Update:
    """End the run, with a score for its answer. Only the user's setting or message sends the answer back."""
    settings, grader = services.settings, services.grader
    status, answer, unresolved = state.status, state.answer or "", services.executor.unresolved_failures(state.plan)
    if not state.halt:
        if _may_go_on(state, services) and await services.planner.conversation.unheard(state):
            return {"answer": None, "problems": [OVERTAKEN], "failed_replans": 0}
        unused = [] if unresolved else grader.unused_tools()
        if unused and not state.reminded and _may_go_on(state, services):
            return {"answer": None, "problems": [f"You must use {', '.join(unused)}."], "reminded": True}
        status = "failed" if unused else grader.status(state, unresolved)
        answer = "\n\n".join(filter(None, [answer, *(f"Not done: {tool}." for tool in unused), state.unmet]))
    confidence, if_withheld = await grader.grade(state, unresolved, is_met=status == "done")
    is_a_models = status == "done" and not (state.plan.steps and not state.plan.round)
    if is_a_models and confidence.score < settings.confidence.threshold:
        if again := _doubt_raised(state, services, confidence):
            return again
        if settings.confidence.when_low != "nothing" and "data" not in state.needs and not services.recipe.phase:
            answer = with_doubt(answer, confidence)
    screened, answer, halt = await _screened(status, answer, state, services)
    if screened != status:
        confidence = if_withheld
    notes = [*await services.tool_notes(), *services.unread_remarks, *_notes_of_previews(state, services)]
    notes = [] if halt and halt.kind == "blocked" else _screened_notes(notes, services)
    return {
        "status": screened,
        "halt": halt,
        "answer": answer,
        "confidence": confidence.model_copy(update={"notes": notes}),
        "messages": [AIMessage(excerpt(answer, MESSAGE_CHARACTERS))],
    }


async def knowledge_extraction(state: AgentState, services: Services) -> Update:
    """Store what the turn has shown. What takes a model call is always left until the caller has the answer."""
    run, writer = services.run, services.memory_writer
    own = {key: entry for key, entry in services.entries.items() if entry.is_own}
    entries = list(own.values())
    kept: list[Memory] = []

    def store(connection: Connection) -> None:
        kept.extend(writer.keep(connection, run, entries))
        services.learner.learn(connection, run, state, own)
        writer.forget_if_overtaken(connection, run)

    await services.recorder.save_lessons(store)
    services.recorder.later_jobs += await in_thread(writer.jobs, run, entries, kept)
    return {}


def _doubt_raised(state: AgentState, services: Services, confidence: Confidence) -> Update | None:
    when_low = services.settings.confidence.when_low
    if state.doubt_raised or when_low not in ("verify", "ask") or not _may_go_on(state, services):
        return None
    doubt = f"{excerpt(state.answer or '', 500)} {' '.join(confidence.doubts)}"
    if when_low == "ask":
        question = f"I am unsure of my answer: {doubt} Is it right, or what should I do?"
        return {"answer": None, "question": question, "doubt_raised": True}
    if state.plan.strategy == "phases":
        return None
    return {
        "answer": None,
        "problems": [f"The answer is in doubt: {doubt} Verify it with a tool."],
        "doubt_raised": True,
    }


async def _screened(
    status: RunStatus, answer: str, state: AgentState, services: Services
) -> tuple[RunStatus, str, Halt | None]:
    try:
        answer = services.screen(answer, "answer")
    except TextBlocked as blocked:
        return "refused", str(blocked), Halt(kind="blocked", message=str(blocked), node="confidence_check")
    schema = services.recipe.response_schema
    if status == "done" and schema and not await in_thread(is_data, answer, schema):
        return "failed", f"{answer}\n\nWith what a text rule has masked, this does not fit the response schema.", None
    return status, answer, state.halt


def _screened_notes(notes: list[str], services: Services) -> list[str]:
    """A note may quote a file, and is shown with the answer, so the answer's rules hold for it."""

    def screened(note: str) -> str:
        try:
            return services.screen(services.journal.mask(note), "answer")
        except TextBlocked:
            return "A text rule has blocked a note on how a file was read."

    return list(dict.fromkeys(map(screened, notes)))


def _notes_of_previews(state: AgentState, services: Services) -> list[str]:
    """A model that has queried no table may have answered from the rows that it was shown."""
    if services.recipe.plan or any(row.tool == "query_table" for row in services.entries.values()):
        return []
    return [note for notes in state.recalled.table_notes.values() for note in notes]


def _may_go_on(state: AgentState, services: Services) -> bool:
    is_a_file = bool(state.plan.steps) and not state.plan.round
    return not (state.unmet or state.has_given_up or is_a_file) and services.settings.planning.replanning
