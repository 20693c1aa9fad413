"""Where recipes are kept."""

from pathlib import Path

from forethought.config.settings import Settings
from forethought.errors import InputError, NotFound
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
