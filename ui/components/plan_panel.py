"""The plan beside the chat: live while it runs, and open to changes while it waits."""

from functools import partial

import streamlit as st

from forethought import Decision, Event, Result, StepResult
from forethought.ui.components.actions import draw_outcome
from forethought.ui.components.arguments import changed_arguments, draw_arguments
from forethought.ui.components.forms import Values, form
from forethought.ui.components.html import show, show_live
from forethought.ui.plans import NOTED, as_dot, changeable, focus_of, needing, notes_of, rounds_of
from forethought.ui.runner import Runner
from forethought.ui.visit import Outcome, current_visit

LIVE_SECONDS = 0.6
GRAPH_STEPS = 300
_PLACE = "plan"


def draw_plan_panel(runner: Runner, result: Result | None, read_at: float) -> None:
    with st.container(horizontal=True, vertical_alignment="center", key="plan-head"):
        show("title", title=f"Plan of turn {result.turn}" if result and result.turn > 1 else "Plan")
        view = st.segmented_control(
            "View", ["Tree", "Graph"], default="Tree", required=True, label_visibility="collapsed", key="plan-view"
        )
    visit = current_visit()
    if result is None or result.status not in ("waiting", "running"):
        visit.outcomes.pop(_PLACE, None)
    with st.container(key="plan"):
        if result is None:
            show("no_plan", status=None, notes=[])
        elif result.status == "running":
            _live_plan(runner, result.thread_id, result.turn, view)
        else:
            _plan(runner, result, view, read_at)
        draw_outcome(_PLACE)
    if result and (step := changeable(result).get(visit.kept.get("changing", ""))):
        close = partial(visit.kept.pop, "changing", None)
        st.dialog("Change a step", width="medium", on_dismiss=close)(_step_form)(runner, result, step, read_at)


@st.fragment(run_every=LIVE_SECONDS)
def _live_plan(runner: Runner, thread: str, turn: int, view: str | None) -> None:
    _plan(runner, runner.call(runner.agent.threads.result(thread, turn)), view, 0)


def _plan(runner: Runner, result: Result, view: str | None, read_at: float) -> None:
    """Only a plan that was read at a known time can be changed."""
    steps, events = result.plan.steps, _plan_events(runner, result)
    if not steps:
        show("no_plan", status=result.status, strategy=result.plan.strategy, notes=notes_of(events))
    elif view == "Tree":
        skips = {name: needing(steps, name) for name in (changeable(result) if read_at else {})}
        tree = {
            "rounds": rounds_of(result, events),
            "notes": notes_of(events),
            "skips": skips,
            "focus": focus_of(result),
        }
        visit, chosen = current_visit(), partial(_revise, runner, result, read_at)

        def choose(choice: str) -> None:
            verb, _, step = choice.partition(" ")
            if verb == "change":
                visit.kept["changing"] = step
            else:
                visit.perform(_PLACE, (result.run_id, choice), partial(chosen, verb, step))

        show_live("plan", "plan-tree", choose, result=result, **tree)
    elif len(steps) > GRAPH_STEPS:
        st.caption(f"The graph is drawn for up to {GRAPH_STEPS} steps. The tree shows all {len(steps)}.")
    else:
        show("plan_summary", result=result)
        st.graphviz_chart(as_dot(steps))


def _revise(runner: Runner, result: Result, read_at: float, verb: str, step: str) -> Outcome:
    runner.resume(
        result.thread_id, Decision(action="remove" if verb == "remove" else "edit", steps=[step]), as_of=read_at
    )
    if verb != "remove":
        return Outcome(f"{step} is back in the plan.", "info")
    skipped = ", ".join(needing(result.plan.steps, step))
    return Outcome(
        f"{step} is removed. " + (f"That skips {skipped}." if skipped else "No other step needs it."), "info"
    )


def _step_form(runner: Runner, result: Result, step: StepResult, read_at: float) -> None:
    visit = current_visit()

    def save(values: Values) -> None:
        if args := changed_arguments(step.args, values):
            runner.resume(result.thread_id, Decision(action="edit", steps=[step.id], args=args), as_of=read_at)
            visit.outcomes[_PLACE] = Outcome(f"{step.id} is changed. Nothing runs until you approve the plan.", "info")
        visit.kept.pop("changing", None)
        st.rerun()

    show("title", title=" · ".join(dict.fromkeys([step.id, step.tool])))
    with form(f"step-{result.run_id}-{step.id}", enter_submits=False) as fields:
        draw_arguments(fields, step.args)
        if step.depends_on:
            st.caption("A reference such as `${step.field}` is filled in when the step runs.")
        fields.submit("Save the step", save, type="primary")


def _plan_events(runner: Runner, result: Result) -> list[Event]:
    """Each poll reads only the events that are new, since prompts make the journal large."""
    run_id, after, plans = st.session_state.get("plan_events", ("", 0, []))
    if run_id != result.run_id:
        after, plans = 0, []
    events = runner.call(runner.agent.threads.events(result.thread_id, result.turn, after))
    found: list[Event] = [*plans, *(event for event in events if event.type in ("plan", *NOTED))]
    st.session_state["plan_events"] = (result.run_id, events[-1].number if events else after, found)
    return found
