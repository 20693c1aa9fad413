"""The box in which a request is typed, and the controls under it."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from forethought import ForethoughtError, InputError, Result
from forethought.state.event import new_id
from forethought.ui.components.actions import action
from forethought.ui.components.reruns import switches
from forethought.ui.components.turns import UNFINISHED
from forethought.ui.site import Site
from forethought.ui.uploads import save_upload, with_attachments
from forethought.ui.visit import PAGE

AUTO_LABEL = "Auto: work unasked in a sandbox"


def draw_composer(site: Site, last: Result | None) -> None:
    def submit() -> None:
        message = st.session_state.to_dict()["message"]
        # The browser empties the box as it sends, so the same words again are meant.
        site.visit.perform(PAGE, object(), lambda: send(site, message.text, message.files, is_running))

    busy = last is not None and (last.status in UNFINISHED or bool(last.pending))
    if (refused := site.visit.kept.pop("refused", None)) is not None:
        st.session_state["message"] = refused
    is_running = last is not None and last.status == "running"
    hint = "Add to the task while it runs" if is_running else "Waiting for you, above"
    hint = hint if busy else "Ask for something"
    st.chat_input(hint, accept_file="multiple", disabled=busy and not is_running, key="message", on_submit=submit)
    with st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="center", key="under"):
        st.toggle("Review every plan first", key="review", bind="query-params", persist_state="session")
        # Not in the address, where a link could turn it on.
        st.toggle(AUTO_LABEL, key="auto", persist_state="session")
        if last and busy:
            look = {"icon": ":material/stop_circle:", "size": "medium"}
            action("Stop", PAGE, lambda: stop(site, last.thread_id, last.turn), last.run_id, **look)


def send(site: Site, text: str, files: Sequence[Any] = (), steers: bool = False) -> str | None:
    """Gives a command's reply. What is refused goes back into the box, and names the files that have been saved."""
    runner, thread = site.runner, site.thread or new_id()
    try:
        if not files and (reply := runner.call(runner.agent.command(text))):
            return reply
        workspace = runner.agent.settings.workspace
        text = with_attachments(text, [save_upload(workspace, file.name, file.getvalue()) for file in files])
        if steers and runner.call(runner.agent.steer(thread, text)):
            return None
        runner.start(thread, text, **switches())
    except ForethoughtError:
        site.visit.kept["refused"] = text
        raise
    site.visit.kept.pop("window", None)
    site.go("chat", thread=thread)
    return None


def stop(site: Site, thread: str, turn: int) -> None:
    call, agent = site.runner.call, site.runner.agent
    if call(agent.threads.result(thread)).turn != turn:
        raise InputError("That run has ended, and the thread has gone on. Nothing was stopped.")
    if call(agent.cancel(thread)).status in UNFINISHED:
        raise InputError("The run has been told to stop, and has not done so yet.")
