"""The runs of `forethought eval`: their scores, a comparison, and the cases that failed."""

from typing import Any

import streamlit as st

from forethought import InputError
from forethought.evals import (
    Calibration,
    EvalRun,
    compare,
    comparison_rows,
    list_runs,
    summarise,
    summary_rows,
    transcript_lines,
)
from forethought.text.display import one_line, printable
from forethought.ui.components.charts import ACCENT, draw_chart, draw_reliability
from forethought.ui.components.choices import choice_in_address
from forethought.ui.components.html import callout, show
from forethought.ui.markup import excerpt
from forethought.ui.site import Page, Site
from forethought.ui.visit import current_visit

_COLOURS = [ACCENT, "#3bb3c3"]


def draw(site: Site) -> None:
    st.title("Evals", anchor=False)
    found = list_runs(site.runner.agent.settings.home, (left_out := list[str]()).append)
    with st.container():
        for message in left_out:
            callout(message, "warn")
    if not (runs := {run.name: run for run in found if run.results}):
        callout("No eval has run yet. Start one in a terminal, with: forethought eval scenarios", "info")
        return
    left, right = st.columns(2)
    with left:
        labels = {name: one.label for name, one in runs.items()}
        newest = current_visit().kept.setdefault("newest", next(iter(runs)))
        if (name := choice_in_address("Run", "run", labels, newest, clears=["with", "case", "other_case"])) is None:
            raise InputError("There is no such run. Choose another.")
    run = runs[name]
    with right:
        comparable = {name: one.label for name, one in runs.items() if one is not run and _share_a_case(run, one)}
        hint = "Choose a run" if comparable else "No other run has these cases"
        other = choice_in_address("Compare with", "with", comparable, None, clears=["other_case"], placeholder=hint)
    shown = [run]
    if other:
        comparison = compare(run, runs[other])
        shown = [_on_shared_cases(run, runs[other]), _on_shared_cases(runs[other], run)]
        st.caption("Only the cases that both runs tried. Rates have 95% intervals.")
        scores, ratios = st.columns([2, 1])
        _table(scores, summary_rows(comparison.first, comparison.second))
        if len(rows := comparison_rows(comparison)) > 1:
            _table(ratios, rows)
        else:
            ratios.caption("No case was done by both, so their costs cannot be compared.")
    else:
        st.caption("Rates have 95% intervals.")
        _table(st, summary_rows(summarise(run)))
    _plots(shown)
    for one, name in zip(shown, ("case", "other_case"), strict=False):
        _failures(one, name)


def _on_shared_cases(run: EvalRun, other: EvalRun) -> EvalRun:
    tried = {(result.id, result.repeat) for result in other.results}
    return run.model_copy(update={"results": [one for one in run.results if (one.id, one.repeat) in tried]})


def _share_a_case(run: EvalRun, other: EvalRun) -> bool:
    return run.conditions.dataset == other.conditions.dataset and bool(_on_shared_cases(run, other).results)


def _table(place: Any, rows: list[list[str]]) -> None:
    header, *body = rows
    # Two columns may have one title, such as a run that is named "run".
    titles = {str(index): title for index, title in enumerate(header)}
    cells = [dict(zip(titles, row, strict=True)) for row in body]
    place.dataframe(cells, column_config=titles, hide_index=True, height="content")


def _plots(runs: list[EvalRun]) -> None:
    summaries = {run.label: summarise(run) for run in runs}
    rates = [
        {"run": label, "kind": kind, "rate": rate.rate, "cases": rate.of}
        for label, summary in summaries.items()
        for kind, rate in (summary.done_by_kind if len(summary.done_by_kind) > 1 else summary.done_by_group).items()
        if rate
    ]
    costs = [
        {"run": run.label, "case": one.id, "calls": one.model_calls, "tokens": one.tokens}
        | {"outcome": "done" if one.done else "failed"}
        for run in runs
        for one in run.results
    ]
    legend = {"title": None, "orient": "bottom"}
    colour = {"field": "run", "scale": {"domain": list(summaries), "range": _COLOURS}, "legend": legend}
    height = max(260, 90 + 16 * len(rates))
    left, right = st.columns(2)
    with left, st.container(border=True):
        st.markdown("**Share done**")
        share = {"field": "rate", "type": "quantitative", "title": None, "scale": {"domain": [0, 1]}}
        kind = {"field": "kind", "type": "nominal", "title": None}
        x = share | {"axis": {"format": "%", "tickCount": 5}}
        draw_chart(rates, {"type": "bar"}, height, x=x, y=kind, yOffset={"field": "run"}, color=colour)
    with right, st.container(border=True):
        st.markdown("**Cost of each case**")
        marks = {"domain": ["done", "failed"], "range": ["circle", "cross"]}
        draw_chart(
            costs,
            {"type": "point", "size": 70},
            height,
            x={"field": "calls", "type": "quantitative", "title": "model calls", "axis": {"tickMinStep": 1}},
            y={"field": "tokens", "type": "quantitative"},
            color=colour,
            shape={"field": "outcome", "scale": marks, "legend": legend},
            detail={"field": "case"},
        )
    _reliability({label: one.calibration for label, one in summaries.items() if one.calibration}, colour)


def _reliability(calibrations: dict[str, Calibration], colour: dict[str, Any]) -> None:
    if not calibrations:
        return
    with st.columns(2)[0], st.container(border=True):
        st.markdown("**Reliability of confidence**")
        st.caption("On the dashed line, answers are right as often as they claim. A larger dot has more cases.")
        points = [{"run": label, **point.model_dump()} for label, one in calibrations.items() for point in one.bins]
        draw_reliability(points, colour)


def _failures(run: EvalRun, name: str) -> None:
    failed = {f"{one.id} #{one.repeat}": one for one in run.results if not one.done}
    show("heading", text=f"Failed cases of {run.label}")
    if not failed:
        callout("Every case is done.", "good")
        return
    # Nothing is open at first, so that looking at a score does not give a held-out task away.
    labels, hint = {case: case for case in failed}, f"Choose one of {len(failed)}"
    chosen = choice_in_address("Case", name, labels, None, placeholder=hint)
    if chosen:
        callout(one_line(failed[chosen].reason, 1000))
        lines = map(excerpt, transcript_lines(failed[chosen]))
        st.code(printable("\n\n".join(lines)), None, wrap_lines=True)


PAGE = Page("Evals", "fact_check", draw, order=30)
