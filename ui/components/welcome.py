"""The empty page: example requests, or help with setting up a model."""

from itertools import islice
from pathlib import Path

import streamlit as st

from forethought.ui.components.html import callout, show_live
from forethought.ui.components.model_form import draw_model_form
from forethought.ui.runner import Runner

_EXAMPLES = (
    "List the files here and tell me what this folder is for.",
    "Find every TODO in this folder and write them to todo.md.",
    "What is 17.5% of 2,340, and what is today's date?",
)


def draw_examples(runner: Runner) -> str | None:
    """Gives the example that was clicked."""
    workspace = runner.agent.settings.workspace
    tools = runner.call(runner.agent.tools.list())
    examples = [*_about_a_table(workspace), *_EXAMPLES] if any(tool.builtin for tool in tools) else []
    if not all(tool.builtin for tool in tools):
        examples.insert(0, "What can you do with your tools?")
    return show_live("welcome", "welcome", examples=examples[:4], folder=workspace.name)


def draw_model_setup(runner: Runner, obstacle: str) -> None:
    st.title("Set up a model", anchor=False)
    st.caption("Forethought needs a model to write its plans. You can change it later in Settings.")
    hosted, local = st.columns([3, 2], gap="medium")
    is_local = runner.call(runner.agent.setup.settings()).model == "local"
    with hosted, st.container(border=True):
        st.subheader("A hosted model, or your own server", anchor=False)
        if not is_local:
            callout(obstacle, "warn")
        # With "local" filled in, one click on the test would start a long download.
        if draw_model_form(runner, blank=is_local):
            st.rerun()
    if is_local:
        with local, st.container(border=True):
            st.subheader("The local model", anchor=False)
            st.write("It runs on this machine and needs no key. It is small, so keep requests simple.")
            callout(obstacle, "info")
            st.button("Use the local model", on_click=st.session_state.update, kwargs={"local_model_accepted": True})


def _about_a_table(workspace: Path) -> list[str]:
    return [f"How many rows does {path.name} have, and what is in it?" for path in islice(workspace.glob("*.csv"), 1)]
