"""Calls and their outcomes in words, for a model or a person."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from forethought.state.ledger import INSIDE, Entry, outcome_of
from forethought.state.references import as_text
from forethought.text.display import excerpt

ARGUMENT_CHARACTERS = 200

_COMMAND_TOOLS = ("shell", "read_output", "stop_command")
# In one line of text, it is escaped as JSON.
_COLOUR = re.compile(r"(?:\x1b|\\u001b)\[[0-9;]*m")

Entries = Mapping[str, Entry]

# In any other tool's result, a field called `notes` is data.
_TOOLS_WITH_NOTES = ("list_files", "read_file", "search_files", "query_table")


def spell_call(tool: str, args: dict[str, Any], size: int) -> str:
    spelled = (f"{name}={excerpt(as_text([value])[1:-1], size)}" for name, value in args.items())
    return f"{tool}({', '.join(spelled)})"


def spell_value(value: Any) -> str:
    """Text of several lines is shown as it is. Escaped, code is hard to read and to quote for an edit."""
    if not isinstance(value, dict):
        return as_text(value)
    blocks = {name: text for name, text in value.items() if isinstance(text, str) and "\n" in text.strip()}
    rest = {name: inner for name, inner in value.items() if name not in blocks}
    tagged = [f"<{name}>\n{text}</{name}>" for name, text in blocks.items()]
    return "\n".join([as_text(rest), *tagged] if rest or not tagged else tagged)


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
    if entry.status == "done":
        return _outcome(entry)
    inside = [row for key, row in entries.items() if key.startswith(f"{step_id}{INSIDE}")]
    return "\n".join([_outcome(entry), *(f"Inside it, {call_text(row)}: {row.status}" for row in inside)])


def call_text(entry: Entry) -> str:
    return spell_call(entry.tool, entry.args, ARGUMENT_CHARACTERS)


def _outcome(entry: Entry) -> str:
    """A command's colours can take ten times the room of its text."""
    text = _spelled_outcome(entry)
    return _COLOUR.sub("", text) if entry.tool in _COMMAND_TOOLS else text


def _spelled_outcome(entry: Entry) -> str:
    if entry.status == "done":
        beside = (f"With it came: {text}" for text in entry.remarks)
        return "\n".join([spell_value(entry.result) or "It is done, and gave no output.", *beside])
    if entry.doubted or entry.status in ("running", "in_doubt"):
        return f"IN DOUBT: it was started, and may or may not have happened. {entry.error or ''}".strip()
    if entry.status == "failed":
        return f"FAILED: {entry.error}"
    return f"It has not run. {entry.error or ''}".strip()


def notes_in(rows: Iterable[Entry]) -> list[str]:
    results = (row.result for row in rows if row.status == "done" and row.tool in _TOOLS_WITH_NOTES)
    lists = (result.get("notes") for result in results if isinstance(result, dict))
    return list(dict.fromkeys(str(note) for notes in lists if isinstance(notes, list) for note in notes))


def note_lines(notes: Iterable[str]) -> list[str]:
    return [f"Note: {note}" for note in notes]


def with_notes(text: str, notes: Iterable[str]) -> str:
    """For a reader that gets nothing but text."""
    return "\n\n".join(filter(None, [text, "\n".join(note_lines(notes))]))
