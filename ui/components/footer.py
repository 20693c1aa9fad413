"""Under an answer: how far to trust it, what it cost, and feedback."""

from contextlib import suppress
from typing import Literal

import streamlit as st

from forethought import Feedback, InputError, Result
from forethought.ui.components.downloads import offer
from forethought.ui.components.html import errors_shown, show
from forethought.ui.site import Site

_RATINGS: tuple[Literal["down"], Literal["up"]] = ("down", "up")


def draw_footer(site: Site, result: Result, feedback: Feedback | None) -> None:
    call, agent, key = site.runner.call, site.runner.agent, result.run_id
    thread, turn = result.thread_id, result.turn
    show("footer", result=result, correction=feedback.correction if feedback else "")
    with st.container(horizontal=True, vertical_alignment="center", key=f"actions-{key}"), errors_shown():
        _feedback(site, result, feedback)
        if result.plan.steps and st.button("Plan", type="tertiary", icon=":material/account_tree:", key=f"plan-{key}"):
            st.query_params["turn"] = str(turn)
            st.rerun()
        if st.button("Trace", type="tertiary", icon=":material/timeline:", key=f"trace-{key}"):
            site.go("trace", thread=thread, turn=str(turn))
        # A turn with no step that worked has no plan file.
        with suppress(InputError):
            offer("Plan file", call(agent.outputs.plan_file(thread, turn)), "plan.yaml", f"plan-file-{key}", "tertiary")
        if st.button("Fork here", type="tertiary", icon=":material/call_split:", key=f"fork-{key}"):
            site.go("chat", thread=call(agent.threads.fork(thread, turn)))


def _feedback(site: Site, result: Result, feedback: Feedback | None) -> None:
    rating, correction = (feedback.rating, feedback.correction) if feedback else (None, "")

    def give(rating: Literal["up", "down"] | None, correction: str) -> None:
        log = site.runner.agent.feedback
        site.runner.call(log.give(result.thread_id, result.turn, rating=rating, correction=correction))

    def rate() -> None:
        thumb = st.session_state[thumbs]
        give(None if thumb is None else _RATINGS[thumb], correction)

    thumbs, text = f"thumbs-{result.run_id}", f"correction-{result.run_id}"
    st.feedback(key=thumbs, default=_RATINGS.index(rating) if rating else None, on_change=rate)
    popover = st.popover("Correct it", type="tertiary", key=f"correcting-{result.run_id}")
    with popover, st.form(f"correct-{result.run_id}", border=False, width=360):
        st.text_area("What should the answer have been?", correction, max_chars=20_000, key=text)
        st.form_submit_button("Save the correction", on_click=lambda: give(rating, st.session_state[text]))
