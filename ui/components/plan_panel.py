"""The plan beside the chat, live."""

import streamlit as st

from forethought import Event, Result
from forethought.ui.components.html import show, show_live
from forethought.ui.plans import NOTED, as_dot, notes_of, rounds_of
from forethought.ui.runner import Runner

LIVE_SECONDS = 0.6
GRAPH_STEPS = 300


def draw_plan_panel(runner: Runner, result: Result | None) -> None:
    with st.container(horizontal=True, vertical_alignment="center", key="plan-head"):
        show("title", title=f"Plan of turn {result.turn}" if result and result.turn > 1 else "Plan")
        view = st.segmented_control(
            "View", ["Tree", "Graph"], default="Tree", required=True, label_visibility="collapsed", key="plan-view"
        )
    with st.container(key="plan"):
        if result is None:
            show("no_plan", status=None, notes=[])
        elif result.status == "running":
            _live_plan(runner, result.thread_id, result.turn, view)
        else:
            _plan(runner, result, view)


@st.fragment(run_every=LIVE_SECONDS)
def _live_plan(runner: Runner, thread: str, turn: int, view: str | None) -> None:
    _plan(runner, runner.call(runner.agent.threads.result(thread, turn)), view)


def _plan(runner: Runner, result: Result, view: str | None) -> None:
    steps, events = result.plan.steps, _plan_events(runner, result)
    if not steps:
        show("no_plan", status=result.status, strategy=result.plan.strategy, notes=notes_of(events))
    elif view == "Tree":
        show_live("plan", "plan-tree", result=result, rounds=rounds_of(result, events), notes=notes_of(events))
    elif len(steps) > GRAPH_STEPS:
        st.caption(f"The graph is drawn for up to {GRAPH_STEPS} steps. The tree shows all {len(steps)}.")
    else:
        show("plan_summary", result=result)
        st.graphviz_chart(as_dot(steps))


def _plan_events(runner: Runner, result: Result) -> list[Event]:
    """Each poll reads only the events that are new, since prompts make the journal large."""
    run_id, after, plans = st.session_state.get("plan_events", ("", 0, []))
    if run_id != result.run_id:
        after, plans = 0, []
    events = runner.call(runner.agent.threads.events(result.thread_id, result.turn, after))
    found: list[Event] = [*plans, *(event for event in events if event.type in ("plan", *NOTED))]
    st.session_state["plan_events"] = (result.run_id, events[-1].number if events else after, found)
    return found
