"""Well-rated and corrected runs, as chat examples for fine-tuning."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from forethought.state.event import Event
from forethought.storage.database import Database
from forethought.storage.feedback import read_feedback
from forethought.storage.runs import Runs

_PLANNING = ("plan", "replan", "decide")


def training_examples(database: Database, user: str, mask: Callable[[Any], Any]) -> Iterator[dict[str, Any]]:
    """One for each model call: its prompt as it was sent, and the reply to learn."""
    for given in read_feedback(database, user, None):
        events = Runs(database, user).events(given.thread_id, given.run_id)
        calls = [e.data for e in events if e.type == "model.call" and e.data["purpose"] in (*_PLANNING, "answer")]
        calls = [call for call in calls if not call.get("error") and "prompt" in call]
        if given.correction and calls:
            pairs: list[tuple[dict[str, Any], str | None]] = [(calls[-1], _corrected(calls[-1], given.correction))]
        elif given.rating == "up":
            # In a run that stumbled, only the last reply is known to be good.
            pairs = [(call, _whole(call)) for call in (calls[-1:] if any(map(_is_a_stumble, events)) else calls)]
        else:
            continue
        for call, reply in pairs:
            messages = [{"role": message["role"], "content": message["text"]} for message in call["prompt"]]
            if reply:
                yield mask({"messages": [*messages, {"role": "assistant", "content": reply}]})


def _is_a_stumble(event: Event) -> bool:
    return bool(event.data.get("problems")) or (event.type == "step.status" and event.data["status"] == "failed")


def _whole(call: dict[str, Any]) -> str | None:
    """None for a plan that is not JSON, as one that was ended early is not."""
    if call["purpose"] == "answer":
        return str(call["reply"])
    try:
        return json.dumps(json.loads(call["reply"]), ensure_ascii=False)
    except ValueError:
        return None


def _corrected(call: dict[str, Any], correction: str) -> str:
    if call["purpose"] == "answer":
        return correction
    reasons = {"needs": "nothing", "do": "chat"} if call["purpose"] == "plan" else {"thought": "I can answer now."}
    return json.dumps({**reasons, "next": {"answer": correction}}, ensure_ascii=False)
