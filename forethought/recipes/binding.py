"""Makes the graph's input from a recipe file, its values, and the options of whoever runs it."""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from forethought.config.settings import Settings
from forethought.connections.names import valid_name
from forethought.errors import InputError
from forethought.recipes.extensions import Toolset, toolset_of
from forethought.recipes.files import RecipeFile, Rendered
from forethought.recipes.format import RetrySection, SubRecipeEntry
from forethought.recipes.overrides import overrides_of
from forethought.recipes.permissions import Grants, Permissions, rules_asked_for
from forethought.recipes.values import doubts_about, values_for
from forethought.state.plan import Mark
from forethought.state.recipe import Recipe, Retry, SubRecipe, merged
from forethought.state.shapes import object_of

REQUEST_CHARACTERS = 200_000


@dataclass(frozen=True)
class Bound:
    recipe: Recipe
    # The settings that the file adds.
    overrides: dict[str, Any]
    asked: Permissions
    granted: bool
    lists_extensions: bool
    # What cannot be honoured, a sentence each.
    notices: list[str]

    @property
    def warnings(self) -> list[str]:
        """What to say before the run."""
        if self.granted or self.recipe.yes:
            return self.notices
        command = f"forethought recipe grant {shlex.quote(self.recipe.file)}"
        return [*self.notices, f"This version of the recipe has not been granted its permissions. To do so: {command}"]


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
    asked = Permissions(file.path, file.version(), rules_asked_for(fields, toolset.servers))
    granted = not asked.rules or grants.has(asked)
    # A rule that asks or denies needs no grant.
    rules = [rule for rule in fields.permissions if rule.action != "allow"] + asked.rules * granted
    changes = {
        **_request(rendered),
        "file": str(file.path),
        "title": fields.title,
        "marks": sorted({*base.marks, *_marks_of_files(file, settings)}),
        "servers": toolset.servers,
        "sub_recipes": [_sub_recipe(file, entry, notices) for entry in fields.sub_recipes],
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
    if len(prompt) + len(instructions) > REQUEST_CHARACTERS:
        raise InputError(f"A recipe's prompt and instructions may have {REQUEST_CHARACTERS} characters, with values.")
    params = rendered.params if rendered.plan else {}
    return {"prompt": prompt, "instructions": instructions.strip(), "plan": rendered.plan, "params": params}


def _marks_of_files(file: RecipeFile, settings: Settings) -> list[Mark]:
    if not any(one.input_type == "file" for one in file.outline.parameters):
        return []
    return ["workspace"] if settings.trusted else ["workspace", "untrusted"]


def _retry(section: RetrySection) -> Retry:
    return Retry(**section.model_dump() | {"checks": [check.command for check in section.checks]})


def _sub_recipe(parent: RecipeFile, entry: SubRecipeEntry, notices: list[str]) -> SubRecipe:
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
        file = RecipeFile(path)
        fields = file.validate()
    except InputError as error:
        notices.append(f'The sub-recipe "{entry.name}" will fail if it is called. {error}')
        return sub
    notices += [f'In "{entry.name}": {notice}' for notice in toolset_of(fields.extensions or []).notices]
    open_ones = [one for one in fields.parameters if one.key not in entry.values]
    takes = {one.key: {"description": one.description} if one in open_ones else {} for one in fields.parameters}
    described = {
        "version": file.version(),
        "description": entry.description or file.outline.description,
        "parameters": object_of(takes, [one.key for one in open_ones if one.default is None]),
        "response_schema": fields.response.json_schema,
    }
    return sub.model_copy(update=described)
