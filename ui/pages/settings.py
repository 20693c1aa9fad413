"""The model, planning, policy and limits. They are saved in the home, so the command line uses them too."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from forethought import Limits
from forethought.ui.components.html import callout, errors_shown, show
from forethought.ui.components.model_form import draw_model_form, save_changes
from forethought.ui.components.planning_form import draw_planning_form
from forethought.ui.components.tabs import draw_tabs
from forethought.ui.runner import Runner
from forethought.ui.site import Page, Site

_LIMITS = {
    "plan_steps": "Steps in a model's plan",
    "steps": "Steps a run",
    "failed_replans": "Failed replans in a row",
    "rounds": "Planning rounds",
    "parallel_steps": "Steps at once",
    "step_seconds": "Seconds a step",
    "run_seconds": "Seconds a run",
    "tokens": "Tokens a run",
    "model_calls": "Model calls a run",
    "cost": "US dollars a run",
    "fan_out": "Items a step may repeat for",
    "result_bytes": "Bytes in a result",
}
_POLICY_EXAMPLE = """rules:
  - {action: allow, tool: shell, args: {command: "git status *"}}
  - {action: ask, tool: fetch_url}
  - {action: deny, tool: shell, args: {command: git push}}"""


def draw(site: Site) -> None:
    with st.container(width=820):
        st.title("Settings", anchor=False)
        sections: dict[str, Callable[[Runner], object]]
        sections = {"Model": draw_model_form, "Planning": draw_planning_form, "Policy": _policy, "Limits": _limits}
        draw_tabs(sections, site.runner)


def _policy(runner: Runner) -> None:
    setup = runner.agent.setup
    with st.form("policy", border=False):
        st.caption("By default, reading the workspace is allowed, and writes, commands and unknown tools ask.")
        text = st.text_area("Your rules, as YAML", runner.call(setup.policy()), 220, placeholder=_POLICY_EXAMPLE)
        if st.form_submit_button("Save the policy", type="primary"):
            with errors_shown():
                runner.call(setup.save_policy(text))
                callout("Saved. It counts from the next run.", "good")
    settings = runner.call(setup.settings())
    st.subheader("Workspace", anchor=False)
    show("path", path=str(settings.workspace))
    trusted = st.toggle("Trust this workspace", settings.trusted)
    st.caption("Its own settings and allow rules then count, and its files are not taken for a stranger's.")
    sandbox = st.toggle("Run commands in a sandbox", settings.sandbox)
    st.caption("This needs bubblewrap. The model's test says whether it works here.")
    for message in settings.ignored:
        callout(message, "warn")
    if trusted != settings.trusted:
        runner.call(setup.trust(trusted))
        st.rerun()
    if sandbox != settings.sandbox and save_changes(runner, {"sandbox": sandbox}):
        st.rerun()


def _limits(runner: Runner) -> None:
    limits = runner.call(runner.agent.setup.settings()).limits
    values: dict[str, Any] = {}
    with st.form("limits", border=False):
        st.caption("A run that reaches a limit stops with its results so far. Raise the limit, and resume it.")
        with st.grid(min_column_width=220):
            # A deadline belongs to one run. Saved, it would stop every later one.
            for name, value in limits.model_dump(exclude={"deadline"}).items():
                label = _LIMITS.get(name, name.replace("_", " ").capitalize())
                hint = "No limit" if Limits.model_fields[name].default is None else None
                text = st.text_input(label, "" if value is None else f"{value:.15g}", placeholder=hint).strip()
                values[name] = _number(text) if text else Limits.model_fields[name].default
        if st.form_submit_button("Save the limits", type="primary"):
            with errors_shown():
                save_changes(runner, {"limits": values})


def _number(text: str) -> float | str:
    """What is not a number goes on as it is, and saving names the limit at fault."""
    try:
        return float(text)
    except ValueError:
        return text


PAGE = Page("Settings", "settings", draw, order=100)
