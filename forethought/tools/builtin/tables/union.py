"""Makes one table of files that were each read alone."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from forethought.text.display import listed
from forethought.tools.builtin.tables.columns import quoted
from forethought.tools.builtin.tables.notes import Notes

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

FLOATS = ("FLOAT", "DOUBLE")


@dataclass(frozen=True)
class Field:
    name: str
    type: str
    # SQL for the column as that type, and as the file has it.
    sql: str
    written: str


@dataclass(frozen=True)
class Part:
    path: str
    table: str
    fields: list[Field]


def united(database: "DuckDBPyConnection", parts: list[Part], notes: Notes) -> str:
    """A query for the rows of all the parts, with columns matched by name, in any case."""
    columns: dict[str, list[tuple[Part, Field]]] = {}
    for part in parts:
        for field in part.fields:
            columns.setdefault(field.name.lower(), []).append((part, field))
    selected: dict[str, list[str]] = {part.table: [] for part in parts}
    for column in columns.values():
        name = column[0][1].name
        chosen = _agreed(database, column, notes)
        if lacking := [part.path for part in parts if part.table not in chosen]:
            notes.add(f"is missing from {listed(lacking)}, and is null there.", name)
        for table, expressions in selected.items():
            expressions.append(f"{chosen.get(table, 'NULL')} AS {quoted(name)}")
    selects = [f"SELECT {', '.join(expressions)} FROM {table}" for table, expressions in selected.items()]
    return _union(selects)


def _union(selects: list[str]) -> str:
    # By halves, since DuckDB limits how deep a query is nested.
    half = len(selects) // 2
    return f"({_union(selects[:half])}) UNION ALL ({_union(selects[half:])})" if half else selects[0]


def _agreed(database: "DuckDBPyConnection", column: list[tuple[Part, Field]], notes: Notes) -> dict[str, str]:
    """SQL for the column in each part, such that the union converts no value to another."""
    typed = [(part, field) for part, field in column if field.type != "NULL"]
    if not typed:
        return {part.table: "CAST(NULL AS VARCHAR)" for part, _ in column}
    families = {_family(field.type): (part, field) for part, field in typed}
    if len(families) == 1 and not _would_round(database, typed):
        if families.keys() <= {"list", "struct"} and len({field.type for _, field in typed}) > 1:
            notes.add("its nested values differ in form between files, and take the widest type.", column[0][1].name)
        return {part.table: field.sql for part, field in column}
    kinds = {field.type: part.path for part, field in typed}
    differences = listed([f"{kind} in {path}" for kind, path in kinds.items()])
    notes.add(f"is text, since it is {differences}. Use TRY_CAST, or query each file alone.", column[0][1].name)
    # A date whose order its file showed is written year first, so that it stays known.
    return {
        part.table: f"CAST({field.sql} AS VARCHAR)" if _family(field.type) in ("date", "VARCHAR") else field.written
        for part, field in column
    }


def _family(kind: str) -> str:
    if kind.endswith("]") or kind.startswith("STRUCT"):
        return "list" if kind.endswith("]") else "struct"
    if kind in FLOATS or kind.endswith(("INT", "INTEGER")) or kind.startswith("DECIMAL"):
        return "number"
    return "date" if kind in ("DATE", "TIMESTAMP") else kind


def _would_round(database: "DuckDBPyConnection", typed: list[tuple[Part, Field]]) -> bool:
    return any(field.type in FLOATS for _, field in typed) and any(
        database.execute(f"SELECT 1 FROM {part.table} WHERE abs({field.sql}) > {2**53} LIMIT 1").fetchall()
        for part, field in typed
        if field.type not in FLOATS
    )
