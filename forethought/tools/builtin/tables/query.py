"""SQL over the files that a step names, and no others."""

import json
import math
import re
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any, NotRequired

from typing_extensions import TypedDict

from forethought.errors import NeedsApproval, ToolError
from forethought.system.threads import run_in_daemon_thread
from forethought.tools.base import StepContext
from forethought.tools.builtin.tables.columns import quoted
from forethought.tools.builtin.tables.loading import TableLoader
from forethought.tools.builtin.tables.notes import ALL_ROWS, AS_TEXT, Note, worded
from forethought.tools.builtin.tables.rows import fits_a_float
from forethought.tools.builtin.tables.statement import Statement
from forethought.tools.functions import tool
from forethought.tools.schemas import as_json_value
from forethought.tools.workspace import Workspace

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

DESCRIPTION_CHARACTERS = 2000


class Column(TypedDict):
    name: str
    type: str


class QueryResult(TypedDict):
    rows: list[dict[str, Any]]
    columns: list[Column]
    notes: NotRequired[list[str]]


@dataclass
class Interruption:
    """Lets a cancelled step stop the thread that loads and queries."""

    stop: threading.Event = field(default_factory=threading.Event)
    database: "DuckDBPyConnection | None" = None

    def __call__(self) -> None:
        self.stop.set()
        if self.database is not None:
            import duckdb

            with suppress(duckdb.ConnectionException):
                self.database.interrupt()


@tool(effect="read")
async def query_table(
    context: StepContext, path: str, sql: str = "SELECT * FROM data LIMIT 3", tables: dict[str, str] | None = None
) -> QueryResult:
    """Run SQL on a CSV, Excel, JSON or Parquet file, as in SELECT * FROM data; tables maps more names to files."""
    interruption = Interruption()
    sources = {"data": path}
    for name, source in (tables or {}).items():
        if sources.setdefault(name.lower(), source) != source:
            raise ToolError(f'The table name "{name}" is taken by {sources[name.lower()]}. Choose another.')

    def work() -> QueryResult:
        with _loaded(context.workspace, sources, sql, context.approved, interruption) as (database, notes):
            result = _select(database, sql, sources, context.result_bytes, notes)
        if notes:
            result["notes"] = notes
        return result

    return await run_in_daemon_thread(work, interruption)


def describe_table(workspace: Workspace, path: str) -> tuple[str, list[str]]:
    """A table's size, columns and first rows, for whoever writes SQL, and its notes. Blocks; may raise ToolError."""
    sources = {"data": path}
    try:
        with _loaded(workspace, sources, "", False, Interruption()) as (database, notes):
            count = database.execute("SELECT count(*) FROM data").fetchall()[0][0]
            sample = _select(database, "SELECT * FROM data LIMIT 3", sources, 10**9, notes)
            columns = _columns_of(database, "data")
    except NeedsApproval as error:
        raise ToolError(str(error)) from None
    rows = [json.dumps([_brief(value) for value in row.values()], ensure_ascii=False) for row in sample["rows"]]
    lines = [f"{path}: {count} rows. Columns: {columns}", "Its first rows only:"]
    lines += [_cut(line, 250) for line in (*rows, *notes)]
    return _cut("\n".join(lines), DESCRIPTION_CHARACTERS), notes


@contextmanager
def _loaded(
    workspace: Workspace, sources: dict[str, str], sql: str, approved: bool, interruption: Interruption
) -> Iterator[tuple["DuckDBPyConnection", list[str]]]:
    import duckdb

    off = ("autoinstall_known_extensions", "autoload_known_extensions", "python_enable_replacements")
    with tempfile.TemporaryDirectory(prefix="forethought-") as scratch:
        config: dict[str, Any] = {**dict.fromkeys(off, False), "temp_directory": f"{scratch}/spill"}
        with duckdb.connect(config=config) as database:
            interruption.database = database
            database.execute("SET enable_progress_bar = false")
            loader = TableLoader(database, workspace, Path(scratch), approved, interruption.stop)
            notes = []
            for name, source in sources.items():
                others = [
                    each for each in (ALL_ROWS, AS_TEXT) if name + each in sql.lower() and name + each not in sources
                ]
                for reading in ("", *others):
                    found = loader.load(name, source, reading)
                    # The notes on a reading that the query has turned from would mislead.
                    if reading or not others or _mentions(sql, name) or _mentions(sql, Path(source).stem):
                        notes += found
            for name, source in sources.items():
                for alias in {Path(source).stem, source} - {""}:
                    database.execute(f"CREATE VIEW IF NOT EXISTS {quoted(alias)} AS SELECT * FROM {quoted(name)}")
            database.execute("SET enable_external_access = false; SET lock_configuration = true")
            yield database, _checked(database, sql, sources, notes)


def _checked(database: "DuckDBPyConnection", sql: str, tables: Iterable[str], notes: list[Note]) -> list[str]:
    """The notes that bear on this query. Raises if it would compare wrongly."""
    statement, names = Statement(database, sql), set()
    matched = statement.matched_with_numbers()
    for relation in (database.sql(f"SELECT * FROM {quoted(table)}") for table in tables):
        for name, kind in zip(relation.columns, relation.types, strict=True):
            names.add(name.lower())
            # DuckDB rounds the text to the number's places, so that version = 3.1 finds 3.10 and 3.11.
            is_cast = name.lower() in matched and str(kind) == "VARCHAR"
            if is_cast and relation.filter(f"contains({quoted(name)}, '.')").limit(1).fetchall():
                advice = "Put the value in single quotes, or TRY_CAST the column to DOUBLE."
                raise ToolError(f'The column "{name}" is text, and is compared with a number. {advice}')
    used = {column for column in {note.column for note in notes} if column is None or statement.may_use(column)}
    return worded([note for note in notes if note.column in used]) + [
        f"""The query selects the text '{name}', and not the column. For the column, put it in double quotes."""
        for name in statement.quoted_as_text(names)
    ]


def _mentions(sql: str, table: str) -> bool:
    return bool(re.search(rf"\b{re.escape(table)}\b", sql, re.IGNORECASE))


def _select(
    database: "DuckDBPyConnection", sql: str, sources: dict[str, str], limit: int, notes: list[str]
) -> QueryResult:
    import duckdb

    try:
        statements = database.extract_statements(sql)
        if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
            raise ToolError("query_table runs exactly one SELECT statement. To save its rows, use write_file.")
        # Selecting from the query gives repeated column names a suffix.
        relation = database.sql(sql).select("*")
        columns = [
            Column(name=name, type=str(kind)) for name, kind in zip(relation.columns, relation.types, strict=True)
        ]
        cursor = database.execute(relation.select(", ".join(map(_fetchable, columns))).sql_query())
        names = [column["name"] for column in columns]
        rows: list[dict[str, Any]] = []
        changes: dict[str, None] = {}
        size = 0
        while batch := cursor.fetchmany(500):
            added = as_json_value([dict(zip(names, _plain(row, changes), strict=True)) for row in batch])
            rows += added
            size += len(json.dumps(added))
            if size > limit:
                raise ToolError(f"The result is over the limit of {limit:,} bytes. Aggregate it, or add a LIMIT.")
    except duckdb.PermissionException:
        raise ToolError("SQL cannot open files. Select from data, and name other files under tables.") from None
    except duckdb.Error as error:
        cause = _cut(str(error).split("\n\n")[0], 600)
        if "Values were not provided" in cause:
            cause = "SQL takes no ? or $1 here. Write the value itself, as in name = 'Oslo'."
        known = [f"Table {name} has the columns {_columns_of(database, name)}." for name in sources]
        raise ToolError("\n".join([cause, *known, *notes])) from None
    notes += changes
    return {"rows": rows, "columns": columns}


def _fetchable(column: Column) -> str:
    # DuckDB needs pytz to hand over a time with a zone, Python has no nanoseconds, and an interval reads best in words.
    name = quoted(column["name"])
    as_text = "WITH TIME ZONE" in column["type"] or column["type"] in ("INTERVAL", "TIMESTAMP_NS", "TIME_NS")
    return f"CAST({name} AS VARCHAR) AS {name}" if as_text else name


def _plain(value: Any, changes: dict[str, None]) -> Any:
    """Decimals as numbers, which would otherwise become text. `changes` gathers what JSON cannot hold."""
    if isinstance(value, list | tuple):
        return [_plain(item, changes) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item, changes) for key, item in value.items()}
    if isinstance(value, float) and not math.isfinite(value):
        changes["The result has null for a value that is infinite or no number, as after a division by zero."] = None
    if not isinstance(value, Decimal):
        return value
    if value == int(value) and abs(value) >= 2**53:
        return int(value)
    if fits_a_float(value):
        return float(value)
    changes["The result has text for a decimal with too many digits for a number. round() gives a number."] = None
    return f"{value:f}"


def _columns_of(database: "DuckDBPyConnection", table: str) -> str:
    relation = database.sql(f"SELECT * FROM {quoted(table)}")
    columns = zip(relation.columns, relation.types, strict=True)
    return _cut(", ".join(f"{name if name.isidentifier() else quoted(name)} {kind}" for name, kind in columns), 1200)


def _brief(value: Any) -> Any:
    return _cut(value, 40) if isinstance(value, str) else value


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 3]}..."
