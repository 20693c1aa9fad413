"""Choosing a model, and testing it."""

from typing import Any

import streamlit as st

from forethought import InputError
from forethought.ui.components.html import callout, errors_shown, show
from forethought.ui.runner import Runner


def draw_model_form(runner: Runner, blank: bool = False) -> bool:
    """Whether a model has just passed the test."""
    setup = runner.agent.setup
    settings = runner.call(setup.settings())
    with st.form("model", border=False):
        current = "" if blank else settings.model
        model = st.text_input("Model", current, placeholder="provider:name", max_chars=300).strip()
        st.caption("`local`, or a provider and a name, as in `openai:gpt-5` or `anthropic:claude-sonnet-4-5`.")
        endpoint = st.text_input("Endpoint", settings.base_url or "", placeholder="Optional", max_chars=2000).strip()
        st.caption("For an `openai:` model on another server, as in `http://localhost:11434/v1` for Ollama.")
        key = st.text_input("API key", type="password", placeholder="Leave empty to keep it", autocomplete="off")
        st.caption("It is saved in the home's `.env`, which only you can read.")
        if not st.form_submit_button("Save and test", type="primary"):
            return False
    with errors_shown():
        if model != "local" and not all(model.partition(":")):
            raise InputError(f'"{model}" is not a model name. Write provider:name, or local.')
        if key.strip():
            runner.call(setup.save_key(model, key.strip()))
        counts = save_changes(runner, {"model": model, "base_url": endpoint or None})
        with st.spinner("Calling the model"):
            findings = runner.call(runner.agent.diagnose())
        show("findings", findings=findings)
        return counts and all(finding.ok for finding in findings if finding.subject == "model")
    return False


def save_changes(runner: Runner, values: dict[str, Any]) -> bool:
    """Saves only what differs, so that a flag's or a variable's value is not copied. Gives whether it all counts."""

    def differing() -> dict[str, Any]:
        return _differences(values, runner.call(runner.agent.setup.settings()).model_dump())

    if changes := differing():
        runner.call(runner.agent.setup.save(changes))
    if overridden := differing():
        names = ", ".join(overridden)
        callout(f"Saved, but a flag, a variable or the workspace's config sets {names} too, and that wins.", "warn")
    else:
        callout("Saved. It counts from the next run.", "good")
    return not overridden


def _differences(wanted: dict[str, Any], current: dict[str, Any]) -> dict[str, Any]:
    found = {}
    for name, value in wanted.items():
        if isinstance(value, dict):
            if inner := _differences(value, current[name]):
                found[name] = inner
        elif value != current[name]:
            found[name] = value
    return found
