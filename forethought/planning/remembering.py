"""The memory-first strategy: judge which memories bear on the request, and answer from those."""

from forethought.events.journal import Journal
from forethought.planning.planner import Planner, Situation
from forethought.state.shapes import object_of

_SCHEMA = object_of(
    {
        "relevant": {"type": "array", "items": {"type": "integer"}, "maxItems": 10},
        "enough": {"type": "boolean"},
        "answer": {"type": "string"},
    }
)


async def answer_from_memory(planner: Planner, situation: Situation, journal: Journal) -> str | None:
    """None if what is remembered does not settle the request."""
    if not situation.recalled.memories:
        return None
    prompt = await planner.aside("remember", situation, memories=situation.recalled.memories)
    reply = await planner.models.fill(prompt, _SCHEMA)
    relevant = reply["relevant"] if isinstance(reply["relevant"], list) else []
    answer = str(reply["answer"] or "").strip() if relevant and reply["enough"] is True else ""
    journal.record("memory.judged", relevant=relevant, enough=bool(answer))
    return answer or None
