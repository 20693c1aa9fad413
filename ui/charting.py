"""Chooses a chart for a step's rows. Each row is one mark, and a time is drawn as it was written."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from forethought.ui.rows import Rows

MOST_BARS = 40
MOST_LINES = 10
_TIME = re.compile(r"\d{4}-\d\d(-\d\d([ T][\d:.+Z-]+)?)?")


@dataclass(frozen=True)
class Chart:
    # Vega reads dots and brackets in a field's name, so the columns get plain ones.
    points: list[dict[str, Any]]
    mark: dict[str, Any]
    encoding: dict[str, Any]
    height: int = 240
    note: str = ""


def measures_of(rows: Rows) -> list[str]:
    """The columns that can be drawn against the first."""
    return [column for column in list(rows[0])[1:] if _is_numeric(rows, column)] if len(rows) > 1 else []


def chart_of(rows: Rows, measure: str) -> Chart:
    first, *others = (column for column in rows[0] if column != measure)
    others.sort(key=lambda column: _is_numeric(rows, column))
    value = {"field": "value", "type": "quantitative", "title": _title(measure)}
    # The fewest columns that tell the rows apart.
    naming = next((n for n in range(len(others)) if _are_distinct(rows, [first, *others[:n]])), len(others))
    columns = [first, *others[:naming]]
    points = [{"label": _label(row, columns), "value": _real(row[measure])} for row in rows]
    tips: list[dict[str, Any]] = [{"field": "label", "type": "nominal", "title": _title(", ".join(columns))}, value]
    if times := _times([row[first] for row in rows]):
        return _over_time(rows, columns, points, *times, {"y": value, "tooltip": tips})
    if _is_numeric(rows, first) and len(rows) > MOST_BARS:
        along = {"field": "at", "type": "quantitative", "title": _title(first), "scale": {"zero": False}}
        points = [point | {"at": _real(row[first])} for point, row in zip(points, rows, strict=True)]
        return Chart(points, {"type": "circle"}, {"x": along, "y": value, "tooltip": tips})
    uses = Counter(point["label"] for point in points)
    if max(uses.values()) > 1:
        points = [point | {"label": f"{number}. {point['label']}"} for number, point in enumerate(points, 1)]
    bars, names = points[:MOST_BARS], tips[0] | {"sort": None, "axis": {"labelLimit": 240}}
    encoding = {"y": names, "x": value | {"stack": None}, "tooltip": tips}
    return Chart(
        bars, {"type": "bar"}, encoding, 80 + 26 * len(bars), f"The first {MOST_BARS} rows." * (bars != points)
    )


def _over_time(
    rows: Rows, columns: list[str], points: Rows, times: list[datetime], zone: str, encoding: dict[str, Any]
) -> Chart:
    """On a scale in UTC, which shows the same hours in every browser."""
    along: dict[str, Any] = {
        "field": "at",
        "type": "temporal",
        "scale": {"type": "utc"},
        "title": _title(columns[0]) + zone,
    }
    points = [
        point | {"at": round(time.timestamp() * 1000), "line": _label(row, columns[1:])}
        for point, row, time in zip(points, rows, times, strict=True)
    ]
    if (length := max(len(row[columns[0]]) for row in rows)) <= len("2025-01-31"):
        days = sorted({point["at"] for point in points})
        ticks = {"values": days} if len(days) <= MOST_BARS else {}
        along["axis"] = {"format": "%Y-%m" if length == len("2025-01") else "%Y-%m-%d", "labelOverlap": True, **ticks}
    lines, spots = {point["line"] for point in points}, {(point["at"], point["line"]) for point in points}
    # Rows that share another measure's value are no series.
    if len(lines) > MOST_LINES or len(spots) < len(points) or any(_is_numeric(rows, one) for one in columns[1:]):
        return Chart(points, {"type": "circle"}, encoding | {"x": along})
    colour = (
        {"color": {"field": "line", "type": "nominal", "title": _title(", ".join(columns[1:]))}} if columns[1:] else {}
    )
    return Chart(points, {"type": "line", "point": len(points) < 60}, encoding | {"x": along} | colour)


def _times(cells: list[Any]) -> tuple[list[datetime], str] | None:
    """Each as the time in UTC that reads like it, and what the axis must say of their zone."""
    if not all(isinstance(cell, str) and _TIME.fullmatch(cell) for cell in cells):
        return None
    # Seasons, such as 2010-11 and 2011-12.
    if all(cell[5:] == f"{(int(cell[:4]) + 1) % 100:02}" for cell in cells):
        return None
    try:
        times = [datetime.fromisoformat(f"{cell}-01" if len(cell) == 7 else cell) for cell in cells]
    except ValueError:
        return None
    zones = {time.tzname() for time in times}
    if len(zones) == 1:
        return [time.replace(tzinfo=UTC) for time in times], f" ({zone})" if (zone := zones.pop()) else ""
    return None if None in zones else (times, " (UTC)")


def _is_numeric(rows: Rows, column: str) -> bool:
    types = {type(row[column]) for row in rows} - {type(None)}
    return bool(types) and types <= {int, float}


def _real(number: float | None) -> float | None:
    return None if number is None else float(number)


def _label(row: dict[str, Any], columns: list[str]) -> str:
    return " · ".join("(empty)" if row[column] in (None, "") else str(row[column]) for column in columns)


def _are_distinct(rows: Rows, columns: list[str]) -> bool:
    return len({_label(row, columns) for row in rows}) == len(rows)


def _title(column: str) -> str:
    """Vega copies a title into an expression for the tooltip."""
    return re.sub(r"[^\w ().,%/-]", " ", column)[:60]
