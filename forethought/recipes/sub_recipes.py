"""What a parent needs to know of its sub-recipes before it runs."""

import hashlib
import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from forethought.errors import InputError
from forethought.recipes.extensions import toolset_of
from forethought.recipes.files import RecipeFile
from forethought.recipes.format import Fields, Parameter, SubRecipeEntry
from forethought.recipes.permissions import Grants, Permissions, rules_asked_for
from forethought.state.recipe import SubRecipe
from forethought.state.references import as_text
from forethought.state.shapes import object_of
from forethought.text.words import valid_name


def permissions_of(file: RecipeFile, fields: Fields) -> Permissions:
    """They hold for its sub-recipes too, so the version takes in those whose paths only the values give."""
    versions = [file.version()]
    for entry in fields.sub_recipes:
        with suppress(InputError):
            versions.append(file.sub_recipe_file(entry).version())
    version = hashlib.sha256(repr(versions).encode()).hexdigest()[:16]
    return Permissions(file.path, version, rules_asked_for(fields, toolset_of(fields.extensions or []).servers))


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
    notices += [f'In "{entry.name}": {notice}' for notice in toolset_of(fields.extensions or []).notices]
    if grants and (asked := permissions_of(file, fields)).rules and not grants.has(asked):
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
