"""Where recipes are kept, and what runs one by its path, and so would break if it moved or changed."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import select

from forethought.config.settings import Settings
from forethought.errors import InputError, NotFound
from forethought.recipes.binding import value_text
from forethought.recipes.files import RecipeFile
from forethought.state.background import Schedule, Task, Watcher
from forethought.storage.database import Database
from forethought.storage.tables import schedules, watchers
from forethought.text.display import did_you_mean

SUFFIXES = (".yaml", ".yml", ".json")


def recipe_files(settings: Settings, folder: str | Path | None = None) -> list[Path]:
    return list(dict.fromkeys(file.resolve() for file in listed_files(settings, folder)))


def listed_files(settings: Settings, folder: str | Path | None = None) -> list[Path]:
    """The workspace's first. A folder's own folders are left out, since they hold sub-recipes."""
    if settings.confined:
        # A recipe can name programs, so a member has only the operator's.
        folder = settings.home / "recipes"
    elif folder is not None and not Path(folder).is_dir():
        raise InputError(f"{folder} is not a folder. Check the path.")
    usual = [settings.workspace / ".forethought" / "recipes", settings.workspace / "recipes", settings.home / "recipes"]
    files = [file for place in ([Path(folder)] if folder else usual) for file in sorted(place.glob("*"))]
    return [file for file in files if file.suffix.lower() in SUFFIXES and file.is_file()]


def find_recipe(name: str | Path, settings: Settings) -> Path:
    path = Path(name)
    if settings.confined:
        # A member is shown a recipe's file by its name alone.
        if found := [file for file in recipe_files(settings) if path in (file, Path(file.name))]:
            return found[0]
    elif path.suffix.lower() in SUFFIXES or len(path.parts) != 1 or len(path.name) > 200 or path.is_file():
        return path.resolve()
    known = {file.stem.lower(): file for file in reversed(recipe_files(settings))}
    if str(path).lower() not in known:
        hint, listing = did_you_mean(path.name, known), "`forethought recipe list` lists them."
        raise NotFound(f'There is no recipe "{name}".{hint}', in_terminal="" if hint else listing)
    return known[path.name.lower()]


@dataclass(frozen=True)
class RecipeUser:
    name: str
    task: Task | None = None
    # Whether it goes on working when a parameter is renamed.
    follows_keys: bool = False


def users_of(path: Path, database: Database, user: str, settings: Settings) -> Iterator[RecipeUser]:
    """Every user's schedules and watchers count, though only the caller's own are named. It blocks."""
    for table, kind in ((schedules, Schedule), (watchers, Watcher)):
        with database.read() as connection:
            rows = connection.execute(select(table.c.user, table.c.name, table.c.body).order_by(table.c.name)).all()
        for owner, name, body in rows:
            if (task := kind.model_validate_json(body)).recipe == str(path):
                word = kind.__name__.lower()
                named = f'the {word} "{name}"' if owner == user else f"another user's {word}"
                yield RecipeUser(named, task, follows_keys=owner == user and kind is Schedule)
    for link in listed_files(settings):
        if link.is_symlink() and link.resolve() == path:
            yield RecipeUser(f"the link {link}", follows_keys=True)
    for other in recipe_files(settings):
        with suppress(InputError):
            if other != path and RecipeFile(other).uses(path):
                yield RecipeUser(f"the recipe {other.name}")


def check_change(path: Path, was: str, text: str, given: Sequence[tuple[str, Mapping[str, object]]]) -> None:
    """Raises if the text is no recipe, or a task would fail or take a default in silence. `given` is by task."""
    parameters = RecipeFile(path, text=text).validate().parameters
    for user, values in given:
        for key in values.keys() - {one.key for one in parameters}:
            if _may_have(path, was, key):
                raise InputError(f'The parameter "{key}" must stay, since {user} gives it a value.')
        for one in parameters:
            if values.get(one.key) is None and one.default is None:
                raise InputError(f'The parameter "{one.key}" needs a default, since {user} gives it no value.')
            if values.get(one.key) is not None and one.value_of(value_text(values[one.key])) is None:
                raise InputError(f'The value that {user} gives to "{one.key}" is not {one.expects}.')


def _may_have(path: Path, text: str, key: str) -> bool:
    try:
        return any(one.key == key for one in RecipeFile(path, text=text).outline.parameters)
    except InputError:
        return True
