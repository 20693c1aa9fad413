"""Editing an earlier message, and trying an answer again. Each goes on in a new thread, so that nothing is lost."""

from functools import partial
from typing import Any

import streamlit as st

from forethought import Result
from forethought.errors import faulty
from forethought.state.event import new_id
from forethought.ui.components.actions import keep
from forethought.ui.components.forms import Values, form
from forethought.ui.site import Site
from forethought.ui.uploads import split_attachments, with_attachments
from forethought.ui.visit import Outcome, current_visit


def is_being_edited(result: Result) -> bool:
    return bool(current_visit().kept.get("editing") == result.run_id)


def draw_edit_button(result: Result) -> None:
    # A fixed plan has no request.
    if all(step.round for step in result.plan.steps):
        editing, key = keep("editing", result.run_id), f"edit-message-{result.run_id}"
        st.button("Edit message", icon=":material/edit:", type="tertiary", key=key, on_click=editing)


def draw_edit_form(site: Site, result: Result) -> None:
    (text, attached), kept = split_attachments(result.request), current_visit().kept

    def run(values: Values) -> None:
        if not (values["request"].strip() or attached):
            raise faulty("request", "is empty.")
        rerun(site, result, with_attachments(values["request"], attached))

    with form(f"message-{result.run_id}") as fields:
        hint = "It runs in a new thread that has the turns before it. Files stay as they are now."
        fields.area("request", "Your message", text, hint=hint)
        with st.container(horizontal=True, gap="xsmall"):
            fields.submit("Run from here", run, type="primary")
            fields.submit("Cancel", lambda values: kept.update(editing=None))


def switches() -> dict[str, Any]:
    """Those under the box in which a request is typed."""
    return {name: bool(st.session_state.to_dict().get(name)) for name in ("review", "auto")}


def rerun(site: Site, result: Result, request: str | None = None) -> None:
    name = new_id()
    site.runner.launch(
        name, partial(site.runner.agent.rerun, result.thread_id, result.turn, request, name=name, **switches())
    )
    site.visit.greeting = Outcome(
        "This is a new thread, and the earlier one is kept. Its effects ask before they are repeated.", "info"
    )
    site.go("chat", thread=name)
