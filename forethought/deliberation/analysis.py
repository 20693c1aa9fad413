"""The answer of the deep-analysis strategy: options held against criteria, and a recommendation."""

from typing import Any

from forethought.deliberation.situation import Situation
from forethought.errors import UnreadableReply
from forethought.planning.planner import Planner
from forethought.state.shapes import Schema, object_of

GATHER = "Gather the facts about every option. They will be compared afterwards."

_TEXT: Schema = {"type": "string"}
_TEXTS: Schema = {"type": "array", "items": _TEXT, "minItems": 1, "maxItems": 6}
_OPTION = object_of({"name": _TEXT, "findings": _TEXTS})
_OPTIONS: Schema = {"type": "array", "items": _OPTION, "maxItems": 12}
_SCHEMA = object_of({"criteria": _TEXTS, "options": _OPTIONS, "recommendation": _TEXT})


async def analyse(planner: Planner, situation: Situation) -> str:
    prompt = await planner.prompt("analyse", situation.request, situation.recalled, situation.plan)
    reply = await planner.models.fill(prompt, _SCHEMA)
    if not (recommendation := str(reply["recommendation"] or "").strip()):
        raise UnreadableReply("The model's analysis has no recommendation.")
    options = [one for one in _listed(reply["options"]) if isinstance(one, dict)]
    if not options:
        return recommendation
    lines = [f"- {one.get('name')}: {_joined(one.get('findings'))}" for one in options]
    return "\n\n".join([f"Criteria: {_joined(reply['criteria'])}", "\n".join(lines), recommendation])


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] * bool(value)


def _joined(texts: Any) -> str:
    return "; ".join(" ".join(str(text).split()).rstrip(".") for text in _listed(texts)) + "."
