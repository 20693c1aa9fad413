"""What is running now, and how runs have gone."""

import time
from datetime import UTC, datetime
from statistics import median
from typing import Any

import streamlit as st

from forethought.ui.components.charts import ACCENT, draw_chart
from forethought.ui.components.html import callout, errors_shown, show
from forethought.ui.components.items import item, some
from forethought.ui.components.turns import UNFINISHED
from forethought.ui.markup import ago, duration
from forethought.ui.runner import Runner
from forethought.ui.site import Page, Site

ACTIVE_SHOWN = 50
# A period's seconds, the Vega time unit of its bars, and how its axis is written.
_PERIODS = {
    "Hour": (3600, {"unit": "yearmonthdatehoursminutes", "step": 2}, "%H:%M"),
    "Day": (86400, {"unit": "yearmonthdatehours"}, "%H:%M"),
    "Week": (7 * 86400, {"unit": "yearmonthdatehours", "step": 6}, "%a %H:%M"),
    "Month": (30 * 86400, {"unit": "yearmonthdate"}, "%b %d"),
}
_OUTCOMES = {"done": "#2fa56f", "failed": "#e0565b", "refused": "#dd9a2b", "cancelled": "#8d93a3"}


def draw(site: Site) -> None:
    st.title("Monitor", anchor=False)
    st.subheader("Active and waiting", anchor=False)
    _active(site)
    _anomalies(site)
    with st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="bottom"):
        st.subheader("Over time", anchor=False, width="content")
        period = st.segmented_control("Period", _PERIODS, default="Day", required=True, label_visibility="collapsed")
    _history(site.runner, period or "Day")


@st.fragment(run_every=2)
def _active(site: Site) -> None:
    call, agent = site.runner.call, site.runner.agent
    active = [thread for thread in call(agent.threads.find()) if thread.status in UNFINISHED]
    if not active:
        st.caption("Nothing is running or waiting.")
    for thread in active[:ACTIVE_SHOWN]:
        key = f"{thread.thread_id}-{thread.turns}"
        with st.container(border=True, horizontal=True, vertical_alignment="center", key=f"active-{key}"):
            show("active", thread=thread)
            if st.button("Open", key=f"open-{key}"):
                site.go("chat", thread=thread.thread_id)
            if st.button("Cancel", key=f"cancel-{key}"):
                with errors_shown():
                    call(agent.cancel(thread.thread_id))
                    st.rerun()
    if len(active) > ACTIVE_SHOWN:
        st.caption(f"And {len(active) - ACTIVE_SHOWN} more.")


@st.fragment(run_every=30)
def _anomalies(site: Site) -> None:
    st.subheader("Anomalies", anchor=False)
    found = site.runner.call(site.runner.agent.learning.anomalies(time.time() - _PERIODS["Week"][0]))
    for event in some(found, "anomalies", "None in the last week."):
        with item(event.id, event.data["message"], badges={event.data["kind"]: "warn"}, note=ago(event.at)):
            if st.button("Trace", key=f"trace-{event.id}", type="tertiary"):
                site.go("trace", thread=event.thread_id, turn=str(event.data["turn"]))


@st.fragment(run_every=30)
def _history(runner: Runner, period: str) -> None:
    seconds, unit, written = _PERIODS[period]
    now = time.time()
    figures = runner.call(runner.agent.statistics(now - seconds))
    runs = [run for run in figures.runs if run.status in _OUTCOMES]
    if not runs:
        callout("No run has ended in this period.", "info")
        return
    costs = [run.usage.cost for run in figures.runs if run.usage.cost is not None]
    tiles = {
        "Runs": f"{len(runs):,}",
        "Success": f"{sum(run.status == 'done' for run in runs) / len(runs):.0%}",
        "Median time": duration(median(run.usage.seconds for run in runs)),
        "Tokens": f"{sum(run.usage.input_tokens + run.usage.output_tokens for run in figures.runs):,}",
        "Cost": f"${sum(costs):,.2f}" if costs else "Unknown",
        "Tool errors": f"{sum(t.errors for t in figures.tools):,} of {sum(t.calls for t in figures.tools):,}",
    }
    show("tiles", tiles=tiles)
    domain = [_moment(now - seconds), _moment(now + seconds / 24)]
    axis = {"format": written, "tickCount": 6}
    when = {"field": "at", "type": "temporal", "title": None, "axis": axis, "scale": {"domain": domain}}
    binned = when | {"timeUnit": unit}
    outcomes = [{"at": _moment(run.started_at), "kind": run.status, "value": 1} for run in runs]
    times = [{"at": _moment(run.started_at), "value": run.usage.seconds} for run in runs]
    tokens = [
        {"at": _moment(run.started_at), "kind": kind, "value": value}
        for run in figures.runs
        for kind, value in (("input", run.usage.input_tokens), ("output", run.usage.output_tokens))
    ]
    errors = [{"at": _moment(t.started_at), "kind": t.tool, "value": t.errors} for t in figures.tools if t.errors]
    first, second = st.columns(2), st.columns(2)
    with first[0]:
        _bars("Runs by outcome", outcomes, binned, _OUTCOMES)
    with first[1], st.container(border=True):
        st.markdown("**Seconds a run, without waiting**")
        draw_chart(
            times, {"type": "circle", "size": 50}, x=when, y={"field": "value", "type": "quantitative", "title": None}
        )
    with second[0]:
        _bars("Tokens", tokens, binned, {"input": ACCENT, "output": "#3bb3c3"})
    with second[1]:
        _bars("Tool errors", errors, binned, None)


def _moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


def _bars(title: str, points: list[dict[str, Any]], when: dict[str, Any], colours: dict[str, str] | None) -> None:
    with st.container(border=True, height="stretch"):
        st.markdown(f"**{title}**")
        if not points:
            st.caption("None in this period.")
            return
        scale = {"domain": list(colours), "range": list(colours.values())} if colours else {"scheme": "set2"}
        total = {"field": "value", "aggregate": "sum", "title": None, "axis": {"tickMinStep": 1, "format": "~s"}}
        kind = {"field": "kind", "type": "nominal", "scale": scale, "legend": {"title": None, "orient": "bottom"}}
        draw_chart(points, {"type": "bar", "clip": True}, x=when, y=total, color=kind)


PAGE = Page("Monitor", "monitoring", draw, order=20, for_members=True)
