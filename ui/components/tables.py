"""The rows that a turn's steps gave: as a table and a chart, with their SQL and a download."""

import re
from typing import Any

import streamlit as st

from forethought import Result
from forethought.display import printable
from forethought.ui.components.charts import draw_chart
from forethought.ui.components.downloads import offer
from forethought.ui.rows import Rows, as_csv, flattened, rows_in

SHOWN_ROWS = 5000
MOST_BARS = 40


@st.fragment
def draw_tables(result: Result) -> None:
    steps = {step.id: step for step in result.plan.steps if step.status == "done" and rows_in(step.result)}
    if not steps:
        return
    names, key = list(steps), result.run_id
    bar = st.container(horizontal=True, vertical_alignment="center", gap="small")
    if len(names) > 1:
        last = len(names) - 1
        names = [bar.selectbox("Step", names, last, key=f"rows-{key}", label_visibility="collapsed", width=130)]
    step = steps[names[0]]
    rows = rows_in(step.result)
    shown = flattened(rows[:SHOWN_ROWS])
    measures, sql = _measures(shown), step.args.get("sql")
    views = ["Table", *(["Chart"] if measures else []), *(["SQL"] if isinstance(sql, str) else [])]
    with bar:
        view = st.segmented_control(
            "View", views, default="Table", required=True, label_visibility="collapsed", key=f"view-{key}-{step.id}"
        )
        offer("CSV", as_csv(rows), f"{step.id}.csv", f"csv-{key}", "tertiary")
    if view == "Chart":
        measure = st.selectbox("Value", measures, key=f"value-{key}-{step.id}") if len(measures) > 1 else measures[0]
        _chart(shown, measure)
    elif view == "SQL":
        st.code(printable(str(sql)), "sql", wrap_lines=True)
    else:
        st.dataframe(shown, hide_index=True, height="auto" if len(shown) < 8 else 280, placeholder="")
    if len(rows) > SHOWN_ROWS:
        st.caption(f"The first {SHOWN_ROWS:,} of {len(rows):,} rows. The CSV file has them all.")


def _is_numeric(rows: Rows, column: str) -> bool:
    types = {type(row[column]) for row in rows} - {type(None)}
    return bool(types) and types <= {int, float}


def _measures(rows: Rows) -> list[str]:
    """The columns that can be drawn against the first."""
    return [column for column in list(rows[0])[1:] if _is_numeric(rows, column)] if len(rows) > 1 else []


def _chart(rows: Rows, measure: str) -> None:
    # Vega reads dots and brackets in a field's name, so the columns get plain ones.
    label = next(iter(rows[0]))
    points = [{"label": row[label], "value": row[measure]} for row in rows]
    along: dict[str, Any] = {"field": "label", "title": _title(label)}
    value = {"field": "value", "type": "quantitative", "title": _title(measure)}
    if all(re.fullmatch(r"\d{4}-\d\d(-\d\d([ T][\d:.+Z-]+)?)?", str(point["label"])) for point in points):
        when = along | {"type": "temporal", "scale": {"type": "utc"}}
        draw_chart(points, {"type": "line", "point": len(points) < 60}, x=when, y=value)
    elif _is_numeric(rows, label) and len(points) > MOST_BARS:
        draw_chart(points, {"type": "circle"}, x=along | {"type": "quantitative", "scale": {"zero": False}}, y=value)
    else:
        bars = [point | {"label": str(point["label"])} for point in points[:MOST_BARS]]
        height = 80 + 26 * len({bar["label"] for bar in bars})
        draw_chart(bars, {"type": "bar"}, height, y=along | {"type": "nominal", "sort": None}, x=value)
        if len(points) > MOST_BARS:
            st.caption(f"The first {MOST_BARS} rows.")


def _title(column: str) -> str:
    """Vega copies a title into an expression for the tooltip."""
    return re.sub(r"[^\w ().,%/-]", " ", column)[:60]
