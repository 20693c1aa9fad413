"""Copies the named files into a DuckDB database, which then needs no access to any file."""

import csv
import glob
import threading
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from forethought.errors import ToolError
from forethought.tools.builtin.access import file_errors, is_secret, readable_file
from forethought.tools.builtin.finding import find_files, notes_on
from forethought.tools.builtin.tables.columns import Column, quoted
from forethought.tools.builtin.tables.layout import column_names, header_and_records
from forethought.tools.builtin.tables.notes import ALL_ROWS, AS_TEXT, Note, Notes
from forethought.tools.builtin.tables.rows import Row, tagged
from forethought.tools.builtin.tables.sheets import sheet_rows
from forethought.tools.builtin.tables.text_files import CsvFile, json_records
from forethought.tools.builtin.tables.types import read_columns
from forethought.tools.builtin.tables.union import Field, Part, united
from forethought.tools.workspace import Workspace

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

TEXT_SUFFIXES = (".csv", ".tsv")
SHEET_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
TABLE_SUFFIXES = (*TEXT_SUFFIXES, *JSON_SUFFIXES, ".parquet", *SHEET_SUFFIXES)
MAX_TABLE_BYTES = 500_000_000
MAX_TABLE_FILES = 1000


@dataclass
class TableLoader:
    database: "DuckDBPyConnection"
    workspace: Workspace
    scratch: Path
    approved: bool
    stop: threading.Event

    def load(self, name: str, source: str, reading: str) -> list[Note]:
        """Make one table of a file, of a sheet (`book.xlsx#Sheet`), or of all the files that match a glob.

        `reading` is empty, ALL_ROWS or AS_TEXT, and is added to the table's name.
        """
        import duckdb

        pattern, _, sheet = source.rpartition("#")
        if not pattern.lower().endswith(SHEET_SUFFIXES):
            pattern, sheet = source, ""
        found: list[Note] = []
        with file_errors(pattern):
            files = self._files(pattern, Notes(name, source, found))
        self.database.execute("CREATE SCHEMA staging")
        parts, path = [], source
        try:
            for number, (path, real) in enumerate(files.items()):
                with file_errors(path):
                    notes = Notes(name, path, found)
                    parts.append(self._part(f"staging.part{number}", real, sheet or None, reading, notes))
            path = source
            query = united(self.database, parts, Notes(name, source, found))
            self.database.execute(f"CREATE TABLE {quoted(name + reading)} AS {query}")
        except duckdb.Error as error:
            cause = str(error).splitlines()[0].replace(str(self.scratch / "copy"), path)
            raise ToolError(f"{path} cannot be read as a table: {cause}") from None
        self.database.execute("DROP SCHEMA staging CASCADE")
        return found

    def _files(self, pattern: str, notes: Notes) -> dict[str, Path]:
        workspace = self.workspace
        real = workspace.resolve(pattern)
        if real.is_file() or not (real.is_dir() or any(character in pattern for character in "*?[{")):
            files = {pattern: readable_file(workspace, pattern, self.approved)}
            if not pattern.lower().endswith((*TABLE_SUFFIXES, ".txt")):
                raise ToolError(f"{pattern} is not a table. Name a file that ends in {', '.join(TABLE_SUFFIXES)}.")
        else:
            # Data is often kept out of git. Excel leaves ~$ lock files beside an open workbook.
            left_out: list[str] = []
            found = find_files(workspace, pattern, use_gitignore=False, notes=left_out)
            tables = (path for path in found if path.lower().endswith(TABLE_SUFFIXES) and "/~$" not in f"/{path}")
            files = {path: workspace.resolve(path) for path in tables}
            secret = [path for path, real in files.items() if is_secret(workspace, path, real)]
            files = {path: real for path, real in files.items() if path not in secret}
            left_out += notes_on({"Left out, because it may hold secrets": secret}) if secret else []
            for note in left_out:
                notes.add(note[0].lower() + note[1:])
        if not files:
            raise ToolError(f"No table matches {pattern}. list_files shows what there is.")
        if len(files) > MAX_TABLE_FILES or sum(file.stat().st_size for file in files.values()) > MAX_TABLE_BYTES:
            raise ToolError(f"{pattern} is over {MAX_TABLE_FILES:,} files or {MAX_TABLE_BYTES:,} bytes. Name less.")
        return files

    def _part(self, table: str, real: Path, sheet: str | None, reading: str, notes: Notes) -> Part:
        # NumPy is slow to import.
        from forethought.tools.builtin.tables.totals import drop_totals

        suffix, delimiter = Path(notes.path).suffix.lower(), None
        if suffix == ".parquet":
            return Part(notes.path, table, self._stage_parquet(table, real, reading))
        if suffix in JSON_SUFFIXES:
            names, rows = json_records(real, notes)
        elif suffix in SHEET_SUFFIXES:
            names, records = header_and_records(sheet_rows(real, sheet, notes), reading == ALL_ROWS, notes)
            rows = (Row(row.line, [cell and tagged(cell) for cell in row.cells]) for row in records)
        else:
            file = CsvFile(real, notes)
            names, rows = header_and_records(file.rows(), reading == ALL_ROWS, notes)
            delimiter = file.delimiter
        self._stage(table, names, rows, notes.path)
        named = enumerate(column_names(names, notes))
        columns = [Column(self.database, table, f"c{place}", name, delimiter, notes) for place, name in named]
        if reading != ALL_ROWS and drop_totals(columns, "record" if suffix in JSON_SUFFIXES else "line"):
            # Without the samples that were taken while the totals were there.
            columns = [replace(column) for column in columns]
        if reading == AS_TEXT:
            return Part(
                notes.path, table, [Field(each.name, "VARCHAR", each.written, each.written) for each in columns]
            )
        readings = zip(columns, read_columns(columns, keeps_spaces=suffix in JSON_SUFFIXES), strict=True)
        return Part(notes.path, table, [Field(each.name, read.type, read.sql, each.written) for each, read in readings])

    def _stage(self, table: str, names: Collection[str], rows: Iterator[Row], path: str) -> None:
        """Copy the rows to the columns c0, c1 and so on. Rows read before the last name was known are padded."""
        copy, longest, first_width = self.scratch / "copy", 0, None
        with copy.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n")
            for row in rows:
                if self.stop.is_set():
                    raise ToolError("The query was cancelled.")
                first_width = len(row.cells) if first_width is None else first_width
                try:
                    longest = max(longest, writer.writerow((row.line, *row.cells)))
                except UnicodeEncodeError:
                    raise ToolError(f"{path}, record {row.line}: a string holds half of a surrogate pair.") from None
        columns = {"line": "BIGINT"} | {f"c{place}": "VARCHAR" for place in range(len(names))}
        padding = "" if first_width in (None, len(names)) else ", null_padding = true, parallel = false"
        self.database.execute(
            f"CREATE TABLE {table} AS SELECT * FROM read_csv(?, columns = ?, max_line_size = ?, header = false, "
            """auto_detect = false, delim = ',', quote = '"', escape = '"', new_line = '\\n', """
            f"hive_partitioning = false{padding})",
            [glob.escape(str(copy)), columns, max(4 * longest, 2_000_000)],
        )
        copy.unlink()

    def _stage_parquet(self, table: str, real: Path, reading: str) -> list[Field]:
        # DuckDB takes a path for a glob, so it is given a link.
        link = self.scratch / "copy"
        link.symlink_to(real)
        try:
            query = f"CREATE TABLE {table} AS SELECT * FROM read_parquet(?, hive_partitioning = false)"
            self.database.execute(query, [glob.escape(str(link))])
        finally:
            link.unlink()
        staged = self.database.sql(f"SELECT * FROM {table}")
        fields = [
            Field(name, str(kind), quoted(name), f"CAST({quoted(name)} AS VARCHAR)")
            for name, kind in zip(staged.columns, staged.types, strict=True)
        ]
        return [replace(each, type="VARCHAR", sql=each.written) for each in fields] if reading == AS_TEXT else fields
