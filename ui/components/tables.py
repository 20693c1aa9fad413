"""The rows that a turn's steps gave: as a table and a chart, with their SQL and a download."""

from typing import Any

import streamlit as st

from forethought import Result
from forethought.text.display import printable
from forethought.ui.charting import chart_of, measures_of
from forethought.ui.components.actions import offer
from forethought.ui.components.charts import draw_chart
from forethought.ui.rows import Rows, as_csv, exact_columns, flattened, rows_in

SHOWN_ROWS = 5000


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
    measures, sql = measures_of(shown), step.args.get("sql")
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
        draw_rows(shown, height="auto" if len(shown) < 8 else 280)
    if step.tool == "query_table" and sql is None:
        st.caption("The step had no query, so these are only the file's first rows.")
    if len(rows) > SHOWN_ROWS:
        st.caption(f"The first {SHOWN_ROWS:,} of {len(rows):,} rows. The CSV file has them all.")


def draw_rows(rows: Rows, **look: Any) -> None:
    """Each column has one type, and no number is rounded."""
    import pyarrow

    table = pyarrow.table(exact_columns(rows))
    plain = st.column_config.NumberColumn(format="plain")
    numbers = {one.name: plain for one in table.schema if pyarrow.types.is_floating(one.type)}
    st.dataframe(table, hide_index=True, placeholder="", column_config=numbers, **look)


def _chart(rows: Rows, measure: str) -> None:
    chart = chart_of(rows, measure)
    draw_chart(chart.points, chart.mark, chart.height, **chart.encoding)
    if chart.note:
        st.caption(chart.note)
