from contextlib import suppress

from langchain_core.messages import AIMessage

from forethought.errors import RunStopped, TextBlocked, UnreadableReply
from forethought.nodes.planning import situation_of
from forethought.planning.confidence import Findings, weigh
from forethought.planning.constraints import required_and_unused
from forethought.planning.data_answers import is_data
from forethought.planning.endings import status_of
from forethought.planning.evidence import evidence_in, unsupported_figures
from forethought.planning.judging import judge
from forethought.runtime.services import Services
from forethought.state.graph import AgentState, Update
from forethought.state.references import as_text
from forethought.state.run import Confidence, Halt, RunStatus, with_doubt
from forethought.system.threads import in_thread
from forethought.text.display import excerpt

MESSAGE_CHARACTERS = 20_000
# Under this score, `estimate: doubtful` asks the model.
DOUBTFUL = 0.8


async def confidence_check(state: AgentState, services: Services) -> Update:
    """End the run, with a score for its answer. Only a setting of the user's sends the answer back or adds to it."""
    settings, entries = services.settings, services.entries
    status, answer, shortfalls = state.status, state.answer or "", services.executor.shortfalls(state.plan)
    if not state.halt:
        unused = [] if shortfalls else required_and_unused(settings.planning, entries.values())
        if unused and not state.reminded and _may_go_on(state, services):
            return {"answer": None, "problems": [f"You must use {', '.join(unused)}."], "reminded": True}
        status = "failed" if unused else status_of(state, shortfalls, entries)
        answer = "\n\n".join(filter(None, [answer, *(f"Not done: {tool}." for tool in unused), state.unmet]))
    found = Findings(await _unsupported(state, services), shortfalls, _unread_images(state, services))
    confidence = await _confidence(state, services, found, status)
    is_a_models = status == "done" and not (state.plan.steps and not state.plan.round)
    if is_a_models and confidence.score < settings.confidence.threshold:
        if again := _doubt_raised(state, services, confidence):
            return again
        if settings.confidence.when_low != "nothing" and "data" not in state.needs and not services.recipe.phase:
            answer = with_doubt(answer, confidence)
    screened, answer, halt = _screened(status, answer, state, services)
    if screened != status:
        confidence = weigh(state, entries, found, is_met=False)
    notes = [*await services.tool_notes(), *_notes_of_previews(state, services)]
    notes = [] if halt and halt.kind == "blocked" else _screened_notes(notes, services)
    return {
        "status": screened,
        "halt": halt,
        "answer": answer,
        "confidence": confidence.model_copy(update={"notes": notes}),
        "messages": [AIMessage(excerpt(answer, MESSAGE_CHARACTERS))],
    }


async def _confidence(state: AgentState, services: Services, found: Findings, status: RunStatus) -> Confidence:
    confidence = weigh(state, services.entries, found, status == "done")
    estimate = services.settings.confidence.estimate
    is_wanted = estimate == "always" or (estimate == "doubtful" and confidence.score < DOUBTFUL and state.plan.round)
    if is_wanted and status == "done" and not services.recipe.plan and state.plan.strategy != "phases":
        # The answer is ready, and is not to be lost for the sake of an opinion on it.
        with suppress(RunStopped, UnreadableReply):
            own = await services.recorder.unless_stopped(judge(services.planner, situation_of(state, services)))
            confidence = weigh(state, services.entries, found, True, own)
    services.journal.record("answer.weighed", score=confidence.score, reasons=confidence.reasons)
    return confidence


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


def _screened(
    status: RunStatus, answer: str, state: AgentState, services: Services
) -> tuple[RunStatus, str, Halt | None]:
    try:
        answer = services.screen(answer, "answer")
    except TextBlocked as blocked:
        return "refused", str(blocked), Halt(kind="blocked", message=str(blocked), node="confidence_check")
    if status == "done" and (schema := services.recipe.response_schema) and not is_data(answer, schema):
        return "failed", f"{answer}\n\nWith what a text rule has masked, this does not fit the response schema.", None
    return status, answer, state.halt


def _screened_notes(notes: list[str], services: Services) -> list[str]:
    """A note may quote a file, and is shown with the answer, so the answer's rules hold for it."""

    def screened(note: str) -> str:
        try:
            return services.screen(services.executor.attempts.mask(note), "answer")
        except TextBlocked:
            return "A text rule has blocked a note on how a file was read."

    return list(dict.fromkeys(map(screened, notes)))


def _notes_of_previews(state: AgentState, services: Services) -> list[str]:
    """A model that has queried no table may have answered from the rows that it was shown."""
    if services.recipe.plan or any(row.tool == "query_table" for row in services.entries.values()):
        return []
    return [note for notes in state.recalled.table_notes.values() for note in notes]


def _unread_images(state: AgentState, services: Services) -> list[str]:
    """Not those that a step has had to do with, whether it moved them, read them or failed to."""
    handled = as_text([entry.args for entry in services.entries.values()])
    unread = state.recalled.unread.items()
    return [cause for name, cause in unread if name in services.recipe.request and name not in handled]


async def _unsupported(state: AgentState, services: Services) -> list[str]:
    """Only in a model's own words on its steps. What it has seen in an image is in no result."""
    plan, transcript = state.plan, services.planner.transcript
    if state.halt or state.has_given_up or not plan.round or plan.strategy == "phases" or state.recalled.images:
        return []
    await services.planner.open(situation_of(state, services))
    # This turn's other messages are the model's own words, or quote them.
    earlier = [one for one in transcript.messages if one.role == "user" or one.run_id != state.run_id]
    told = [services.settings.instructions, state.recalled.guidance]
    told += [text for one in earlier for text in (one.text, one.context, *one.memories.values())]
    rows = [row for entries in transcript.entries.values() for row in entries.values()]
    return await in_thread(lambda: unsupported_figures(state.answer or "", evidence_in(rows, *told)))


def _may_go_on(state: AgentState, services: Services) -> bool:
    is_a_file = bool(state.plan.steps) and not state.plan.round
    return not (state.unmet or state.has_given_up or is_a_file) and services.settings.planning.replanning
