"""One turn of the conversation: the request, and what has come of it."""

from collections.abc import Iterator

import streamlit as st

from forethought import Feedback, Result, Steering, StepResult
from forethought.text.display import one_line
from forethought.ui.components.actions import draw_outcome
from forethought.ui.components.cards import draw_cards
from forethought.ui.components.files import draw_files, draw_image
from forethought.ui.components.footer import draw_footer
from forethought.ui.components.forms import Values, form
from forethought.ui.components.html import callout, show
from forethought.ui.components.reruns import draw_edit_button, draw_edit_form, is_being_edited
from forethought.ui.components.settings_forms import label_of_limit
from forethought.ui.components.tables import draw_tables
from forethought.ui.runner import Runner
from forethought.ui.site import Site
from forethought.ui.uploads import IMAGE_SUFFIXES, split_attachments

UNFINISHED = ("running", "waiting", "interrupted")
LIVE_SECONDS = 0.4


def draw_turn(
    site: Site, result: Result, feedback: Feedback | None, steering: list[Steering], last: Result, read_at: float
) -> None:
    """Its parts keep their places whatever its status, so that what is typed in one is not drawn away."""
    runner, is_last, may_rerun = site.runner, result.run_id == last.run_id, last.status not in UNFINISHED
    with st.container(gap="xxsmall"):
        _request(site, result, may_rerun)
        if asked := list(_questions(result.plan.steps)):
            show("questions", steps=asked)
        if steering:
            show("steering", messages=steering, has_ended=result.status not in UNFINISHED)
    if is_last:
        draw_cards(runner, result, read_at)
    if result.status == "running":
        _progress(runner, result.thread_id, result.turn)
        return
    if result.status not in UNFINISHED:
        show("answer", result=result)
        draw_tables(result)
    if result.status == "interrupted":
        cause = runner.failures.get(result.thread_id, "The process that ran this stopped before the end.")
        callout(f"{cause} Finished steps are kept.", "warn")
    if is_last and not result.pending and (result.status in UNFINISHED or (result.halt and result.halt.resumable)):
        _resume_form(site, result)
    if result.plan.steps:
        draw_files(runner, result)
    if result.status not in UNFINISHED:
        draw_footer(site, result, feedback, may_rerun)
        draw_outcome(result.run_id)


def _request(site: Site, result: Result, may_rerun: bool) -> None:
    if may_rerun and is_being_edited(result):
        draw_edit_form(site, result)
        return
    text, attached = split_attachments(result.request)
    with st.container(
        horizontal=True, horizontal_alignment="right", wrap=False, gap="xxsmall", key=f"request-{result.run_id}"
    ):
        show("request", text=text, attached=attached)
        if may_rerun:
            draw_edit_button(result)
    if images := [path for path in attached if path.lower().endswith(IMAGE_SUFFIXES)]:
        with st.container(horizontal=True, horizontal_alignment="right"):
            for path in images:
                draw_image(site.runner.agent.settings.workspace / path, 140)


def _questions(steps: list[StepResult]) -> Iterator[StepResult]:
    for step in steps:
        if step.question:
            yield step
        for subtask in step.subtasks:
            yield from _questions(subtask.steps)


@st.fragment(run_every=LIVE_SECONDS)
def _progress(runner: Runner, thread: str, turn: int) -> None:
    result = runner.call(runner.agent.threads.result(thread, turn))
    if result.status != "running":
        st.rerun()
    draft = runner.draft(thread)
    show("progress", draft=draft, doing="Writing the answer" if draft else runner.notice or _doing(result))


def _doing(result: Result) -> str:
    steps = result.plan.steps
    if running := [step.id for step in steps if step.status == "running"]:
        return f"Running {one_line(', '.join(running), 80)}"
    if any(step.status == "pending" for step in steps):
        return "Checking the plan"
    return "Reading the results" if steps else "Planning"


def _resume_form(site: Site, result: Result) -> None:
    limit = result.halt.limit if result.halt and not site.member else ""

    def resume(values: Values) -> None:
        limits = {limit: text} if (text := values.get(f"limits.{limit}", "").strip()) else None
        site.runner.resume(result.thread_id, limits=limits)

    with form(f"resume-{result.run_id}", width=420) as fields:
        if limit:
            hint = "For this run. Left empty, it is the one in Settings."
            fields.text(f"limits.{limit}", label_of_limit(limit), placeholder="A new limit", hint=hint)
        fields.submit("Resume", resume, icon=":material/play_arrow:", type="primary")
