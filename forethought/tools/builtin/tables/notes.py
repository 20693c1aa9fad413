"""What was skipped or assumed while reading, in words for the result."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from forethought.text.display import listed

MAX_NOTES = 10
# Added to a table's name, each gives another reading of it.
ALL_ROWS = "_all_rows"
AS_TEXT = "_as_text"


@dataclass(frozen=True)
class Note:
    path: str
    column: str | None
    text: str


@dataclass(frozen=True)
class Notes:
    """Adds to the notes of a query, for one file of one of its tables."""

    table: str
    path: str
    found: list[Note] = field(default_factory=list)

    def add(self, text: str, column: str | None = None) -> None:
        self.found.append(Note(self.path, column, text))

    @property
    def all_rows(self) -> str:
        return self.table + ALL_ROWS

    @property
    def as_text(self) -> str:
        return self.table + AS_TEXT


def worded(notes: list[Note]) -> list[str]:
    """Files that share a cause share a note, so that a glob's many files crowd out no other cause."""
    alike: dict[tuple[str | None, str], list[Note]] = {}
    for note in dict.fromkeys(notes):
        alike.setdefault((note.column, re.sub(r'"[^"]*"|\d+', "", note.text)), []).append(note)
    lines = []
    # What concerns whole rows comes first.
    for first, *others in sorted(alike.values(), key=lambda group: group[0].column is not None):
        place = first.path if first.column is None else f'{first.path}, column "{first.column}"'
        likewise = f" Likewise in {listed([note.path for note in others])}." if others else ""
        lines.append(f"{place}: {first.text}{likewise}")
    more = len(lines) - MAX_NOTES
    return lines[:MAX_NOTES] + ([f"There are {more} more notes."] if more > 0 else [])


def lines_at(lines: Sequence[int], unit: str = "line") -> str:
    return f"{unit}{'s' if len(lines) > 1 else ''} {listed(lines)}"


def shown(value: str) -> str:
    return f'"{value}"' if len(value) <= 60 else f'"{value[:57]}..."'
