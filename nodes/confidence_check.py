from contextlib import suppress

from langchain_core.messages import AIMessage

from forethought.deliberation.confidence import weigh
from forethought.deliberation.endings import ending, with_doubt
from forethought.deliberation.findings import Findings, examine
from forethought.deliberation.judging import judge
from forethought.deliberation.situation import Situation
from forethought.errors import RunStopped, TextBlocked, UnreadableReply
from forethought.planning.data_answers import is_data
from forethought.planning.excerpts import excerpt
from forethought.runtime.services import Services
from forethought.state.graph import AgentState, Update
from forethought.state.references import as_text
from forethought.state.run import Confidence, Halt, RunStatus
from forethought.storage.database import in_thread

MESSAGE_CHARACTERS = 20_000
# Under this score, `estimate: doubtful` asks the model.
DOUBTFUL = 0.8


async def confidence_check(state: AgentState, services: Services) -> Update:
    """Hold the draft against the results. Send it back if they do not support it, or else end the run with it."""
    request, settings, entries = services.recipe.request, services.settings, services.entries
    found = await in_thread(examine, state, request, settings.instructions, services.tools, entries)
    if _may_go_on(state, services) and (problem := _reason_to_send_back(state, found)):
        return _sent_back(state, problem)

    status, answer = state.status, state.answer or ""
    if not state.halt:
        setbacks = services.executor.shortfalls(state.plan)
        status, answer = ending(state, request, found, setbacks, entries, settings.planning)
    confidence = await _confidence(state, services, found, status)
    is_a_models = status == "done" and not (state.plan.steps and not state.plan.round)
    if is_a_models and confidence.score < settings.confidence.threshold:
        if again := _doubt_raised(state, services, confidence):
            return again
        if settings.confidence.when_low != "nothing" and "data" not in state.needs and not services.recipe.phase:
            answer = with_doubt(answer, confidence)
    if not state.halt and "data" not in state.needs:
        # A model may describe an image that it has not seen.
        answer = "\n\n".join([answer, *_unread_images(state, services)])

    screened, answer, halt = _screened(status, answer, state, services)
    if screened != status:
        confidence = weigh(state, entries, found, is_met=False)
    return {
        "status": screened,
        "halt": halt,
        "answer": answer,
        "confidence": confidence,
        "messages": [AIMessage(excerpt(answer, MESSAGE_CHARACTERS))],
    }


async def _confidence(state: AgentState, services: Services, found: Findings, status: RunStatus) -> Confidence:
    confidence = weigh(state, services.entries, found, status == "done")
    estimate = services.settings.confidence.estimate
    is_wanted = estimate == "always" or (estimate == "doubtful" and confidence.score < DOUBTFUL and state.plan.round)
    if is_wanted and status == "done" and not services.recipe.plan and state.plan.strategy != "phases":
        # The answer is ready, and is not to be lost for the sake of an opinion on it.
        with suppress(RunStopped, UnreadableReply):
            situation = Situation(services.recipe.request, state.recalled, state.plan)
            own = await services.keeper.unless_stopped(judge(services.planner, situation, state.answer or ""))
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
    return _sent_back(state, f"The answer is in doubt: {doubt} Verify it with a tool.") | {"doubt_raised": True}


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


def _unread_images(state: AgentState, services: Services) -> list[str]:
    """Not those that a step has had to do with, whether it moved them, read them or failed to."""
    handled = as_text([entry.args for entry in services.entries.values()])
    unread = state.recalled.unread.items()
    return [cause for name, cause in unread if name in services.recipe.request and name not in handled]


def _may_go_on(state: AgentState, services: Services) -> bool:
    limits = services.settings.limits
    has_room = state.failed_replans < limits.failed_replans and state.rounds < limits.rounds
    return has_room and not state.unmet and services.settings.planning.replanning


def _sent_back(state: AgentState, problem: str) -> Update:
    counts = {"answers_sent_back": state.answers_sent_back + 1, "sent_back_in": state.plan.round}
    return {"answer": None, "problems": [problem], **counts}


def _reason_to_send_back(state: AgentState, found: Findings) -> str:
    # With no step since the last time, the planner has nothing left to try.
    if found.lacking and state.answers_sent_back < 2 and state.sent_back_in != state.plan.round:
        return f"The results were not enough. The answer was: {excerpt(state.answer or '', 300)}"
    if found.claims and state.answers_sent_back < 2:
        return (
            f'No step has done this: "{excerpt(found.claims[0], 300)}" Do it with a tool, or say that it is not done.'
        )
    # A model may have worked a figure out rightly, so this doubt is raised only once.
    if found.figures and not state.answers_sent_back:
        return f"The answer said {', '.join(found.figures[:5])}, which no result holds. Get it with a tool."
    return ""
