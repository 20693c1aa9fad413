"""What a model is told of a step, from the ledger, and how it gets any part of a long result."""

from collections.abc import Callable, Mapping
from typing import Any

from forethought.errors import ToolError
from forethought.memory.searching import SEARCH_MEMORY
from forethought.planning.excerpts import spell_call, spell_value
from forethought.state.ledger import INSIDE, Entry, outcome_of
from forethought.state.shapes import object_of
from forethought.storage.database import in_thread
from forethought.tools.base import StepContext, Tool

READ_RESULT = "read_result"
ARGUMENT_CHARACTERS = 200

Entries = Mapping[str, Entry]


def outcome_text(step_id: str, entries: Entries) -> str:
    """It says what ran, and what is in doubt."""
    entry = outcome_of(entries, step_id)
    if entry is None:
        return "It has not run."
    items: list[Entry] = []
    while item := outcome_of(entries, f"{step_id}[{len(items)}]"):
        items.append(item)
    # Each result stands beside its arguments, and an item that ran is not hidden by one that failed.
    lines = [f"[{place}] {call_text(item)}: {_outcome(item)}" for place, item in enumerate(items)]
    if lines:
        return "\n".join([f"a list of {len(items)}" if entry.status == "done" else _outcome(entry), *lines])
    if entry.key != step_id:
        return f"{_outcome(entries[step_id])}\nIts fallback {call_text(entry)}: {_outcome(entry)}"
    if entry.is_edited:
        # Without the last words, a small model takes this for an order, and makes the call again.
        made = ", and that call has now been made" * (entry.status == "done")
        return f"The user changed the call to {call_text(entry)}{made}.\n{_outcome(entry)}"
    inside = [row for key, row in entries.items() if key.startswith(f"{step_id}{INSIDE}") and entry.status != "done"]
    return "\n".join([_outcome(entry), *(f"Inside it, {call_text(row)}: {row.status}" for row in inside)])


def call_text(entry: Entry) -> str:
    return spell_call(entry.tool, entry.args, ARGUMENT_CHARACTERS)


def _outcome(entry: Entry) -> str:
    if entry.status == "done":
        return spell_value(entry.result) or "It is done, and gave no output."
    if entry.doubted or entry.status in ("running", "in_doubt"):
        return f"IN DOUBT: it was started, and may or may not have happened. {entry.error or ''}".strip()
    if entry.status == "failed":
        return f"FAILED: {entry.error}"
    return f"It has not run. {entry.error or ''}".strip()


def within(text: str, size: int, handle: str, reader: str) -> str:
    """All of it if it fits. Else its beginning and end, its size, and how to get the rest."""
    if len(text.encode(errors="replace")) <= size:
        return text
    size = size * len(text) // len(text.encode(errors="replace"))
    start, stop = size * 2 // 3, len(text) - size // 3
    way = f'{reader}(result="{handle}", start={start}, end={min(start + max(size * 9 // 10, 2000), stop)})'
    gap = f"[... an excerpt: characters {start} to {stop} of {len(text)} are left out. {way} gives the next part ...]"
    return f"{text[:start]}\n{gap}\n{text[stop:]}"


def result_reader(name: str, entries_of: Callable[[int], Entries], mask: Callable[[str], str]) -> Tool:
    """`entries_of` gives a turn's ledger. It blocks."""

    async def read(arguments: dict[str, Any], context: StepContext) -> str:
        turn, _, step = arguments["result"].partition("/")
        entries = await in_thread(entries_of, int(turn)) if turn.isdecimal() and len(turn) < 9 else {}
        if step not in entries:
            raise ToolError(f'There is no result "{arguments["result"]}". Copy its name from the excerpt.')
        if entries[step].tool == SEARCH_MEMORY:
            raise ToolError("What it found may have been forgotten since. Search again.")
        text, start, end = mask(outcome_text(step, entries)), int(arguments["start"]), int(arguments["end"])
        if not 0 <= start < min(end, len(text)):
            raise ToolError(f"{start} to {end} is no part of it. It has {len(text)} characters, counted from 0.")
        return text[start:end]

    takes = object_of({"result": {"type": "string"}, "start": {"type": "integer"}, "end": {"type": "integer"}})
    description = "Read any range of characters of a result that was shown as an excerpt."
    return Tool(name, description, takes, read, "read", builtin=True, is_hidden=True)
