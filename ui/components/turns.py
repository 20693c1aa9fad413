"""One turn of the conversation: the request, and what has come of it."""

import streamlit as st

from forethought import Feedback, Result
from forethought.display import one_line
from forethought.ui.components.cards import draw_cards
from forethought.ui.components.files import draw_files, draw_image
from forethought.ui.components.footer import draw_footer
from forethought.ui.components.html import callout, errors_shown, show
from forethought.ui.components.tables import draw_tables
from forethought.ui.runner import Runner
from forethought.ui.site import Site
from forethought.ui.uploads import IMAGE_SUFFIXES, split_attachments

UNFINISHED = ("running", "waiting", "interrupted")
LIVE_SECONDS = 0.4


def draw_turn(site: Site, result: Result, feedback: Feedback | None, is_last: bool, as_of: float) -> None:
    runner = site.runner
    _request(runner, result.request)
    if result.status == "running":
        _progress(runner, result.thread_id, result.turn)
        return
    if result.status not in UNFINISHED:
        show("answer", result=result)
        draw_tables(result)
    if result.status == "interrupted":
        cause = runner.failures.get(result.thread_id, "The process that ran this stopped before the end.")
        callout(f"{cause} Finished steps are kept.", "warn")
    if is_last and result.pending:
        draw_cards(runner, result, as_of)
    elif is_last and (result.status in UNFINISHED or (result.halt and result.halt.resumable)):
        _resume_button(runner, result)
    if result.plan.steps:
        draw_files(runner, result)
    if result.status not in UNFINISHED:
        draw_footer(site, result, feedback)


def _request(runner: Runner, request: str) -> None:
    text, attached = split_attachments(request)
    images = [path for path in attached if path.lower().endswith(IMAGE_SUFFIXES)]
    show("request", text=text, attached=attached)
    if images:
        with st.container(horizontal=True, horizontal_alignment="right"):
            for path in images:
                draw_image(runner.agent.settings.workspace / path, 140)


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


def _resume_button(runner: Runner, result: Result) -> None:
    if st.button("Resume", icon=":material/play_arrow:", type="primary", key=f"resume-{result.run_id}"):
        with errors_shown():
            runner.resume(result.thread_id)
            st.rerun()
