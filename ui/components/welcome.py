"""The empty page: example requests, or help with setting up a model."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path

import streamlit as st

from forethought.ui.components.actions import action, draw_outcome
from forethought.ui.components.html import callout, show_live
from forethought.ui.components.settings_forms import draw_model_form
from forethought.ui.runner import Runner
from forethought.ui.site import Site
from forethought.ui.visit import Outcome

_EXAMPLES = (
    "List the files here and tell me what this folder is for.",
    "Find every TODO in this folder and write them to todo.md.",
    "What is 17.5% of 2,340, and what is today's date?",
)


def draw_examples(runner: Runner, ask: Callable[[str], None]) -> None:
    workspace = runner.agent.settings.workspace
    tools = runner.call(runner.agent.tools.list())
    examples = [*_about_a_table(workspace), *_EXAMPLES] if any(tool.builtin for tool in tools) else []
    if not all(tool.builtin for tool in tools):
        examples.insert(0, "What can you do with your tools?")
    show_live("welcome", "welcome", ask, examples=examples[:4], folder=workspace.name)


def draw_model_setup(site: Site, obstacle: str | None) -> None:
    """It stays, also after a reload, until a model has passed the test or the local one is chosen."""

    def go_on(said: str) -> None:
        site.visit.greeting = Outcome(said)
        site.go("chat")

    def use_local() -> None:
        st.session_state["local_model_accepted"], site.runner.awaits_model_test = True, False
        if not is_local:
            site.runner.call(site.runner.agent.setup.save({"model": "local"}))
        site.go("chat")

    if "setup" not in st.query_params:
        st.query_params["setup"] = "model"
    st.title("Set up a model", anchor=False)
    st.caption("Forethought needs a model to write its plans. You can change it later in Settings.")
    hosted, local = st.columns([3, 2], gap="medium")
    is_local = site.runner.call(site.runner.agent.setup.settings()).model == "local"
    with hosted, st.container(border=True):
        st.subheader("A hosted model, or your own server", anchor=False)
        # With "local" filled in, one click on the test would start a long download.
        draw_model_form(site.runner, blank=is_local, on_pass=go_on)
        if obstacle and not is_local:
            callout(obstacle, "warn")
    with local, st.container(border=True):
        st.subheader("The local model", anchor=False)
        st.write("It runs on this machine and needs no key. It is small, so keep requests simple.")
        if obstacle and is_local:
            callout(obstacle, "info")
        action("Use the local model", "local", use_local)
        draw_outcome("local")


def _about_a_table(workspace: Path) -> list[str]:
    return [f"How many rows does {path.name} have, and what is in it?" for path in islice(workspace.glob("*.csv"), 1)]
