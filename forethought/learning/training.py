"""Well-rated and corrected runs, as chat examples for fine-tuning."""

import json
from collections.abc import Callable, Container, Iterator
from typing import Any

from forethought.learning.feedback import read_feedback
from forethought.models.profile import help_for
from forethought.models.tool_calling import in_words
from forethought.models.transcript import without_forgotten
from forethought.models.view import View
from forethought.state.event import Event
from forethought.state.transcript import Compaction, Message
from forethought.storage.database import Database
from forethought.storage.forgotten import forgotten_turns
from forethought.storage.ledger import read_entries_of
from forethought.storage.memories import Memories
from forethought.storage.messages import read_branch, reply_to
from forethought.storage.runs import Runs

EXAMPLE_TOKENS = 32_000
# Events of format version 1 have the last three too.
_PURPOSES = ("plan", "replan", "decide", "answer")

Chat = list[dict[str, Any]]


def training_examples(database: Database, user: str, mask: Callable[[Any], Any]) -> Iterator[dict[str, Any]]:
    """One for each model call: its prompt, and the reply to learn."""
    for given in read_feedback(database, user, None):
        if forgotten_turns(database, [given.run_id]):
            continue
        events = Runs(database, user).events(given.thread_id, given.run_id)
        calls = [e.data for e in events if e.type == "model.call" and e.data["purpose"] in _PURPOSES]
        pairs = list(_pairs(database, user, given.thread_id, mask, [call for call in calls if "prompt" in call]))
        if given.correction:
            pairs = [(prompt, _corrected(reply, given.correction)) for prompt, reply in pairs[-1:]]
        elif given.rating != "up":
            continue
        # In a run that stumbled, only the last reply is known to be good.
        for prompt, reply in pairs[-1:] if any(map(_is_a_stumble, events)) else pairs:
            yield mask({"messages": [*prompt, reply]})


def _pairs(
    database: Database, user: str, thread_id: str, mask: Callable[[Any], Any], calls: list[dict[str, Any]]
) -> Iterator[tuple[Chat, dict[str, Any]]]:
    system: Chat = []
    done: set[str] = set()
    for call in calls:
        sent = [{"role": message["role"], "content": message["text"]} for message in call["prompt"]]
        # An event has the system message only when that is new.
        system = [message for message in sent if message["role"] == "system"] or system
        if call.get("error") or call.get("head") in done:
            continue
        if "head" not in call:
            yield sent, {"role": "assistant", "content": call["reply"]}
        elif reply := reply_to(database, thread_id, call["head"]):
            done.add(call["head"])
            *before, _ = read_branch(database, thread_id, reply.id)
            in_view = {message.run_id for message in before}
            entries = read_entries_of(database, in_view)
            before = without_forgotten(before, forgotten := forgotten_turns(database, in_view), entries)
            remembered = Memories(database, user).get(id for message in before for id in message.memories)
            view, compaction = View(entries, reply.turn, remembered, mask), _compaction(before, reply, forgotten)
            shown = [*view.fitted(before, compaction, EXAMPLE_TOKENS), reply]
            *prompt, last = map(
                _as_chat, shown if call["format"] == "tools" else in_words(shown, help_for("", call["profile"]))
            )
            yield [*system, *prompt], last


def _compaction(before: list[Message], reply: Message, forgotten: Container[str]) -> Compaction:
    stored = (one.compaction for one in [reply, *reversed(before)] if one.compaction and one.run_id not in forgotten)
    return next(stored, Compaction())


def _corrected(reply: dict[str, Any], correction: str) -> dict[str, Any]:
    """In the format that the prompt asks for."""
    in_json = reply["content"].startswith('{"thought"')
    content = json.dumps({"thought": "I can answer now.", "answer": correction}, ensure_ascii=False)
    return {"role": "assistant", "content": content if in_json else correction}


def _as_chat(message: Message) -> dict[str, Any]:
    chat: dict[str, Any] = {"role": "user" if message.role == "note" else message.role, "content": message.text}
    if message.calls:
        chat["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": json.dumps(call.args)}}
            for call in message.calls
        ]
    return chat | ({"tool_call_id": message.call_id} if message.call_id else {})


def _is_a_stumble(event: Event) -> bool:
    return bool(event.data.get("problems")) or (event.type == "step.status" and event.data["status"] == "failed")
