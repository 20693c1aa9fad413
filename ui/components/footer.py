"""Under an answer: how far to trust it, what it cost, and feedback."""

from contextlib import suppress
from functools import partial
from typing import Any, Literal

import streamlit as st

from forethought import Feedback, InputError, Result
from forethought.ui.components.actions import action, offer
from forethought.ui.components.forms import Values, form
from forethought.ui.components.html import show
from forethought.ui.components.reruns import rerun
from forethought.ui.site import Site
from forethought.ui.visit import Outcome

_RATINGS: tuple[Literal["down"], Literal["up"]] = ("down", "up")


def draw_footer(site: Site, result: Result, feedback: Feedback | None, may_rerun: bool) -> None:
    call, agent, key = site.runner.call, site.runner.agent, result.run_id
    here = {"thread": result.thread_id, "turn": str(result.turn)}
    show("footer", result=result, correction=feedback.correction if feedback else "")

    def button(label: str, icon: str, work: Any) -> None:
        action(label, key, work, type="tertiary", icon=f":material/{icon}:")

    with st.container(horizontal=True, vertical_alignment="center", key=f"actions-{key}"):
        _feedback(site, result, feedback)
        if may_rerun:
            button("Try again", "refresh", partial(rerun, site, result))
        if result.plan.steps:
            button("Plan", "account_tree", partial(site.go, "chat", **here))
        button("Trace", "timeline", partial(site.go, "trace", **here))
        # A turn with no step that worked has no plan file.
        with suppress(InputError):
            plan_file = call(agent.outputs.plan_file(result.thread_id, result.turn))
            offer("Plan file", plan_file, "plan.yaml", f"plan-file-{key}", "tertiary")
        button("Fork here", "call_split", partial(fork, site, result.thread_id, result.turn))


def fork(site: Site, thread: str, turn: int | None = None) -> None:
    name = site.runner.call(site.runner.agent.threads.fork(thread, turn))
    site.visit.greeting = Outcome("This is the fork. The thread that it came from is kept.", "info")
    site.go("chat", thread=name)


def _feedback(site: Site, result: Result, feedback: Feedback | None) -> None:
    rating, correction = (feedback.rating, feedback.correction) if feedback else (None, "")
    give, thumbs = partial(site.runner.agent.feedback.give, result.thread_id, result.turn), f"thumbs-{result.run_id}"

    def rate() -> None:
        thumb = st.session_state.to_dict()[thumbs]
        site.runner.call(give(rating=None if thumb is None else _RATINGS[thumb], correction=correction))

    def correct(values: Values) -> str:
        site.runner.call(give(rating=rating, correction=values["text"]))
        return "Saved." if values["text"].strip() else "The correction is removed."

    rated = (result.run_id, (thumbs, rating), rate)
    st.feedback(
        key=thumbs, default=_RATINGS.index(rating) if rating else None, on_change=site.visit.perform, args=rated
    )
    popover = st.popover("Correct it", type="tertiary", key=f"correcting-{result.run_id}")
    with popover, form(f"correct-{result.run_id}", width=340) as fields:
        fields.area("text", "What should the answer have been?", correction, height=120, also=[""])
        fields.submit("Save the correction", correct)
