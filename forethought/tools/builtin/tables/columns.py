"""A staged column of text, and what can be asked about it."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from forethought.tools.builtin.tables.notes import Notes
from forethought.tools.builtin.tables.rows import TEXT

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# Numbers and dates come in far fewer shapes than this.
MAX_SHAPES = 2000
# Below this it is quicker to judge every cell than to ask for the shapes.
FEW_ROWS = 100
MISSING = ("", "na", "n/a", "#n/a", "null", "nan", "\\n")
# These stand for no value either, but they may mean nought, a secret or a fault.
PLACEHOLDER = re.compile(r"none|[-*?._/#\u2013\u2014\u2026]+|#[a-z/0]+[!?]", re.IGNORECASE)


@dataclass(frozen=True)
class Sample:
    """The first of the cells that differ only in their digits, and have their zeros at the same ends."""

    written: str
    tag: str
    count: int

    @cached_property
    def value(self) -> str:
        return self.written.strip().replace("\u2212", "-")

    @property
    def is_absent(self) -> bool:
        return self.tag == TEXT and (self.value.lower() in MISSING or bool(PLACEHOLDER.fullmatch(self.value)))


@dataclass(frozen=True)
class Reading:
    """A type, and the SQL that gives the column as that type."""

    type: str
    sql: str


@dataclass
class Column:
    database: "DuckDBPyConnection"
    table: str
    key: str
    name: str
    # None in a file whose cells have types of their own, and so are staged with tags.
    delimiter: str | None
    notes: Notes

    @property
    def is_tagged(self) -> bool:
        return self.delimiter is None

    @property
    def written(self) -> str:
        """SQL for the cell as the file has it."""
        return f"substr({self.key}, 2)" if self.is_tagged else self.key

    @cached_property
    def samples(self) -> list[Sample]:
        """One of each shape, so that a million cells are judged by a few. In the order of the file."""
        cells = self.database.execute(f"SELECT {self.key} FROM {self.table}").fetchmany(FEW_ROWS)
        found = Counter(cell for (cell,) in cells if cell).items() if len(cells) < FEW_ROWS else self._shapes()
        return [Sample(cell[1:], cell[0], n) if self.is_tagged else Sample(cell, TEXT, n) for cell, n in found]

    def _shapes(self) -> list[tuple[str, int]]:
        zeros = ", ".join(f"regexp_matches({self.written}, '{zero}')" for zero in (r"^\D*0", r"\d\D0|\.0", r"0\D*$"))
        return self.database.execute(
            f"SELECT arg_min({self.key}, line), sum(cells) FROM "
            f"(SELECT {self.key}, min(line) AS line, count(*) AS cells FROM {self.table} WHERE {self.key} IS NOT NULL "
            f"GROUP BY 1) GROUP BY translate({self.key}, '023456789', '111111111'), {zeros} "
            f"ORDER BY min(line) LIMIT {MAX_SHAPES}"
        ).fetchall()

    @property
    def is_free_text(self) -> bool:
        """Whether the samples are only some of its shapes."""
        return len(self.samples) == MAX_SHAPES

    @cached_property
    def present(self) -> list[Sample]:
        return [sample for sample in self.samples if not sample.is_absent]

    @cached_property
    def values(self) -> list[str]:
        return [sample.value for sample in self.present]

    @cached_property
    def value(self) -> str:
        """SQL for what `values` are samples of: trimmed, with a plain minus, and null where absent."""
        sql = self.written
        if any(sample.value != sample.written for sample in self.present):
            sql = f"replace({trimmed(sql)}, chr(8722), '-')"
        absent = ", ".join(literal(sample.written) for sample in self.samples if sample.is_absent)
        return f"(CASE WHEN {self.written} NOT IN ({absent}) THEN {sql} END)" if absent else sql

    def all_match(self, pattern: str) -> bool:
        return all(re.fullmatch(pattern, value, re.ASCII) for value in self.values)

    def example(self, pattern: str) -> str | None:
        return next((value for value in self.values if re.fullmatch(pattern, value, re.ASCII)), None)

    def exception(self, pattern: str) -> str | None:
        return next((value for value in self.values if not re.fullmatch(pattern, value, re.ASCII)), None)

    def mostly_matches(self, pattern: str) -> bool:
        matching = sum(sample.count for sample in self.present if re.fullmatch(pattern, sample.value))
        return not self.is_free_text and 2 * matching >= sum(sample.count for sample in self.present) > 0

    def first(self, condition: str) -> str | None:
        """The first cell for which the SQL holds."""
        row = self.database.execute(f"SELECT {self.written} FROM {self.table} WHERE {condition} LIMIT 1").fetchone()
        return str(row[0]) if row else None

    def unconverted(self, sql: str) -> str | None:
        return self.first(f"{self.value} IS NOT NULL AND {sql} IS NULL")

    def note(self, text: str) -> None:
        self.notes.add(text, self.name)


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def trimmed(sql: str) -> str:
    return rf"regexp_replace({sql}, '^[\s\pZ]+|[\s\pZ]+$', '', 'g')"
