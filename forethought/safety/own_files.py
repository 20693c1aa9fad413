"""The agent's settings, policies and records that may lie in the workspace under ordinary names."""

from pathlib import Path

from forethought.config.settings import Settings
from forethought.state.recipe import Recipe
from forethought.storage.database import locate

_USUAL_FILES = ("policy.y*ml", "config.y*ml", "trusted.json", "mcp.json")


def own_files(settings: Settings, recipe: Recipe) -> frozenset[Path]:
    """Files that were given by their paths, the database, and whatever the usual files are links to. It blocks."""
    database = locate(settings.home, settings.database_url)
    files = [Path(f"{database.resolve()}{end}") for end in ("", "-wal", "-shm")] if isinstance(database, Path) else []
    if isinstance(policy := recipe.settings.get("policy"), str):
        files.append(Path(policy))
    files += map(Path, recipe.mcp_configs)
    for folder in (settings.home, settings.workspace / ".forethought"):
        files += [file for pattern in _USUAL_FILES for file in folder.glob(pattern)]
    return frozenset(file.resolve() for file in files)
