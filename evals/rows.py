"""The rows of a JSONL or CSV file, each with its place for error messages."""

import csv
import io
import json
import re
from pathlib import Path
from typing import Any

from forethought.config.documents import read_text
from forethought.errors import InputError

MAX_BYTES = 20_000_000

Rows = list[tuple[str, dict[str, Any]]]


def json_rows(path: Path) -> Rows:
    rows = []
    for number, line in enumerate(read_text(path, MAX_BYTES).split("\n"), 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
        except (ValueError, RecursionError):
            row = None
        if not isinstance(row, dict):
            raise InputError(f"{path}, line {number}: this is not a JSON object. Write one object a line.")
        rows.append((f"{path}, line {number}", row))
    return rows


def csv_rows(path: Path, column: str) -> Rows:
    """The header is the first line that names `column`, since a title may stand above it."""
    lines = io.StringIO(read_text(path, MAX_BYTES), newline="").readlines()
    names_column = re.compile(rf'(^|[,;\t|])[\s"]*{column}[\s"]*($|[,;\t|])', re.IGNORECASE).search
    start = next((index for index, line in enumerate(lines) if names_column(line)), None)
    if start is None:
        raise InputError(f"{path}: no line names the column {column}. Start the file with a header.")
    delimiter = max(",;\t|", key=lines[start].count)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    rows = []
    try:
        header = [name.strip().lower() for name in next(reader)]
        if twice := [name for name in header if name and header.count(name) > 1]:
            raise InputError(f'{path}: the column "{twice[0]}" is there twice. Keep one.')
        for cells in reader:
            place = f"{path}, line {start + reader.line_num}"
            if any(cells[len(header) :]):
                raise InputError(f'{place}: it has more cells than the header. Quote text that holds "{delimiter}".')
            if row := {name: cell.strip() for name, cell in zip(header, cells, strict=False) if cell.strip()}:
                rows.append((place, row))
    except csv.Error as error:
        raise InputError(f"{path}, line {start + reader.line_num}: {error}. Check its quotes.") from None
    return rows
