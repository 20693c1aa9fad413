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


def exact_columns(rows: Rows) -> dict[str, list[Any]]:
    """Of flattened rows. A column is text if its types differ, or if a browser would change one of its numbers."""

    def column(values: list[Any]) -> list[Any]:
        given = [value for value in values if value is not None]
        if all(type(value) is bool for value in given) or all(map(_survives, given)):
            return values
        return [value if value is None or isinstance(value, str) else json.dumps(value) for value in values]

    return {name: column([row[name] for row in rows]) for name in rows[0]}


def _survives(value: Any) -> bool:
    return type(value) in (int, float) and (value == 0 or 1e-6 <= abs(value) <= 2**53)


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
