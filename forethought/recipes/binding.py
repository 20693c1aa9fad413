"""Makes the graph's input from a recipe file: its values, the settings that it may have, and its sub-recipes."""

import hashlib
import json
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from forethought.config.documents import read_text
from forethought.config.settings import Settings
from forethought.errors import InputError, faulty
from forethought.recipes.extensions import ExtensionTools, tools_of
from forethought.recipes.files import RecipeFile, Rendered
from forethought.recipes.format import Fields, Parameter, RetrySection, SubRecipeEntry
from forethought.recipes.permissions import Grants, Permissions, rules_asked_for
from forethought.state.limits import Limits, limit_text
from forethought.state.plan import Mark
from forethought.state.recipe import REQUEST_CHARACTERS, Recipe, Retry, SubRecipe, merged
from forethought.state.references import as_text
from forethought.state.scalars import spelled_places
from forethought.state.shapes import object_of
from forethought.text.display import did_you_mean
from forethought.text.words import valid_name

_KEYS = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY"}


@dataclass(frozen=True)
class BoundRecipe:
    recipe: Recipe
    # The settings that the file adds.
    overrides: dict[str, Any]
    asked: Permissions
    granted: bool
    lists_extensions: bool
    # What to say before the run, a sentence each.
    warnings: list[str]


def bind(
    file: RecipeFile,
    given: Mapping[str, Any],
    base: Recipe,
    settings: Settings,
    grants: Grants,
    locate: Callable[[str], Path],
) -> BoundRecipe:
    """`settings` are those of `base`. It blocks."""
    rendered = file.render(values_for(file, given, locate))
    fields = rendered.fields
    extension_tools = ExtensionTools() if fields.extensions is None else tools_of(fields.extensions)
    overrides, notices = overrides_of(fields, settings, may_raise=base.parent is None)
    notices = [*doubts_about(file, given), *extension_tools.notices, *notices]
    asked = permissions_of(file, fields)
    granted = not asked.are_needed or grants.has(asked)
    if not (granted or base.yes or (base.auto and not asked.rules)):
        notices.append(
            f"This version of the recipe has not been granted its permissions: {grant_command(file.path, given)}"
        )
    # A rule that asks or denies needs no grant.
    rules = [rule for rule in fields.permissions if rule.action != "allow"] + asked.rules * granted
    changes = {
        **_request(rendered),
        "file": str(file.path),
        "title": fields.title,
        "marks": sorted({*base.marks, *_marks_of_files(file, settings)}),
        "servers": extension_tools.servers,
        "sub_recipes": [sub_recipe(file, entry, None if base.yes else grants, notices) for entry in fields.sub_recipes],
        "response_schema": fields.response.json_schema,
        "retry": _retry(fields.retry) if fields.retry else None,
        "auto": base.auto or (asked.auto and (granted or base.yes)),
        "permissions": [*base.permissions, *rules],
        # The caller's options win over the file's. A sub-recipe's can only have narrowed its parent's.
        "settings": merged(base.settings, overrides) if base.parent else merged(overrides, base.settings),
    }
    if fields.extensions is not None:
        changes |= {"builtin_tools": extension_tools.builtin_tools, "connections": False}
    return BoundRecipe(
        base.model_copy(update=changes), overrides, asked, granted, fields.extensions is not None, notices
    )


def _request(rendered: Rendered) -> dict[str, Any]:
    prompt, instructions = rendered.fields.prompt, rendered.fields.instructions
    if not prompt.strip():
        prompt, instructions = ("", instructions) if rendered.plan else (instructions, "")
    if not (prompt.strip() or rendered.plan):
        raise InputError("With these values, the recipe's `prompt` and `instructions` are both empty.")
    if len(prompt) + len(instructions) > REQUEST_CHARACTERS:
        raise InputError(f"A recipe's prompt and instructions may have {REQUEST_CHARACTERS} characters, with values.")
    params = rendered.params if rendered.plan else {}
    request = {"prompt": prompt, "instructions": instructions.strip(), "plan": rendered.plan}
    return request | {"params": params, "spelled": list(spelled_places(params))}


def _marks_of_files(file: RecipeFile, settings: Settings) -> list[Mark]:
    if not any(one.input_type == "file" for one in file.outline.parameters):
        return []
    return ["workspace"] if settings.trusted else ["workspace", "untrusted"]


def _retry(section: RetrySection) -> Retry:
    return Retry(**section.model_dump() | {"checks": [check.command for check in section.checks]})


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


def overrides_of(fields: Fields, settings: Settings, may_raise: bool) -> tuple[dict[str, Any], list[str]]:
    """With a sentence for each that is not honoured. A limit that the user has set is only ever lowered."""
    overrides: dict[str, Any] = {"persona": fields.persona} if fields.persona else {}
    model, notices = _model(fields, settings)
    overrides |= {"model": model} if model else {}
    if fields.settings.temperature is not None:
        overrides["model_settings"] = {"options": {"temperature": fields.settings.temperature}}
    for name, wanted in _limits(fields).items():
        ceiling = getattr(settings.limits, name)
        is_fixed = ceiling is not None and (name in settings.limits.model_fields_set or not may_raise)
        if not is_fixed or wanted < ceiling:
            overrides.setdefault("limits", {})[name] = wanted
        elif wanted > ceiling:
            asked, own = limit_text(name, wanted), limit_text(name, ceiling)
            notices.append(f"The recipe asks for the limit {name}={asked}, and gets your {own}.")
    sections = {"planning": _planning(fields, settings), "confidence": fields.confidence.model_dump(exclude_unset=True)}
    return overrides | {name: values for name, values in sections.items() if values}, notices


def _planning(fields: Fields, settings: Settings) -> dict[str, Any]:
    """A file cannot bring back a tool that the user has forbidden, or skip their review."""
    asked, own = fields.planning.model_dump(exclude_unset=True), settings.planning
    if "forbidden_tools" in asked:
        asked["forbidden_tools"] = [*own.forbidden_tools, *asked["forbidden_tools"]]
    return {name: value for name, value in asked.items() if name != "mode" or own.mode != "interactive"}


def _limits(fields: Fields) -> dict[str, Any]:
    limits: dict[str, Any] = {"rounds": fields.settings.max_turns} if fields.settings.max_turns else {}
    if (longest := max((one.timeout or 0 for one in fields.extensions or []), default=0)) > Limits().step_seconds:
        limits["step_seconds"] = longest
    return limits | fields.limits.model_dump(exclude_unset=True, exclude_none=True)


def _model(fields: Fields, settings: Settings) -> tuple[str, list[str]]:
    """A file does not choose where the user's data goes: only a provider that they have set up is used."""
    own, name = settings.model.partition(":")[0], fields.settings.goose_model
    provider = fields.settings.goose_provider.lower() or own
    if not name and provider == own:
        return "", []
    if name and provider in _KEYS and (provider == own or _KEYS[provider] in settings.keys):
        return f"{provider}:{name}", []
    asked = ":".join(filter(None, [fields.settings.goose_provider, name]))
    return "", [f"The recipe asks for the model {asked}, which is not set up here, so your own is used."]


def permissions_of(file: RecipeFile, fields: Fields) -> Permissions:
    """They hold for its sub-recipes too, so the version takes in those whose paths only the values give."""
    versions = [file.version()]
    for entry in fields.sub_recipes:
        with suppress(InputError):
            versions.append(file.sub_recipe_file(entry).version())
    version = hashlib.sha256(repr(versions).encode()).hexdigest()[:16]
    rules = rules_asked_for(fields, tools_of(fields.extensions or []).servers)
    return Permissions(file.path, version, rules, fields.auto)


def grant_command(path: Path, given: Mapping[str, Any]) -> str:
    command = ["forethought", "recipe", "grant", str(path)]
    params = [word for key, value in given.items() for word in ("--params", f"{key}={value}")]
    return shlex.join(command + params) if len(as_text(params)) < 500 else f"{shlex.join(command)} --params ..."


def sub_recipe(parent: RecipeFile, entry: SubRecipeEntry, grants: Grants | None, notices: list[str]) -> SubRecipe:
    """Adds to `notices` what cannot be honoured, and with `grants`, what has not been granted."""
    path = parent.sub_recipe_path(entry)
    sub = SubRecipe(
        name=valid_name(entry.name),
        file=str(path),
        version="",
        description=entry.description,
        values=entry.values,
        parameters=object_of({}),
        one_at_a_time=entry.sequential_when_repeated,
    )
    try:
        file = parent.sub_recipe_file(entry)
        fields = file.validate(entry.values)
    except InputError as error:
        notices.append(f'The sub-recipe "{entry.name}" will fail if it is called. {error}')
        return sub
    notices += [f'In "{entry.name}": {notice}' for notice in tools_of(fields.extensions or []).notices]
    if grants and (asked := permissions_of(file, fields)).are_needed and not grants.has(asked):
        notices.append(f'"{entry.name}" has permissions of its own. To grant them: {grant_command(path, entry.values)}')
    open_ones = [one for one in fields.parameters if one.key not in entry.values]
    takes = {one.key: {"description": _described(one)} if one in open_ones else {} for one in fields.parameters}
    described = {
        "version": file.version(),
        "description": entry.description or file.outline.description,
        "parameters": object_of(takes, [one.key for one in open_ones if one.default is None]),
        "response_schema": fields.response.json_schema,
    }
    return sub.model_copy(update=described)


def _described(parameter: Parameter) -> str:
    return f"{parameter.description} ({parameter.expects})" if parameter.expects else parameter.description
