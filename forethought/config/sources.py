"""Turns each source of settings (flags, variables, files) into checked values that know where they came from."""

import asyncio
import io
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, SecretStr, ValidationError

from forethought.config.documents import causes_by_place, describe_errors, read_document, read_text
from forethought.config.settings import Settings
from forethought.errors import InputError, ToolError
from forethought.state.rules import Policy

_Model = TypeVar("_Model", bound=BaseModel)

_SET_ELSEWHERE = {
    "home": "Set FORETHOUGHT_HOME.",
    "workspace": "Pass --workspace.",
    "trusted": "Run `forethought trust DIR`.",
    "confined": "It holds for the members of a team.",
    "policy": "Put the rules in policy.yaml, beside config.yaml.",
    "keys": "Set a variable such as OPENAI_API_KEY, in the environment or in .env.",
    "ignored": "Remove it.",
}
_DEFAULTS = {name: field.default for name, field in Settings.model_fields.items() if name not in _SET_ELSEWHERE}
_OPTION_PREFIX = "FORETHOUGHT_MODEL_SETTINGS__OPTIONS__"


class SettingValue(NamedTuple):
    """One value for one setting."""

    path: tuple[str, ...]
    value: Any
    # As a person would look for it: "limits.rounds in /x/config.yaml".
    origin: str


def validated(model: type[_Model], values: Any, source: str) -> _Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        message = "\n".join(f"{source}: {problem}" for problem in describe_errors(error, model))
        raise InputError(message, fields=causes_by_place(error, model)) from None


def nest(choices: Iterable[SettingValue]) -> dict[str, Any]:
    """The choices as nested mappings. A later one wins."""
    values: dict[str, Any] = {}
    for (*parents, name), value, _ in choices:
        section = values
        for parent in parents:
            if not isinstance(section.get(parent), dict):
                section[parent] = {}
            section = section[parent]
        section[name] = value
    return values


def from_mapping(values: Mapping[str, Any], source: str) -> list[SettingValue]:
    given = {name: value for name, value in values.items() if value is not None}
    settings = validated(Settings, {"home": Path(), "workspace": Path()} | given, source)
    checked = settings.model_dump(include=set(given), exclude_unset=True)
    return [SettingValue(path, value, f"{'.'.join(path)} in {source}") for path, value in _leaves(checked)]


def _leaves(values: Mapping[str, Any], above: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _leaves(value, (*above, name))
        else:
            yield (*above, name), value


def from_config(values: Any, source: str) -> list[SettingValue]:
    if values is None:
        return []
    if not isinstance(values, Mapping):
        raise InputError(f"{source} should hold `name: value` lines, such as `model: local`.")
    for name, way_out in _SET_ELSEWHERE.items():
        if name in values:
            raise InputError(f"{source}: {name} cannot be set here. {way_out}")
    return from_mapping(values, source)


def from_config_file(path: Path) -> list[SettingValue]:
    return from_config(read_document(path), str(path)) if path.is_file() else []


def from_variables(variables: Mapping[str, str], source: str) -> list[SettingValue]:
    """An empty variable counts as unset."""
    choices = []
    given = {name: text.strip() for name, text in variables.items() if text.strip()}
    for name, path in _variable_paths(given).items():
        origin = f"{name} in {source}"
        values = nest([SettingValue(path, _variable_value(path, given[name], origin), origin)])
        choices += [choice._replace(origin=origin) for choice in from_mapping(values, origin)]
    keys = [name for name in given if name.endswith("_API_KEY")]
    return choices + [SettingValue(("keys", name), SecretStr(given[name]), f"{name} in {source}") for name in keys]


@cache
def _settings_variables() -> dict[str, tuple[str, ...]]:
    sections = {name: type(default) for name, default in _DEFAULTS.items() if isinstance(default, BaseModel)}
    paths: list[tuple[str, ...]] = [(name,) for name in _DEFAULTS]
    paths += [(section, name) for section, model in sections.items() for name in model.model_fields]
    # The more specific variable comes later, and so wins.
    return {"OPENAI_BASE_URL": ("base_url",), **{"FORETHOUGHT_" + "__".join(path).upper(): path for path in paths}}


def _variable_paths(names: Mapping[str, str]) -> dict[str, tuple[str, ...]]:
    known = dict(_settings_variables())
    for name in names:
        if name.startswith(_OPTION_PREFIX):
            known[name] = ("model_settings", "options", *name.removeprefix(_OPTION_PREFIX).lower().split("__"))
    return {name: path for name, path in known.items() if name in names}


def _variable_value(path: tuple[str, ...], text: str, origin: str) -> Any:
    if path == ("fallback_models",) and not text.startswith("["):
        return [name.strip() for name in text.split(",") if name.strip()]
    if not isinstance(_DEFAULTS[path[0]], BaseModel | list | dict):
        return text
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        if text.startswith(("[", "{")):
            raise InputError(f"{origin} is not valid JSON. Put names and text in double quotes.") from None
        return text


def read_env_file(path: Path, expand: bool = False) -> dict[str, str]:
    """`expand` fills in `${NAME}` from the environment, which is safe only for a file that the user vouches for."""
    if not path.is_file():
        return {}
    from dotenv import dotenv_values

    values = dotenv_values(stream=io.StringIO(read_text(path), newline=None), interpolate=expand)
    return {name: value for name, value in values.items() if value}


def read_policy(path: Path) -> Policy:
    document = read_document(path)
    return Policy() if document is None else validated(Policy, document, str(path))


def yaml_file(folder: Path, stem: str) -> Path:
    """Both usual endings count: a policy that is silently passed over would protect nothing."""
    usual, short = folder / f"{stem}.yaml", folder / f"{stem}.yml"
    if usual.exists() and short.exists():
        raise InputError(f"{folder} holds both {usual.name} and {short.name}. Keep one.")
    return short if short.exists() else usual


def read_variables(settings: Settings) -> dict[str, str]:
    """The environment, over a trusted workspace's .env, over the home's. It blocks."""
    local = read_env_file(settings.workspace / ".env", expand=True) if settings.trusted else {}
    given = {name: value.strip() for name, value in os.environ.items() if value.strip()}
    return read_env_file(settings.home / ".env", expand=True) | local | given


async def credential(settings: Settings, variable: str) -> str:
    if value := (await asyncio.to_thread(read_variables, settings)).get(variable):
        return value
    raise ToolError(f"The variable {variable} is not set. Put it in the environment or in the home's .env.")
