"""An event is one row of a thread's journal: its types, how much of each is stored, and its wording."""

import secrets
import time
from collections.abc import Iterable
from fnmatch import filter as matching
from typing import Any, Literal

from pydantic import BaseModel, Field

from forethought.errors import InputError
from forethought.text.display import did_you_mean

Detail = Literal["full", "brief", "minimal"]

# What happened, and who allowed it. These are stored whatever the detail.
_AUDIT = (
    *("run.started", "run.waiting", "run.resumed", "run.ended"),
    *("plan", "step.status", "gate.decision", "text.decision", "person.decision", "hook", "anomaly"),
    *("schedule.failed", "schedule.expired", "proposal"),
    # Forgetting follows these.
    *("memory.recalled", "memory.forgotten"),
    *("run.steered", "context.compacted"),
)
EVENT_TYPES = (
    *_AUDIT,
    *("node", "model.call", "tool.call", "tools.shortlisted", "tools.unavailable"),
    *("instructions.shown", "instructions.skipped"),
    *("memory.extracted", "memory.summarised", "memory.failed", "gap.opened", "gap.closed"),
    *("strategy.chosen", "context.provided", "memory.judged", "plan.scored", "plan.searched", "plan.critiqued"),
    *("step.verified", "phase.judged", "run.escalated", "run.circling", "answer.weighed"),
    *("plan.learned", "plan.reused", "plan.retired", "prompt.chosen"),
)
_BULK = {"model.call": ("prompt", "reply"), "tool.call": ("args", "result"), "context.provided": ("result",)}


def new_id() -> str:
    return secrets.token_hex(8)


class Event(BaseModel):
    """Something that happened at `at`. An event that has `seconds` is a span, recorded when it ended."""

    id: str = Field(default_factory=new_id)
    # The place in the thread's journal, from 1; 0 until the event is stored.
    number: int = 0
    # The place among the events of all threads; 0 unless the event was read from storage.
    offset: int = 0
    # Whose it is; set only on an event of the feed, which may go to a receiver that a whole team shares.
    user: str | None = None
    type: str
    thread_id: str
    run_id: str
    round: int | None = None
    step_id: str | None = None
    parent_id: str | None = None
    at: float = Field(default_factory=time.time)
    seconds: float | None = None
    data: dict[str, Any] = {}


def note_on(event: Event) -> str:
    """Nothing for an event of another kind."""
    data = event.data
    match event.type:
        case "strategy.chosen":
            return f"The strategy is {data['strategy']}, by {data['by']}. The mode is {data['mode']}."
        case "context.provided":
            outcome = f"was left out: {data['error']}" if "error" in data else "was read."
            return f"Context from {data['provider']} {outcome}"
        case "hook":
            return f'The hook "{data["name"]}" {data["error"] or "passed"}. {data.get("output", "")}'.strip()
        case "memory.judged":
            return "What is remembered answers the request." if data["enough"] else "What is remembered is not enough."
        case "plan.scored":
            return " ".join([f"The plan scores {data['overall']:.0%}.", *data["issues"]])
        case "plan.searched":
            scores = ", ".join(f"{candidate['score']:.0%}" for candidate in data["candidates"])
            return f"The search found plans that score {scores}, and chose number {data['chosen'] + 1}."
        case "plan.critiqued":
            verdict = f"changed the plan: {data['change']}" if data["change"] else "kept the plan."
            return " ".join([f"A critique {verdict}", *(f"{asked} {said}" for asked, said in data["reasons"].items())])
        case "step.verified":
            return f'"{data["step"]}" waits for {data["tool"]} to verify it.'
        case "phase.judged":
            return f"The criterion is {'met' if data['met'] else 'not met'}: {data['criterion']} {data['reason']}"
        case "run.escalated":
            return f"The failure of {', '.join(data['because'])} goes up to {data['to']}."
        case "run.steered":
            return f"The user added: {data['message']}"
        case "context.compacted":
            how = f"a summary of {data['summarised']} messages" if data["summarised"] else "handles for old results"
            return f"The context was full, and went from about {data['before']:,} to {data['after']:,} tokens by {how}."
        case "run.circling":
            return str(data["reason"])
        case "answer.weighed":
            return " ".join([f"Confidence is {data['score']:.0%}.", *data["reasons"]])
    return ""


def progress_text(event: Event) -> str:
    """Of a "tool.progress" event."""
    done, total, message = (event.data[name] for name in ("done", "total", "message"))
    return f"{done:g}{f' of {total:g}' if total else ''} {message}".strip()


def at_detail(event: Event, detail: Detail) -> Event | None:
    if detail == "full" or event.type in _AUDIT:
        return event
    data = {name: value for name, value in event.data.items() if name not in _BULK.get(event.type, ())}
    return event.model_copy(update={"data": data}) if detail == "brief" else None


def types_matching(patterns: Iterable[str]) -> list[str]:
    """A pattern that fits no type is refused, since its subscriber would wait for ever."""
    found: list[str] = []
    for pattern in patterns:
        if not (types := matching(EVENT_TYPES, pattern)):
            hint = did_you_mean(pattern, EVENT_TYPES) or f" The types are {', '.join(EVENT_TYPES)}."
            raise InputError(f'No type of event matches "{pattern}".{hint}')
        found += types
    return list(dict.fromkeys(found))
