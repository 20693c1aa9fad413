"""The settings of planning and of confidence."""

from typing import Any, get_args

import streamlit as st
from pydantic import BaseModel

from forethought.config.deliberation import BUILTIN_STRATEGIES
from forethought.ui.components.html import errors_shown
from forethought.ui.components.model_form import save_changes
from forethought.ui.runner import Runner

_PLANNING = {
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
}
_CONFIDENCE = {
    "threshold": "Confidence is low under",
    "when_low": "When it is low",
    "estimate": "Ask for the model's own estimate",
    "logprobs": "Use log-probabilities",
}


def draw_planning_form(runner: Runner) -> None:
    settings = runner.call(runner.agent.setup.settings())
    strategies = ["auto", *BUILTIN_STRATEGIES, *settings.planning.strategies]
    with st.form("planning", border=False):
        st.caption("High effort, a critique and the model's own estimate each take more model calls.")
        with st.grid(min_column_width=220):
            planning = {name: _field(settings.planning, name, label, strategies) for name, label in _PLANNING.items()}
        with st.grid(min_column_width=220):
            confidence = {name: _field(settings.confidence, name, label, []) for name, label in _CONFIDENCE.items()}
        if st.form_submit_button("Save the planning settings", type="primary"):
            with errors_shown():
                save_changes(runner, {"planning": planning, "confidence": confidence})


def _field(section: BaseModel, name: str, label: str, choices: list[str]) -> Any:
    value = getattr(section, name)
    if isinstance(value, bool):
        return st.toggle(label, value)
    if isinstance(value, float):
        return st.number_input(label, 0.0, 1.0, value, 0.05)
    if isinstance(value, list):
        return st.text_input(label, ", ".join(value), placeholder="None").replace(",", " ").split()
    options = list(get_args(type(section).model_fields[name].annotation)) or choices
    return st.selectbox(label, options, options.index(value))
