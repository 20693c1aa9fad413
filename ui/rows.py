"""Finds the rows in a step's result, and writes them as CSV."""

import csv
import io
import json
import re
from typing import Any

Rows = list[dict[str, Any]]


def rows_in(result: Any) -> Rows:
    rows = result.get("rows") if isinstance(result, dict) else result
    return rows if isinstance(rows, list) and all(isinstance(row, dict) and row for row in rows) else []


def flattened(rows: Rows) -> Rows:
    """Every row has every column, and a nested value is JSON."""
    columns = list(dict.fromkeys(name for row in rows for name in row))
    return [{name: _flat(row.get(name)) for name in columns} for row in rows]


def as_csv(rows: Rows) -> bytes:
    flat, text = flattened(rows), io.StringIO()
    csv.writer(text).writerows([_inert(cell) for cell in line] for line in [flat[0], *(row.values() for row in flat)])
    # The BOM tells Excel that this is UTF-8.
    return text.getvalue().encode("utf-8-sig", errors="replace")


def _flat(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else value


def _inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula. A quote before it keeps it text."""
    is_formula = isinstance(cell, str) and re.match(r"[\t\r\n]|\s*[=+@-]", cell)
    return f"'{cell}" if is_formula and not re.fullmatch(r"[+-][0-9]+(\.[0-9]+)?", cell) else cell
