"""Shows what a turn changed in the workspace, and undoes it."""

from functools import partial

import streamlit as st

from forethought import Result
from forethought.ui.components.actions import action, draw_outcome
from forethought.ui.components.html import errors_shown, show
from forethought.ui.markup import SHOWN_CHARACTERS, counted
from forethought.ui.runner import Runner


def draw_changes(runner: Runner, result: Result) -> None:
    agent, turn, place = runner.agent, (result.thread_id, result.turn), f"changes-{result.run_id}"

    def undo(since: int | None) -> str:
        paths = runner.call(agent.threads.undo(result.thread_id, None if since else result.turn, since=since))
        return f"Put back {counted(len(paths), 'file')}." if paths else "There is nothing to undo."

    with st.expander("What the turn changed", type="compact", key=place, on_change="rerun") as fold, errors_shown():
        if not fold.open:
            return
        if diff := runner.call(agent.threads.diff(*turn)):
            show("diff", diff=diff[:SHOWN_CHARACTERS])
        if len(diff) > SHOWN_CHARACTERS:
            st.caption(f"The first {SHOWN_CHARACTERS:,} characters.")
        for note in runner.call(agent.outputs.left_out(*turn)):
            show("hint", text=note)
        if result.status != "running":
            with st.container(horizontal=True):
                action("Undo this turn", place, partial(undo, None))
                action("Undo this and all later turns", place, partial(undo, result.turn), type="tertiary")
        draw_outcome(place)
