"""Buttons that do something: once, to the thing that was in view, and with the outcome left on the page."""

import secrets
from collections.abc import Callable
from typing import Any, Literal

import streamlit as st

from forethought.ui.components.html import callout, errors_shown, show
from forethought.ui.visit import Outcome, Work, current_visit


def action(label: str, place: str, work: Work, about: str = "", **look: Any) -> None:
    """`about` must change with what the button stands for, so that a click on what was there before does nothing."""
    key = "-".join(filter(None, [label, place, about]))
    st.button(label, key=key, on_click=current_visit().perform, args=(place, key, work), **look)


def confirmed(label: str, place: str, warning: Callable[[], str], yes: str, work: Work, **look: Any) -> None:
    """For what cannot be taken back. The warning says all that goes, and is worked out when it is asked for."""
    key = f"ask-{label}-{place}"

    def close_and_work() -> Outcome | str | None:
        st.session_state[key] = False
        return work()

    with st.popover(label, key=key, on_change="rerun", **look) as popover:
        if popover.open:
            with st.container(width=340), errors_shown():
                show("plain", text=warning())
                action(yes, place, close_and_work, type="primary")


def draw_outcome(place: str) -> None:
    """It always takes one place among its neighbours, so that those after it are not drawn afresh."""
    outcome = current_visit().outcomes.get(place)
    with st.container(key=f"outcome-{place}"):
        if outcome:
            callout(outcome.text, outcome.tone)


def keep(name: str, value: Any) -> Callable[[], None]:
    """For `on_click`, where a button only changes what is shown."""
    visit = current_visit()
    return lambda: visit.kept.update({name: value})


def offer(label: str, content: str | bytes, name: str, key: str, kind: Literal["secondary", "tertiary"]) -> None:
    """Takes no callable: Streamlit drops a file made at the click after two polls, maybe before it is fetched."""
    # Never the file's own type: a browser must not open a written page as one of the app's.
    mime = "application/octet-stream"
    if st.user.get("is_logged_in"):
        # A file's address is a hash of its type and content, and of only parts of a large one. Without this, a member
        # could guess at another's file, or be given it in place of a like one.
        mime += f"; tab={st.session_state.setdefault('download_salt', secrets.token_hex(16))}"
    st.download_button(label, content, name, mime, key=key, type=kind, icon=":material/download:", on_click="ignore")
