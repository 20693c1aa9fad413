"""The model, planning, policy and limits. They are saved in the home, so the command line uses them too."""

from collections.abc import Callable

import streamlit as st

from forethought import InputError
from forethought.ui.components.choices import draw_tabs
from forethought.ui.components.forms import Values, form
from forethought.ui.components.html import callout, errors_shown, show
from forethought.ui.components.settings_forms import (
    draw_limits_form,
    draw_model_form,
    draw_planning_form,
    save_settings,
    saved,
)
from forethought.ui.runner import Runner
from forethought.ui.site import Page, Site
from forethought.ui.visit import Outcome

_POLICY_EXAMPLE = """rules:
  - {action: allow, tool: shell, args: {command: "git status *"}}
  - {action: ask, tool: fetch_url}
  - {action: deny, tool: shell, args: {command: git push}}"""


def draw(site: Site) -> None:
    with st.container(width=820):
        st.title("Settings", anchor=False)
        sections: dict[str, Callable[[Runner], object]]
        sections = {"Model": draw_model_form, "Planning": _planning, "Policy": _policy, "Limits": draw_limits_form}
        draw_tabs(sections, site.runner)


def _planning(runner: Runner) -> None:
    draw_planning_form(runner)
    _doubts(runner, "planning")


def _policy(runner: Runner) -> None:
    setup = runner.agent.setup
    text = runner.call(setup.policy())

    def save(values: Values) -> Outcome:
        if runner.call(setup.policy()) != text:
            raise InputError("The policy has been changed elsewhere since it was shown. Save again to replace that.")
        runner.call(setup.save_policy(values["rules"]))
        return saved()

    with form("policy") as fields:
        st.caption("By default, reading the workspace is allowed, and writes, commands and unknown tools ask.")
        fields.area("rules", "Your rules, as YAML", text, height=220, placeholder=_POLICY_EXAMPLE, also=[""])
        fields.submit("Save the policy", save, type="primary")
    _doubts(runner, "policy")
    _workspace(runner)


def _doubts(runner: Runner, section: str) -> None:
    with st.container(), errors_shown():
        for doubt in runner.call(runner.agent.tools.doubts())[section]:
            callout(doubt, "warn")


def _workspace(runner: Runner) -> None:
    settings = runner.call(runner.agent.setup.settings())

    def trust(values: Values) -> Outcome:
        runner.call(runner.agent.setup.trust(values["trusted"]))
        return saved()

    st.subheader("Workspace", anchor=False)
    show("path", path=str(settings.workspace))
    with form("trust", live=True) as fields:
        hint = "Its own settings and allow rules then count, and its files are not taken for a stranger's."
        fields.switch("trusted", "Trust this workspace", settings.trusted, hint=hint, save=trust)
    with form("sandbox", live=True) as fields:
        hint = "This needs bubblewrap. The model's test says whether it works here."
        fields.switch(
            "sandbox",
            "Run commands in a sandbox",
            settings.sandbox,
            hint=hint,
            save=lambda on: save_settings(runner, on),
        )
    for message in settings.ignored:
        callout(message, "warn")


PAGE = Page("Settings", "settings", draw, order=100)
