"""Copies the named files into a DuckDB database, which then needs no access to any file."""

import csv
import glob
import shutil
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from forethought.errors import ToolError
from forethought.tools.builtin.access import file_errors, is_secret, readable_file
from forethought.tools.builtin.finding import find_files
from forethought.tools.builtin.table_rows import Row, csv_rows, find_delimiter, header_and_records, sheet_rows
from forethought.tools.builtin.table_types import quoted, typed_select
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
    # What was skipped or assumed while reading.
    notes: list[str] = field(default_factory=list)

    def load(self, name: str, source: str) -> None:
        """Make one table of a file, of a sheet (`book.xlsx#Sheet`), or of all the files that match a glob."""
        import duckdb

        pattern, _, sheet = source.rpartition("#")
        if not pattern.lower().endswith(SHEET_SUFFIXES):
            pattern, sheet = source, ""
        with file_errors(pattern):
            files = self._files(pattern)
        texts: list[str] = []
        selects: list[str] = []
        semicolons = False
        for number, (path, real) in enumerate(files.items()):
            part, suffix = f"staging.part{number}", Path(path).suffix.lower()
            self.database.execute("CREATE SCHEMA IF NOT EXISTS staging")
            try:
                with file_errors(path):
                    if suffix in SHEET_SUFFIXES:
                        self._stage_rows(part, path, sheet_rows(real, path, sheet or None, self.notes))
                    elif suffix in (*JSON_SUFFIXES, ".parquet"):
                        self._stage_typed(part, real, suffix)
                    else:
                        delimiter = find_delimiter(real)
                        semicolons = semicolons or delimiter == ";"
                        self._stage_rows(part, path, csv_rows(real, path, delimiter))
            except duckdb.Error as error:
                cause = str(error).splitlines()[0].replace(str(self.scratch / "copy"), path)
                raise ToolError(f"{path} cannot be read as a table: {cause}") from None
            (selects if suffix in (*JSON_SUFFIXES, ".parquet") else texts).append(f"SELECT * FROM {part}")
        if texts:
            # Types are chosen once, over all files, so that they agree.
            self.database.execute(f"CREATE TABLE staging.texts AS {' UNION ALL BY NAME '.join(texts)}")
            selects.append(typed_select(self.database, "staging.texts", semicolons, source, self.notes))
        self.database.execute(f"CREATE TABLE {quoted(name)} AS {' UNION ALL BY NAME '.join(selects)}")
        self.database.execute("DROP SCHEMA staging CASCADE")

    def _files(self, pattern: str) -> dict[str, Path]:
        workspace = self.workspace
        real = workspace.resolve(pattern)
        if real.is_file() or not (real.is_dir() or any(character in pattern for character in "*?[{")):
            files = {pattern: readable_file(workspace, pattern, self.approved)}
            if not pattern.lower().endswith((*TABLE_SUFFIXES, ".txt")):
                raise ToolError(f"{pattern} is not a table. Name a file that ends in {', '.join(TABLE_SUFFIXES)}.")
        else:
            # Data is often kept out of git. Excel leaves ~$ lock files beside an open workbook.
            found = find_files(workspace, pattern, use_gitignore=False)
            tables = (path for path in found if path.lower().endswith(TABLE_SUFFIXES) and "/~$" not in f"/{path}")
            files = {path: workspace.resolve(path) for path in tables}
            files = {path: real for path, real in files.items() if not is_secret(workspace, path, real)}
        if not files:
            raise ToolError(f"No table matches {pattern}. list_files shows what there is.")
        if len(files) > MAX_TABLE_FILES or sum(file.stat().st_size for file in files.values()) > MAX_TABLE_BYTES:
            raise ToolError(f"{pattern} is over {MAX_TABLE_FILES:,} files or {MAX_TABLE_BYTES:,} bytes. Name less.")
        return files

    def _stage_rows(self, part: str, path: str, rows: Iterator[Row]) -> None:
        names, records = header_and_records(rows, path, self.notes)
        copy = self.scratch / "copy"
        with copy.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n")
            writer.writerow(range(len(names)))
            for record in records:
                if self.stop.is_set():
                    raise ToolError("The query was cancelled.")
                writer.writerow(record)
        self.database.execute(
            f"CREATE TABLE {part} AS SELECT * FROM read_csv(?, columns = ?, header = true, auto_detect = false, "
            """delim = ',', quote = '"', escape = '"', new_line = '\\n', hive_partitioning = false)""",
            [glob.escape(str(copy)), dict.fromkeys(names, "VARCHAR")],
        )

    def _stage_typed(self, part: str, real: Path, suffix: str) -> None:
        # DuckDB takes a path for a glob and refuses a BOM, so it is given a link or a copy.
        copy = self.scratch / "copy"
        copy.unlink(missing_ok=True)
        if suffix == ".parquet":
            copy.symlink_to(real)
            reader = "read_parquet(?, hive_partitioning = false)"
        else:
            with real.open(encoding="utf-8-sig") as original, copy.open("w", encoding="utf-8") as file:
                shutil.copyfileobj(original, file)
            reader = "read_json(?, sample_size = -1, hive_partitioning = false)"
        try:
            self.database.execute(f"CREATE TABLE {part} AS SELECT * FROM {reader}", [glob.escape(str(copy))])
        finally:
            copy.unlink()
