"""The conversation, beside its plan."""

import time

import streamlit as st

from forethought import InputError, Result, ThreadInfo
from forethought.state.event import new_id
from forethought.ui.components.html import callout, errors_shown, show
from forethought.ui.components.plan_panel import draw_plan_panel
from forethought.ui.components.thread_menu import draw_thread_menu
from forethought.ui.components.turns import UNFINISHED, draw_turn
from forethought.ui.components.welcome import draw_examples, draw_model_setup
from forethought.ui.site import Page, Site
from forethought.ui.uploads import save_upload, with_attachments

TURNS_AT_ONCE = 10
WATCH_SECONDS = 1.5


def draw(site: Site) -> None:
    runner, as_of = site.runner, time.time()
    may_set_up = not (site.thread or site.member or st.session_state.get("local_model_accepted"))
    if may_set_up and (obstacle := runner.call(runner.agent.setup.model_obstacle())):
        draw_model_setup(runner, obstacle)
        return
    thread, turns = _load(site) if site.thread else (None, [])
    chat, plan = st.columns([11, 8], gap="medium")
    with chat:
        with st.container(horizontal=True, vertical_alignment="center", wrap=False, key="chat-head"):
            show("title", title=thread.title if thread else "New thread")
            if thread:
                draw_thread_menu(site, thread)
        with st.container(height=500, border=False, autoscroll=bool(turns), key="conversation"):
            example = None if turns else draw_examples(runner)
            if turns:
                _conversation(site, turns, as_of)
        _composer(site, turns[-1] if turns else None, example)
    with plan:
        draw_plan_panel(runner, next((turn for turn in turns if turn.turn == site.turn), turns[-1] if turns else None))
    if turns and turns[-1].status != "running":
        _watch(site, turns[-1])


def _load(site: Site) -> tuple[ThreadInfo, list[Result]]:
    call, agent, thread = site.runner.call, site.runner.agent, str(site.thread)
    info = site.find_thread(thread)
    if info is None:
        raise InputError(f'There is no thread "{thread}". It may have been deleted. Pick another, or start a new one.')
    return info, call(agent.history(thread, st.session_state.get(f"turns-{thread}", TURNS_AT_ONCE)))


def _conversation(site: Site, turns: list[Result], as_of: float) -> None:
    thread = turns[0].thread_id
    if earlier := turns[0].turn - 1:
        more = {f"turns-{thread}": len(turns) + TURNS_AT_ONCE}
        st.button(f"Show earlier turns ({earlier})", type="tertiary", on_click=st.session_state.update, args=[more])
    feedback = {given.run_id: given for given in site.runner.call(site.runner.agent.feedback.find(thread))}
    for result in turns:
        with st.container(key=f"turn-{result.run_id}", gap="xsmall"):
            draw_turn(site, result, feedback.get(result.run_id), result is turns[-1], as_of)


def _composer(site: Site, last: Result | None, example: str | None) -> None:
    runner = site.runner
    busy = last is not None and (last.status in UNFINISHED or bool(last.pending))
    problems = st.container()
    hint = "Working on it" if last and last.status == "running" else "Waiting for you, above"
    message = st.chat_input(hint if busy else "Ask for something", accept_file="multiple", disabled=busy, key="message")
    with st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="center", key="under"):
        review = st.toggle("Review every plan first", key="review", bind="query-params", persist_state="session")
        stopped = busy and st.button("Stop", icon=":material/stop_circle:", size="medium", key="stop")
    with problems, errors_shown():
        if last and stopped:
            runner.call(runner.agent.cancel(last.thread_id))
            st.rerun()
        if message and not message.files and (reply := runner.call(runner.agent.command(message.text))):
            callout(reply, "good")
        elif message or example:
            workspace, files = runner.agent.settings.workspace, message.files if message else []
            attached = [save_upload(workspace, file.name, file.getvalue()) for file in files]
            thread = site.thread or new_id()
            runner.start(thread, with_attachments(message.text if message else str(example), attached), review)
            st.query_params["thread"] = thread
            st.query_params.pop("turn", None)
            st.rerun()


@st.fragment(run_every=WATCH_SECONDS)
def _watch(site: Site, shown: Result) -> None:
    """Another tab or the command line may move the thread on."""
    try:
        now = site.runner.call(site.runner.agent.threads.result(shown.thread_id))
    except InputError:
        st.rerun()
    if (now.run_id, now.status, now.pending) != (shown.run_id, shown.status, shown.pending):
        st.rerun()


PAGE = Page("Chat", "forum", draw, order=0, for_members=True)
