"""Makes the graph's input from a recipe file, its values, and the options of whoever runs it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from forethought.config.settings import Settings
from forethought.errors import InputError
from forethought.recipes.extensions import Toolset, toolset_of
from forethought.recipes.files import RecipeFile, Rendered
from forethought.recipes.format import RetrySection
from forethought.recipes.overrides import overrides_of
from forethought.recipes.permissions import Grants, Permissions
from forethought.recipes.sub_recipes import grant_command, permissions_of, sub_recipe
from forethought.recipes.values import doubts_about, values_for
from forethought.state.plan import Mark
from forethought.state.recipe import REQUEST_CHARACTERS, Recipe, Retry, merged
from forethought.state.scalars import spelled_places


@dataclass(frozen=True)
class Bound:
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
) -> Bound:
    """`settings` are those of `base`. It blocks."""
    rendered = file.render(values_for(file, given, locate))
    fields = rendered.fields
    toolset = Toolset() if fields.extensions is None else toolset_of(fields.extensions)
    overrides, notices = overrides_of(fields, settings, may_raise=base.parent is None)
    notices = [*doubts_about(file, given), *toolset.notices, *notices]
    asked = permissions_of(file, fields)
    granted = not asked.rules or grants.has(asked)
    if not granted and not base.yes:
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
        "servers": toolset.servers,
        "sub_recipes": [sub_recipe(file, entry, None if base.yes else grants, notices) for entry in fields.sub_recipes],
        "response_schema": fields.response.json_schema,
        "retry": _retry(fields.retry) if fields.retry else None,
        "permissions": [*base.permissions, *rules],
        # The caller's options win over the file's. A sub-recipe's can only have narrowed its parent's.
        "settings": merged(base.settings, overrides) if base.parent else merged(overrides, base.settings),
    }
    if fields.extensions is not None:
        changes |= {"builtin_tools": toolset.builtin_tools, "connections": False}
    return Bound(base.model_copy(update=changes), overrides, asked, granted, fields.extensions is not None, notices)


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
