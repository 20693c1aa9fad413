"""A recipe's parameters as form fields."""

import re
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any

from forethought import Parameter
from forethought.errors import InputError
from forethought.ui.components.forms import Form
from forethought.ui.markup import label_for


def draw_parameters(form: Form, parameters: list[Parameter]) -> dict[str, Any]:
    """Gives what the fields hold, as a submitted form does."""
    held = {}
    for one in parameters:
        held[f"params.{one.key}"] = _field(form, one, label_for(one.key) + " (required)" * (one.default is None))
    return held


def params_in(values: Mapping[str, Any], parameters: list[Parameter], workspace: Path) -> dict[str, str]:
    """As text. Raises for each that is required and empty."""
    params, missing = {}, {}
    for one in parameters:
        value = values[name := f"params.{one.key}"]
        text = str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)
        text = text if one.input_type == "string" else text.strip()
        if not text and one.default is None:
            missing[name] = "needs a value."
        elif value is not None:
            params[one.key] = str(workspace / text) if one.input_type == "file" else text
    if missing:
        raise InputError("A parameter needs a value.", fields=missing)
    return params


def _field(form: Form, one: Parameter, label: str) -> Any:
    name, default, hint = f"params.{one.key}", one.default or "", one.description
    if one.input_type == "boolean" and default in ("", "true", "false"):
        return form.switch(name, label, default == "true", hint=hint)
    if one.options:
        return form.choice(
            name, label, list(dict.fromkeys([*one.options, *filter(None, [default])])), default or None, hint=hint
        )
    if one.input_type == "date" and (not default or _is_a_date(default)):
        return form.day(name, label, date.fromisoformat(default) if default else None, hint=hint)
    if one.input_type == "string":
        return form.area(name, label, default, hint=hint)
    placeholder = {"file": "A file in the workspace", "number": "A number"}.get(one.input_type)
    return form.text(name, label, default, placeholder=placeholder, hint=hint)


def _is_a_date(text: str) -> bool:
    try:
        return bool(re.fullmatch(r"\d{4}-\d\d-\d\d", text) and date.fromisoformat(text))
    except ValueError:
        return False
