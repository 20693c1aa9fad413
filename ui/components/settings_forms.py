"""The forms of the settings that are kept in config.yaml: the model, planning and limits."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, get_args

import streamlit as st
from pydantic import BaseModel

from forethought import InputError, Limits
from forethought.config.planning import BUILTIN_STRATEGIES
from forethought.config.sources import from_config
from forethought.errors import faulty
from forethought.ui.components.forms import Form, Values, form
from forethought.ui.components.html import now, show
from forethought.ui.runner import Runner
from forethought.ui.visit import Outcome, current_visit

_PLANNING = {
    "planning": {
        "mode": "Mode",
        "strategy": "Strategy",
        "optimise": "Optimise for",
        "effort": "Effort",
        "critique": "Critique plans",
        "verification": "Verify effects first",
        "required_tools": "Required tools",
        "forbidden_tools": "Forbidden tools",
        "phases": "Split large goals into phases",
        "replanning": "Replan after a failure",
        "parallel": "Run steps side by side",
        "uncertainty": "Ask for each step's chance",
    },
    "confidence": {
        "threshold": "Confidence is low under",
        "when_low": "When it is low",
        "estimate": "Ask for the model's own estimate",
        "logprobs": "Use log-probabilities",
    },
}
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
    "stored_bytes": "Bytes in all of a run's results",
}


def label_of_limit(name: str) -> str:
    return _LIMITS.get(name, name.replace("_", " ").capitalize())


def saved() -> Outcome:
    return Outcome(f"Saved. It counts for runs that start after {now()}.")


def save_settings(runner: Runner, changes: Mapping[str, Any]) -> Outcome:
    """By their paths, such as `limits.rounds`."""
    nested: dict[str, Any] = {}
    for path, value in changes.items():
        section, _, name = path.rpartition(".")
        (nested.setdefault(section, {}) if section else nested)[name] = value
    runner.call(runner.agent.setup.save(nested))
    counting = runner.call(runner.agent.setup.settings()).model_dump()
    lost = [path for path, value in changes.items() if _at(counting, path) != value]
    if lost:
        others = "a flag, a variable or the workspace's config"
        return Outcome(f"It is stored, but {others} sets {', '.join(lost)} too, and that wins.", "warn")
    return saved()


def draw_model_form(runner: Runner, blank: bool = False, on_pass: Callable[[str], None] | None = None) -> None:
    setup, kept = runner.agent.setup, current_visit().kept
    settings = runner.call(setup.settings())

    def save_and_test(values: Values) -> Outcome:
        kept["findings"], model = None, values["model"].strip()
        if model != "local" and not all(model.partition(":")):
            raise faulty("model", f'"{model}" is not a model name. Write provider:name, or local.')
        chosen = {"model": model, "base_url": values["base_url"].strip() or None}
        # A form that is refused must not have replaced a key that works.
        from_config(chosen, "the new settings")
        if key := values["key"].strip():
            variable = runner.call(setup.save_key(model, key))
        runner.awaits_model_test |= on_pass is not None
        outcome = save_settings(runner, {name: chosen[name] for name in chosen.keys() & values.changed.keys()})
        if key and runner.call(setup.settings()).keys[variable].get_secret_value() != key:
            outcome = Outcome(f"The key is stored, but the variable {variable} is set too, and that wins.", "warn")
        kept["findings"] = findings = runner.call(runner.agent.diagnose())
        test = next(finding for finding in findings if finding.subject == "model")
        if not test.ok:
            also = f"\n{outcome.text}" if outcome.tone == "warn" else ""
            raise InputError(f"The test failed. Mend these values, and test again.\n{test.detail}{also}")
        runner.awaits_model_test = False
        if outcome.tone != "good":
            return outcome
        fault = next((one.detail for one in findings if one.subject.startswith("tool ") and not one.ok), None)
        doubt = f"The model answers, but failed at a tool call. {fault}" if fault else ""
        if on_pass:
            on_pass(doubt or f"The test passed: {test.detail}.")
        return Outcome(doubt, "warn") if doubt else Outcome(f"The test passed. {outcome.text}")

    with form("model") as fields:
        hint = "local, or a provider and a name, as in openai:gpt-5 or anthropic:claude-sonnet-4-5."
        fields.text("model", "Model", "" if blank else settings.model, placeholder="provider:name", hint=hint)
        hint = "For an openai: model on another server, as in http://localhost:11434/v1 for Ollama."
        fields.text("base_url", "Endpoint", settings.base_url or "", placeholder="Optional", hint=hint)
        secret = {"type": "password", "placeholder": "Leave empty to keep it", "autocomplete": "off"}
        fields.text("key", "API key", hint="It is saved in the home's .env, which only you can read.", **secret)
        fields.submit("Save and test", save_and_test, type="primary")
    if findings := [one for one in kept.get("findings") or [] if not on_pass and (one.ok or one.subject != "model")]:
        show("findings", findings=findings)


def draw_planning_form(runner: Runner) -> None:
    settings = runner.call(runner.agent.setup.settings())
    strategies, stored = ["auto", *BUILTIN_STRATEGIES, *settings.planning.strategies], settings.model_dump()

    def save(values: Values) -> Outcome:
        changes = values.changed
        for path, text in changes.items():
            if isinstance(old := _at(stored, path), list | float):
                changes[path] = text.replace(",", " ").split() if isinstance(old, list) else _number(text)
        return save_settings(runner, changes)

    with form("planning") as fields:
        st.caption("High effort, a critique and the model's own estimate each take more model calls.")
        for section, labels in _PLANNING.items():
            with st.grid(min_column_width=220):
                for name, label in labels.items():
                    _field(fields, getattr(settings, section), f"{section}.{name}", label, strategies)
        fields.submit("Save the planning settings", save, type="primary")


def draw_limits_form(runner: Runner) -> None:
    limits = runner.call(runner.agent.setup.settings()).limits

    def save(values: Values) -> Outcome:
        usual = {path: Limits.model_fields[path.partition(".")[2]].default for path in values}
        return save_settings(
            runner, {p: _number(text) if text.strip() else usual[p] for p, text in values.changed.items()}
        )

    with form("limits") as fields:
        st.caption("A run that reaches a limit stops with its results so far. Raise the limit, and resume it.")
        with st.grid(min_column_width=220):
            # A deadline belongs to one run. Saved, it would stop every later one.
            for name, value in limits.model_dump(exclude={"deadline"}).items():
                usual = Limits.model_fields[name].default
                text, hint = "" if value is None else f"{value:.15g}", "No limit" if usual is None else f"{usual:.15g}"
                fields.text(f"limits.{name}", label_of_limit(name), text, placeholder=hint)
        fields.submit("Save the limits", save, type="primary")


def _field(fields: Form, section: BaseModel, path: str, label: str, strategies: list[str]) -> None:
    value = getattr(section, name := path.partition(".")[2])
    if isinstance(value, bool):
        fields.switch(path, label, value)
    elif isinstance(value, float):
        fields.text(path, label, f"{value:.15g}", placeholder="From 0 to 1")
    elif isinstance(value, list):
        fields.text(path, label, ", ".join(value), placeholder="None")
    else:
        fields.choice(path, label, get_args(type(section).model_fields[name].annotation) or strategies, value)


def _at(settings: dict[str, Any], path: str) -> Any:
    section, _, name = path.rpartition(".")
    return (settings[section] if section else settings)[name]


def _number(text: str) -> float | str:
    """What is not a number goes on as it is, and saving names the field at fault."""
    with suppress(ValueError):
        return float(text)
    return text
