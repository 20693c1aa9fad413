"""Gives each parameter of a recipe its value."""

import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from forethought.config.documents import read_text
from forethought.errors import InputError, faulty
from forethought.recipes.files import RecipeFile
from forethought.text.display import did_you_mean


def values_for(file: RecipeFile, given: Mapping[str, Any], locate: Callable[[str], Path]) -> dict[str, str]:
    """The caller's, or else the default. `locate` turns the value of a `file` parameter into the path to read."""
    parameters = file.outline.parameters
    if missing := [one for one in parameters if given.get(one.key) is None and one.default is None]:
        raise InputError(
            f"{file.path} needs a value for {', '.join(one.key for one in missing)}.",
            fields={f"params.{one.key}": "needs a value." for one in missing},
            in_terminal="Give:" + "".join(f"\n  --params {one.key}=VALUE   {one.description}" for one in missing),
        )
    values = {}
    for one in parameters:
        value = value_text(file.in_its_folder(one.default or "") if given.get(one.key) is None else given[one.key])
        try:
            values[one.key] = read_text(locate(value)) if one.input_type == "file" else value
        except InputError as error:
            raise faulty(f"params.{one.key}", error.cause) from None
    return values


def doubts_about(file: RecipeFile, given: Mapping[str, Any]) -> Iterator[str]:
    """goose takes any value and any key, so these are only pointed out."""
    parameters = {one.key: one for one in file.outline.parameters}
    for key, value in given.items():
        if key not in parameters:
            yield f'The recipe has no parameter "{key}".{did_you_mean(key, parameters)}'
        elif (options := parameters[key].options) and value_text(value) not in options:
            yield f'The value of "{key}" is not one of {", ".join(options)}.'


def value_text(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, bool | dict | list) else str(value)
    return text.encode(errors="replace").decode()
