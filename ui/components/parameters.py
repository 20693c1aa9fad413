"""A recipe's parameters as form fields."""

import re
from datetime import date
from pathlib import Path

import streamlit as st

from forethought.recipes.format import Parameter
from forethought.ui.components.html import show


def draw_parameters(parameters: list[Parameter], key: str, workspace: Path) -> dict[str, str]:
    """The values that have been given, as text."""
    values = {}
    for number, one in enumerate(parameters, 1):
        with st.container(gap="xxsmall"):
            # A label is Markdown, so the file's own words go only where they stay text.
            name = f"`{one.key}`" if one.key.isidentifier() else f"Parameter {number}"
            value = _field(one, name + " (required)" * (one.default is None), f"parameter-{key}-{one.key}")
            show("hint", text=one.description)
        if value is not None:
            values[one.key] = str(workspace / value) if one.input_type == "file" else value
    return values


def _field(one: Parameter, label: str, key: str) -> str | None:
    default = one.default or ""
    if one.input_type == "boolean" and default in ("", "true", "false"):
        return "true" if st.checkbox(label, default == "true", key=key) else "false"
    if one.options:
        options = list(dict.fromkeys([*one.options, *filter(None, [default])]))
        return st.selectbox(label, options, options.index(default) if default else None, key=key)
    if one.input_type == "date" and (not default or _is_a_date(default)):
        day = st.date_input(label, default or None, date.min, date.max, format="YYYY-MM-DD", key=key)
        return day.isoformat() if day else None
    if one.input_type == "string":
        text = st.text_area(label, default, height="content", key=key)
    else:
        hints = {"file": "A file in the workspace", "number": "A number"}
        text = st.text_input(label, default, placeholder=hints.get(one.input_type), key=key).strip()
    return text if text or one.default is not None else None


def _is_a_date(text: str) -> bool:
    try:
        return bool(re.fullmatch(r"\d{4}-\d\d-\d\d", text) and date.fromisoformat(text))
    except ValueError:
        return False
