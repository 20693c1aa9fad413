from langchain_core.messages import AIMessage

from forethought.errors import TextBlocked
from forethought.planning.data_answers import is_data
from forethought.planning.evidence import evidence_in, says_not_enough, score_answer, unsupported_claims
from forethought.planning.excerpts import excerpt
from forethought.planning.intentions import left_to_do
from forethought.runtime.services import Services
from forethought.state.graph import AgentState, Update
from forethought.state.references import as_text
from forethought.state.run import Halt
from forethought.storage.database import in_thread

MESSAGE_CHARACTERS = 20_000


async def confidence_check(state: AgentState, services: Services) -> Update:
    """Hold the draft against the results. Send it back if they do not support it, or else end the run with it."""
    answer = state.answer or ""
    from_results = bool(state.plan.round) and not state.halt
    # What the model has seen in an image is in no result.
    is_checkable = from_results and not state.recalled.images
    lacking = from_results and says_not_enough(answer)
    unsupported = await in_thread(_unsupported, state, services) if is_checkable and not lacking else []
    setbacks = services.executor.shortfalls(state.plan)
    if problem := _reason_to_send_back(state, services, lacking, unsupported):
        return {"answer": None, "problems": [problem], "answers_sent_back": state.answers_sent_back + 1}

    status, halt = state.status, state.halt
    if not halt:
        refused = any(entry.status == "denied" for entry in setbacks)
        undone = [] if setbacks else left_to_do(state.plan, services.recipe.request)
        status = "refused" if refused else "failed" if setbacks or lacking or undone else "done"
        if state.plan.round and status == "failed":
            # The model may have covered the hole with an invention.
            failures = [f'Step "{entry.key}" failed: {excerpt(entry.error or "", 300)}' for entry in setbacks]
            answer = "\n\n".join([answer, *failures, *(f"Not done: {tool}." for tool in undone)])
        if state.unmet:
            status, answer = state.unmet_status, f"{answer}\n\n{state.unmet}"
        if "data" not in state.needs:
            # A model may describe an image that it has not seen.
            answer = "\n\n".join([answer, *_unread_images(state, services)])
    try:
        answer = services.screen(answer, "answer")
    except TextBlocked as blocked:
        status, answer = "refused", str(blocked)
        halt = Halt(kind="blocked", message=answer, node="confidence_check")
    if status == "done" and (schema := services.recipe.response_schema) and not is_data(answer, schema):
        status, answer = (
            "failed",
            f"{answer}\n\nWith what a text rule has masked, this does not fit the response schema.",
        )
    return {
        "status": status,
        "halt": halt,
        "answer": answer,
        "confidence": score_answer(services.entries.values(), unsupported, incomplete=status != "done"),
        "messages": [AIMessage(excerpt(answer, MESSAGE_CHARACTERS))],
    }


def _unread_images(state: AgentState, services: Services) -> list[str]:
    """Not those that a step has had to do with, whether it moved them, read them or failed to."""
    handled = as_text([entry.args for entry in services.entries.values()])
    unread = state.recalled.unread.items()
    return [cause for name, cause in unread if name in services.recipe.request and name not in handled]


def _unsupported(state: AgentState, services: Services) -> list[str]:
    # A table's first rows were shown for their form. An answer that quotes them has most likely guessed.
    tables = {path: text.partition("\n")[0] for path, text in state.recalled.tables.items()}
    recalled = state.recalled.model_copy(update={"tables": tables, "example": ""})
    told = [services.recipe.request, services.settings.instructions, recalled.model_dump_json()]
    return unsupported_claims(state.answer or "", evidence_in(services.entries.values(), *told))


def _reason_to_send_back(state: AgentState, services: Services, lacking: bool, unsupported: list[str]) -> str:
    limits = services.settings.limits
    if state.unmet or state.failed_replans >= limits.failed_replans or state.rounds >= limits.rounds:
        return ""
    if lacking and state.answers_sent_back < 2:
        return f"The results were not enough. The answer was: {excerpt(state.answer or '', 300)}"
    # A model may have worked a figure out rightly, so this doubt is raised only once.
    if unsupported and not state.answers_sent_back:
        return f"The answer said {', '.join(unsupported[:5])}, which no result holds. Get it with a tool."
    return ""
