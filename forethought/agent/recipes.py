"""`agent.recipes`: finds, checks, renders and saves recipe files, and grants their permissions."""

import builtins
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from forethought.config.loading import load_settings
from forethought.config.personas import load_persona
from forethought.config.settings import Settings
from forethought.errors import InputError, ToolError
from forethought.recipes.format import Parameter
from forethought.runtime.records import Records
from forethought.safety.confinement import refuse_to_members
from forethought.state.recipe import Recipe
from forethought.state.rules import Rule
from forethought.storage.database import in_thread
from forethought.tools.workspace import Workspace

if TYPE_CHECKING:
    from forethought.agent.driver import Driver
    from forethought.recipes.binding import Bound
    from forethought.recipes.files import RecipeFile


class RecipeInfo(BaseModel):
    file: str
    title: str = ""
    description: str = ""
    parameters: list[Parameter] = []
    has_plan: bool = False
    # What cannot be honoured, a sentence each.
    notices: list[str] = []
    # Why the file is not valid. Only `list` gives such a one.
    error: str | None = None


class Grant(BaseModel):
    """What a recipe asks to do unasked, with these parameters and in this version."""

    file: str
    version: str
    rules: list[Rule]
    granted: bool


@dataclass(frozen=True)
class Recipes:
    """A recipe is given by its path, or by the name of a file in one of the recipe folders."""

    _base: Recipe
    _settings: Settings
    _records: Callable[[], Awaitable[Records]]
    _driver: Callable[[], Awaitable["Driver"]]

    async def list(self, folder: str | Path | None = None) -> list[RecipeInfo]:
        """Those of the workspace and of the home, or of one folder."""
        from forethought.recipes.finding import recipe_files

        def described(path: Path) -> RecipeInfo:
            try:
                return self._describe(path)
            except InputError as error:
                return RecipeInfo(file=str(path), error=str(error))

        return await in_thread(lambda: [described(path) for path in recipe_files(self._settings, folder)])

    async def validate(self, recipe: str | Path) -> RecipeInfo:
        """Raises `InputError` if it is not valid."""
        return await in_thread(self._describe, recipe)

    async def render(self, recipe: str | Path, params: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """The file's fields, with the values filled in. Nothing runs."""
        from forethought.recipes.values import values_for

        file = await in_thread(_read, recipe, self._settings)
        return await in_thread(
            lambda: file.render(values_for(file, params or {}, _from(Path(), self._settings))).document
        )

    async def permissions(self, recipe: str | Path, params: Mapping[str, Any] | None = None) -> Grant:
        bound = await in_thread(bind_file, await self._records(), self._settings, recipe, params or {}, self._base)
        return Grant(
            file=str(bound.asked.file), version=bound.asked.version, rules=bound.asked.rules, granted=bound.granted
        )

    async def grant(self, permissions: Grant) -> None:
        """Takes what `permissions` gave, so that a change to the file since it was read is not granted."""
        from forethought.recipes.permissions import Grants, Permissions

        refuse_to_members(self._settings, "grant a recipe its permissions")
        records, asked = (
            await self._records(),
            Permissions(Path(permissions.file), permissions.version, permissions.rules),
        )
        await in_thread(Grants(records.database, records.user).add, asked)

    async def revoke(self, recipe: str | Path) -> None:
        from forethought.recipes.finding import find_recipe
        from forethought.recipes.permissions import Grants

        refuse_to_members(self._settings, "revoke a recipe's permissions")
        records, path = await self._records(), await in_thread(find_recipe, recipe, self._settings)
        if not await in_thread(Grants(records.database, records.user).revoke, path):
            raise InputError(f"{path} has no grant.")

    async def save(self, thread: str, file: str | Path | None = None, turn: int | None = None) -> Path:
        """Writes a turn that went well as a recipe, by default into the home's folder. Gives its path."""
        from forethought.recipes.saving import save_recipe
        from forethought.storage.ledger import read_entries

        refuse_to_members(self._settings, "add a recipe")
        records, resources = await self._records(), (await self._driver()).resources

        def save() -> Path:
            run = records.turn(thread, turn)
            has = resources.equip(run.recipe)
            return save_recipe(run, read_entries(records.database, run.id), has.tools, has.settings, file)

        return await in_thread(save)

    def _describe(self, recipe: str | Path) -> RecipeInfo:
        from forethought.recipes.extensions import toolset_of
        from forethought.recipes.overrides import overrides_of
        from forethought.recipes.sub_recipes import sub_recipe

        file = _read(recipe, self._settings)
        fields = file.validate()
        notices: builtins.list[str] = toolset_of(fields.extensions or []).notices
        for entry in (entry for entry in file.outline.sub_recipes if "{" not in file.in_its_folder(entry.path)):
            sub_recipe(file, entry, None, notices)
        if fields.persona and fields.persona == file.outline.persona:
            load_persona(fields.persona, self._settings.home)
        return RecipeInfo(
            file=str(file.path),
            **file.outline.model_dump(include={"title", "description", "parameters"}),
            has_plan=fields.plan is not None,
            notices=notices + overrides_of(fields, self._settings, may_raise=True)[1],
        )


def bind_file(
    records: Records, own: Settings, recipe: str | Path, params: Mapping[str, Any], base: Recipe, folder: Path = Path()
) -> "Bound":
    """`own` are the agent's settings, and a `file` parameter is relative to `folder`. It blocks."""
    from forethought.recipes.binding import bind
    from forethought.recipes.permissions import grants_of

    settings = load_settings(Path(base.workspace or "."), own.home, base.settings)
    grants = grants_of(records.database, records.user, settings)
    return bind(_read(recipe, own), params, base, settings, grants, _from(folder, settings))


def _read(recipe: str | Path, settings: Settings) -> "RecipeFile":
    from forethought.recipes.files import RecipeFile
    from forethought.recipes.finding import find_recipe

    return RecipeFile(find_recipe(recipe, settings))


def _from(folder: Path, settings: Settings) -> Callable[[str], Path]:
    from os.path import expanduser

    def in_the_workspace(path: str) -> Path:
        try:
            return Workspace(settings.workspace, settings.home).resolve(path)
        except ToolError as error:
            raise InputError(str(error)) from None

    # Path.expanduser raises on the name of a user who does not exist.
    return in_the_workspace if settings.confined else lambda path: folder / expanduser(path.replace("\0", ""))  # noqa: PTH111
