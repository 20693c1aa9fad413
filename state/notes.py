"""What the built-in tools have assumed or left out, which whoever reads the answer must know."""

from collections.abc import Iterable

from forethought.state.ledger import Entry

# In any other tool's result, a field called `notes` is data.
_TOOLS_WITH_NOTES = ("list_files", "read_file", "search_files", "query_table")


def notes_in(rows: Iterable[Entry]) -> list[str]:
    results = (row.result for row in rows if row.status == "done" and row.tool in _TOOLS_WITH_NOTES)
    lists = (result.get("notes") for result in results if isinstance(result, dict))
    return list(dict.fromkeys(str(note) for notes in lists if isinstance(notes, list) for note in notes))


def note_lines(notes: Iterable[str]) -> list[str]:
    return [f"Note: {note}" for note in notes]


def with_notes(text: str, notes: Iterable[str]) -> str:
    """For a reader that gets nothing but text."""
    return "\n\n".join(filter(None, [text, "\n".join(note_lines(notes))]))
