"""The types of event, and how much of each is stored."""

from collections.abc import Iterable
from fnmatch import filter as matching

from forethought.config.documents import did_you_mean
from forethought.config.services import Detail
from forethought.errors import InputError
from forethought.state.event import Event

# What happened, and who allowed it. These are stored whatever the detail.
_AUDIT = (
    *("run.started", "run.waiting", "run.resumed", "run.ended"),
    *("plan", "step.status", "gate.decision", "text.decision", "person.decision", "anomaly"),
    *("schedule.failed", "schedule.expired", "proposal"),
    # Forgetting follows these.
    *("memory.recalled", "memory.forgotten"),
)
EVENT_TYPES = (
    *_AUDIT,
    *("node", "model.call", "tool.call", "tools.shortlisted", "tools.unavailable"),
    *("memory.extracted", "memory.summarised", "memory.failed", "gap.opened", "gap.closed"),
    *("strategy.chosen", "context.provided", "memory.judged", "plan.scored", "plan.searched", "plan.critiqued"),
    *("step.verified", "phase.judged", "run.escalated", "run.circling", "answer.weighed"),
    *("plan.learned", "plan.reused", "plan.retired", "prompt.chosen"),
)
_BULK = {"model.call": ("prompt", "reply"), "tool.call": ("args", "result"), "context.provided": ("result",)}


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
