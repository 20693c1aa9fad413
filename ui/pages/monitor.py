"""What is running now, and how runs have gone."""

import time
from datetime import UTC, datetime
from statistics import median
from typing import Any

import streamlit as st

from forethought import ThreadInfo
from forethought.ui.components.charts import ACCENT, draw_chart
from forethought.ui.components.composer import stop
from forethought.ui.components.html import callout, show, when
from forethought.ui.components.items import rows
from forethought.ui.components.turns import UNFINISHED
from forethought.ui.markup import ago, duration
from forethought.ui.runner import Runner
from forethought.ui.site import Page, Site

# A period's seconds, the Vega time unit of its bars and that in words, and how its axis is written.
_PERIODS = {
    "Hour": (3600, {"unit": "yearmonthdatehoursminutes", "step": 2}, "2 minutes", "%H:%M"),
    "Day": (86400, {"unit": "yearmonthdatehours"}, "hour", "%H:%M"),
    "Week": (7 * 86400, {"unit": "yearmonthdatehours", "step": 6}, "6 hours", "%a %H:%M"),
    "Month": (30 * 86400, {"unit": "yearmonthdate"}, "day", "%b %d"),
}
_OUTCOMES = {"done": "#2fa56f", "failed": "#e0565b", "refused": "#dd9a2b", "cancelled": "#8d93a3"}


def draw(site: Site) -> None:
    st.title("Monitor", anchor=False)
    st.subheader("Active and waiting", anchor=False)
    _active(site)
    _anomalies(site)
    with st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="bottom"):
        st.subheader("Over time", anchor=False, width="content")
        period = st.segmented_control(
            "Period",
            _PERIODS,
            default="Day",
            required=True,
            label_visibility="collapsed",
            key="period",
            bind="query-params",
        )
    _history(site.runner, period or "Day")


@st.fragment(run_every=2)
def _active(site: Site) -> None:
    call, agent = site.runner.call, site.runner.agent
    threads = {one.thread_id: one for one in call(agent.threads.find())}
    active = [thread for thread in reversed(threads.values()) if thread.status in UNFINISHED]
    for one, row in rows(
        site, "active", active, lambda one: f"{one.thread_id}-{one.turns}", "Nothing is running or waiting."
    ):
        now = threads.get(one.thread_id)
        ending = f"{one.title}: {now.status if now.turns == one.turns else 'ended'}" if now else f"{one.title}: deleted"

        def cancel(thread: ThreadInfo = one) -> None:
            stop(site, thread.thread_id, thread.turns)
            # The figures below change too.
            st.rerun()

        note = f"turn {one.turns} · thread {one.thread_id} · {when(one.updated_at)}"
        with row.showing(one.title, "", {one.status: "info" if one.status == "running" else "warn"}, note, ending):
            row.link("Open", "chat", thread=one.thread_id)
            row.act("Cancel", cancel)


@st.fragment(run_every=30)
def _anomalies(site: Site) -> None:
    st.subheader("Anomalies", anchor=False)
    found = site.runner.call(site.runner.agent.learning.anomalies(time.time() - _PERIODS["Week"][0]))
    for event, row in rows(site, "anomaly", found, lambda one: one.id, "None in the last week."):
        with row.showing(event.data["message"], badges={event.data["kind"]: "warn"}, note=ago(event.at)):
            row.link("Trace", "trace", thread=event.thread_id, turn=str(event.data["turn"]))


@st.fragment(run_every=10)
def _history(runner: Runner, period: str) -> None:
    seconds, unit, span, written = _PERIODS[period]
    now = time.time()
    figures = runner.call(runner.agent.statistics(now - seconds))
    runs = [run for run in figures.runs if run.status in _OUTCOMES]
    if not runs:
        callout("No run has ended in this period.", "info")
        return
    paid = [run for run in figures.runs if run.usage.model_calls]
    costs = [run.usage.cost for run in paid if run.usage.cost is not None]
    tiles = {
        "Runs": f"{len(runs):,}",
        "Success": f"{sum(run.status == 'done' for run in runs) / len(runs):.0%}",
        "Median time": duration(median(run.usage.seconds for run in runs)),
        "Tokens": f"{sum(run.usage.input_tokens + run.usage.output_tokens for run in figures.runs):,}",
        "Cost"
        if len(costs) in (0, len(paid))
        else f"Cost of {len(costs):,} of {len(paid):,} runs": f"${sum(costs):,.2f}" if costs else "Unknown",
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
        _bars(f"Runs by outcome, summed for each {span}", outcomes, binned, _OUTCOMES)
    with first[1], st.container(border=True):
        st.markdown("**Seconds a run, without waiting**")
        draw_chart(
            times, {"type": "circle", "size": 50}, x=when, y={"field": "value", "type": "quantitative", "title": None}
        )
    with second[0]:
        _bars(f"Tokens, summed for each {span}", tokens, binned, {"input": ACCENT, "output": "#3bb3c3"})
    with second[1]:
        _bars(f"Tool errors, summed for each {span}", errors, binned, None)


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
