"""`agent.recipes`: finds, checks, renders, saves and changes recipe files, and grants their permissions."""

import builtins
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from os.path import expanduser
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from forethought.config.documents import read_text
from forethought.config.loading import load_settings
from forethought.config.personas import load_persona
from forethought.config.settings import Settings, refuse_to_members
from forethought.context import UserContext
from forethought.errors import InputError, ToolError
from forethought.recipes.binding import BoundRecipe, bind, overrides_of, sub_recipe, values_for
from forethought.recipes.editing import free_path, replace_text, stem_for, with_parameters, with_title
from forethought.recipes.extensions import tools_of
from forethought.recipes.files import RecipeFile
from forethought.recipes.finding import SUFFIXES, RecipeUser, check_change, find_recipe, recipe_files, users_of
from forethought.recipes.format import Parameter
from forethought.recipes.permissions import Grants, Permissions, grants_of
from forethought.recipes.saving import save_recipe
from forethought.state.background import Schedule
from forethought.state.recipe import Recipe
from forethought.state.references import as_text
from forethought.state.rules import Rule
from forethought.state.run import Run
from forethought.storage.database import Database
from forethought.storage.schedules import Schedules
from forethought.system.threads import in_thread
from forethought.tools.workspace import Workspace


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
    auto: bool = False

    @property
    def meanings(self) -> list[str]:
        """Each thing that it asks for, in words."""
        auto = "auto: edit files and run commands in the sandbox, also where untrusted text shaped them"
        return [auto] * self.auto + [rule.meaning for rule in self.rules]


@dataclass(frozen=True)
class Recipes:
    """A recipe is given by its path, or by the name of a file in one of the recipe folders."""

    _context: UserContext
    # Gives the fields of the recipe that a turn comes to, with those parameters.
    _recipe_of: Callable[[Run, Mapping[str, str] | None], Awaitable[dict[str, Any]]]

    @property
    def _settings(self) -> Settings:
        return self._context.initial_settings

    async def list(self, folder: str | Path | None = None) -> list[RecipeInfo]:
        """Those of the workspace and of the home, or of one folder."""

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
        file = await in_thread(_read, recipe, self._settings)
        return await in_thread(
            lambda: file.render(values_for(file, params or {}, _from(Path(), self._settings))).document
        )

    async def permissions(self, recipe: str | Path, params: Mapping[str, Any] | None = None) -> Grant:
        database = await self._context.database()
        bound = await in_thread(bind_file, database, self._settings, recipe, params or {}, self._context.base)
        asked = bound.asked
        return Grant(
            file=str(asked.file), version=asked.version, rules=asked.rules, granted=bound.granted, auto=asked.auto
        )

    async def grant(self, permissions: Grant) -> None:
        """Takes what `permissions` gave, so that a change to the file since it was read is not granted."""
        refuse_to_members(self._settings, "grant a recipe its permissions")
        await in_thread((await self._grants()).add, _as_asked(permissions))

    async def revoke(self, recipe: str | Path | Grant) -> None:
        """Every grant of a file, or only the one that `permissions` gave."""
        refuse_to_members(self._settings, "revoke a recipe's permissions")
        granted = _as_asked(recipe) if isinstance(recipe, Grant) else await self._path(recipe)
        if not await in_thread((await self._grants()).revoke, granted):
            raise InputError(f"{granted} has no grant." if isinstance(granted, Path) else "These values have no grant.")

    async def grants(self, recipe: str | Path) -> int:
        """How many the file has, for any version and values."""
        return await in_thread((await self._grants()).count, await self._path(recipe))

    async def save(
        self,
        thread: str,
        file: str | Path | None = None,
        turn: int | None = None,
        *,
        name: str | None = None,
        parameters: Mapping[str, str] | None = None,
    ) -> Path:
        """Writes a turn that went well as a recipe, by default into the home's folder. Gives its path.

        `parameters` has the request's values that are to be asked for, by key. Left out, they are those of `suggest`.
        """
        document = await self._document(thread, turn, parameters)
        return await in_thread(save_recipe, document, self._settings.home, file, name)

    async def suggest(self, thread: str, turn: int | None = None) -> dict[str, str]:
        """The parameters that `save` would find, with their values."""
        return {one["key"]: as_text(one["default"]) for one in (await self._document(thread, turn, None))["parameters"]}

    async def text(self, recipe: str | Path) -> str:
        refuse_to_members(self._settings, "read a recipe's file")
        return await in_thread(read_text, await self._path(recipe))

    async def edit(self, recipe: str | Path, text: str, was: str | None = None) -> None:
        """Replaces the file's text with a valid recipe. With `was`, only if that is what it still holds."""
        await self._replace(await self._path(recipe), await self.text(recipe) if was is None else was, text, {})

    async def edit_parameters(self, recipe: str | Path, changes: Mapping[str, Mapping[str, Any]]) -> None:
        """New fields by a parameter's present key. A `key` renames it wherever it is used, and None removes a field."""
        await self.validate(recipe)
        text = with_parameters(was := await self.text(recipe), changes)
        renamed = {key: fields["key"] for key, fields in changes.items() if fields.get("key", key) != key}
        await self._replace(await self._path(recipe), was, text, renamed)

    async def _replace(self, path: Path, was: str, text: str, renamed: Mapping[str, str]) -> None:
        """The values that its schedules give follow the keys that are renamed."""
        refuse_to_members(self._settings, "change a recipe")
        schedules, users = Schedules(await self._context.database(), self._context.user), await self._users(path)
        if renamed and (others := [user.name for user in users if not user.follows_keys]):
            raise InputError(f"A parameter keeps its name while the recipe is used by {', '.join(others)}.")

        def moved(params: Mapping[str, Any]) -> dict[str, Any]:
            return {renamed.get(key, key): value for key, value in params.items()}

        def replace() -> None:
            given = [(user.name, moved(user.task.params)) for user in users if user.task]
            check_change(path, was, text, given)
            replace_text(path, was, text)
            for name in (user.task.name for user in users if renamed and isinstance(user.task, Schedule)):
                schedules.change(name, lambda old: old.model_copy(update={"params": moved(old.params)}))

        await in_thread(replace)

    async def rename(self, recipe: str | Path, name: str) -> Path:
        """Gives it that title, and its file a name to match unless something runs it by its path. Gives the path."""
        path, stem = await self._path(recipe), stem_for(name)
        await self.validate(path)
        await self.edit(path, with_title(was := await self.text(path), name.strip()), was)
        if await self.users(path):
            return path
        await in_thread((await self._grants()).revoke, path)
        return await in_thread(lambda: path.rename(free_path(path.with_stem(stem), path)))

    async def delete(self, recipe: str | Path) -> None:
        """The file and its grants. It is refused while the recipe has `users`."""
        refuse_to_members(self._settings, "delete a recipe")
        path = await self._path(recipe)
        if users := await self.users(path):
            raise InputError(f"{path.name} is used by {', '.join(users)}. Remove or change that first.")
        try:
            await in_thread(path.unlink)
        except OSError as error:
            raise InputError(f"{path} cannot be deleted: {error.strerror}.") from None
        await in_thread((await self._grants()).revoke, path)

    async def users(self, recipe: str | Path) -> builtins.list[str]:
        """The schedules, watchers, links and listed recipes that run it, in words."""
        return [user.name for user in await self._users(await self._path(recipe))]

    async def _users(self, path: Path) -> builtins.list[RecipeUser]:
        database = await self._context.database()
        return await in_thread(lambda: [*users_of(path, database, self._context.user, self._settings)])

    async def _document(self, thread: str, turn: int | None, parameters: Mapping[str, str] | None) -> dict[str, Any]:
        refuse_to_members(self._settings, "add a recipe")
        return await self._recipe_of(await self._context.turn(thread, turn), parameters)

    async def _path(self, recipe: str | Path) -> Path:
        if (path := await in_thread(find_recipe, recipe, self._settings)).suffix.lower() not in SUFFIXES:
            raise InputError(f"{path} is no recipe. The name of one ends in {', '.join(SUFFIXES)}.")
        return path

    async def _grants(self) -> Grants:
        return Grants(await self._context.database(), self._context.user)

    def _describe(self, recipe: str | Path) -> RecipeInfo:
        file = _read(recipe, self._settings)
        fields = file.validate()
        notices: builtins.list[str] = tools_of(fields.extensions or []).notices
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
    database: Database,
    own: Settings,
    recipe: str | Path,
    params: Mapping[str, Any],
    base: Recipe,
    folder: Path = Path(),
) -> BoundRecipe:
    """`own` are the agent's settings, and a `file` parameter is relative to `folder`. It blocks."""
    settings = load_settings(Path(base.workspace or "."), own.home, base.settings)
    grants = grants_of(database, database.user, settings)
    return bind(_read(recipe, own), params, base, settings, grants, _from(folder, settings))


def _as_asked(grant: Grant) -> Permissions:
    return Permissions(Path(grant.file), grant.version, grant.rules, grant.auto)


def _read(recipe: str | Path, settings: Settings) -> RecipeFile:
    return RecipeFile(find_recipe(recipe, settings))


def _from(folder: Path, settings: Settings) -> Callable[[str], Path]:
    def in_the_workspace(path: str) -> Path:
        try:
            return Workspace(settings.workspace, settings.home).resolve(path)
        except ToolError as error:
            raise InputError(str(error)) from None

    # Path.expanduser raises on the name of a user who does not exist.
    return in_the_workspace if settings.confined else lambda path: folder / expanduser(path.replace("\0", ""))  # noqa: PTH111
