"""The rows of a JSONL or CSV file, each with its place for error messages."""

import csv
import io
import json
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


def csv_rows(path: Path) -> Rows:
    text = read_text(path, MAX_BYTES).lstrip("\r\n")
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True)
    rows = []
    try:
        header = [name.strip().lower() for name in next(reader, [])]
        for cells in reader:
            place = f"{path}, line {reader.line_num}"
            if any(cells[len(header) :]):
                raise InputError(f'{place}: it has more cells than the header. Quote text that holds "{delimiter}".')
            if row := {name: cell.strip() for name, cell in zip(header, cells, strict=False) if cell.strip()}:
                rows.append((place, row))
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}. Check its quotes.") from None
    return rows
