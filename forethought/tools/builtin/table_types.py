"""Gives types to columns that were loaded as text, from all of their values."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

MISSING = "('na', 'n/a', '#n/a', 'null', 'nan', 'none', '-', '\\n')"
SPACES = r" \x{a0}\x{202f}'\x{2019}"
# A leading zero, or more digits than an integer holds, marks an id. So does a leading + on a long number.
WHOLE = r"(-?(0|[1-9]\d{0,17})|\+(0|[1-9]\d{0,6}))"
EXPONENT = r"([eE][+-]?\d+)?"
SHAPES = {
    "whole": WHOLE,
    "point": rf"({WHOLE}(\.\d*)?|[+-]?\.\d+|[+-]?[1-9]\d{{0,2}}([,{SPACES}]\d{{3}})+(\.\d+)?){EXPONENT}",
    "comma": rf"({WHOLE}(,\d+)?|[+-]?[1-9]\d{{0,2}}([.{SPACES}]\d{{3}})+(,\d+)?){EXPONENT}",
    "amount": rf"[(+-]?\p{{Sc}}?\s?-?\d[\d.,{SPACES}]*(\p{{Sc}}|%|\)|-)?",
    "digits": r"\+?\d+",
    "boolean": "(?i)true|false",
    "date": r"\d{4}[-/]\d\d?[-/]\d\d?",
    "timestamp": r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?)?",
    "named_date": r"\d\d?[ -][A-Za-z]{3,9}[ -]\d{4}|[A-Za-z]{3,9} \d\d?, \d{4}",
    "local_date": r"\d\d?[./-]\d\d?[./-]\d{4}",
}
NAMED_DATE_FORMATS = ["%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"]


@dataclass(frozen=True)
class Profile:
    """How many distinct values a column has, and how many have each shape."""

    values: int
    shapes: dict[str, int]

    def all_are(self, shape: str) -> bool:
        return self.shapes[shape] == self.values > 0


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def typed_select(database: "DuckDBPyConnection", table: str, semicolons: bool, path: str, notes: list[str]) -> str:
    """A query that gives the table of text with its columns converted."""
    profiles = {name: _profile(database, table, name) for name in database.table(table).columns}
    # 1,234 and 1.234 can be read both ways. Columns that can be read only one way show the file's habit.
    habits = {
        profile.all_are("comma")
        for profile in profiles.values()
        if profile.all_are("comma") != profile.all_are("point")
    }
    columns = []
    for name, profile in profiles.items():
        column = Column(database, table, name, f'{path}, column "{name}"', notes)
        if profile.all_are("point") or profile.all_are("comma"):
            expression = column.as_number(profile, habits, semicolons)
        else:
            expression = column.as_other(profile)
        columns.append(f"{expression} AS {quoted(name)}")
    return f"SELECT {', '.join(columns)} FROM {table}"


def _present(name: str) -> str:
    """The value unless it is a sign for "missing", with a typeset minus as a plain one."""
    return f"(CASE WHEN lower({quoted(name)}) NOT IN {MISSING} THEN replace({quoted(name)}, chr(8722), '-') END)"


def _profile(database: "DuckDBPyConnection", table: str, name: str) -> Profile:
    counts = ", ".join("count(*) FILTER (regexp_full_match(value, ?))" for _ in SHAPES)
    query = f"SELECT count(value), {counts} FROM (SELECT DISTINCT {_present(name)} AS value FROM {table})"
    values, *shapes = database.execute(query, list(SHAPES.values())).fetchall()[0]
    return Profile(values, dict(zip(SHAPES, shapes, strict=True)))


@dataclass(frozen=True)
class Column:
    """A column of text, and the SQL that converts it."""

    database: "DuckDBPyConnection"
    table: str
    name: str
    label: str
    notes: list[str]

    def as_number(self, profile: Profile, habits: set[bool], semicolons: bool) -> str:
        value = _present(self.name)
        if profile.all_are("whole"):
            return f"CAST({value} AS BIGINT)"
        decimal_comma = profile.all_are("comma")
        if decimal_comma and profile.all_are("point"):
            example = self._first(f"regexp_matches({value}, '[.,]')") or ""
            decimal_comma = True in habits if len(habits) == 1 else semicolons and "," in example
            if example and len(habits) != 1 and (semicolons or "," in example):
                mark = "comma" if decimal_comma else "point"
                self.notes.append(f"{self.label}: {example} can be read two ways; took the {mark} as the decimal mark.")
        digits = f"regexp_replace({value}, '[^0-9eE+{',' if decimal_comma else '.'}-]', '', 'g')"
        is_whole = self._first(f"NOT regexp_full_match({digits}, '[+-]?\\d{{1,18}}')") is None
        return f"CAST(replace({digits}, ',', '.') AS {'BIGINT' if is_whole else 'DOUBLE'})"

    def as_other(self, profile: Profile) -> str:
        value = _present(self.name)
        for shape in ("boolean", "date", "timestamp"):
            if profile.all_are(shape) and self._converts(cast := f"TRY_CAST({value} AS {shape})"):
                return cast
        named_date = f"CAST(try_strptime({value}, {NAMED_DATE_FORMATS}) AS DATE)"
        if profile.all_are("named_date") and self._converts(named_date):
            return named_date
        if profile.all_are("local_date"):
            dashed = f"regexp_replace({value}, '[./]', '-', 'g')"
            orders = (f"CAST(try_strptime({dashed}, '{order}') AS DATE)" for order in ("%d-%m-%Y", "%m-%d-%Y"))
            readings = [reading for reading in orders if self._converts(reading)]
            if len(readings) == 1:
                return readings[0]
            example = self._first(f"{value} IS NOT NULL")
            self.notes.append(f"{self.label} is text: {example} does not show which is the day. Use strptime.")
        elif profile.shapes["amount"] * 2 >= profile.values > 0 and not profile.all_are("digits"):
            shape = SHAPES["comma" if profile.shapes["comma"] > profile.shapes["point"] else "point"]
            example = self._first(f"NOT regexp_full_match({value}, ?)", shape)
            self.notes.append(f"{self.label} is text, as {example!r} is no plain number. Use replace and TRY_CAST.")
        return self._as_text()

    def _as_text(self) -> str:
        """NA is missing among words such as male and female, but is a name among codes such as NL or EMEA."""
        column, value = quoted(self.name), _present(self.name)
        has_words = self._first(f"NOT regexp_full_match({value}, '[A-Z]{{2,5}}')") is not None
        has_codes = self._first(f"regexp_full_match({value}, '[A-Z]{{2}}')") is not None
        markers = "'N/A', '#N/A', 'NULL'" + (", 'NA'" if has_words and not has_codes else "")
        # Text that looks the same must match: macOS stores accents apart, and web pages have no-break spaces.
        return f"(CASE WHEN {column} NOT IN ({markers}) THEN nfc_normalize(replace({column}, chr(160), ' ')) END)"

    def _converts(self, expression: str) -> bool:
        return self._first(f"{_present(self.name)} IS NOT NULL AND {expression} IS NULL") is None

    def _first(self, condition: str, *parameters: str) -> str | None:
        query = f"SELECT {quoted(self.name)} FROM {self.table} WHERE {condition} LIMIT 1"
        row = self.database.execute(query, parameters).fetchone()
        return str(row[0])[:60] if row else None
