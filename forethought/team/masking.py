"""Takes the operator's paths out of what a member is shown. The records keep them, since runs need them."""

import json
import re
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from pydantic import BaseModel

import forethought
from forethought.config.settings import Settings
from forethought.recipes import recipe_files
from forethought.state.recipe import Recipe
from forethought.storage.database import locate

T = TypeVar("T")

HIDDEN = "[server]"
# A path starts a word, or follows an escape in JSON text.
_START = r"(?:(?<![\w.~-])|(?<=\\[nrt])|(?<=\\u[0-9a-f]{4}))"
_END = r"(?![\w@+-]|\.\w)"


class PathMask:
    """A file of the workspace becomes ./NAME and a recipe its file's name, by which the member can name them again."""

    def __init__(self, settings: Settings, base: Recipe) -> None:
        """`base` has the agent's own files. It blocks."""
        shown = dict.fromkeys(_operators_folders(settings, base), HIDDEN)
        shown |= {file: file.name for file in recipe_files(settings)} | {settings.workspace: "."}
        self._shown = {spelling: name for path, name in shown.items() for spelling in _spellings(str(path))}
        longest_first = "|".join(map(re.escape, sorted(self._shown, key=len, reverse=True)))
        scratch = re.escape(str(Path(tempfile.gettempdir(), "_"))[:-1]) + r"(?:forethought-[\w-]+|tmp\w{8})"
        self._paths = re.compile(f"{_START}(?:{longest_first}|{scratch}){_END}")

    def __call__(self, value: T) -> T:
        """A copy of a text, or of the models and collections that hold texts."""
        masked: Any = value
        if isinstance(value, str):
            masked = self._paths.sub(lambda found: self._shown.get(found[0], HIDDEN), value)
        elif isinstance(value, BaseModel):
            masked = value.model_copy(update={name: new for name, old in value if (new := self(old)) != old})
        elif isinstance(value, dict):
            masked = {self(key): self(item) for key, item in value.items()}
        elif isinstance(value, list):
            masked = list(map(self, value))
        return masked  # type: ignore[no-any-return]


def _operators_folders(settings: Settings, base: Recipe) -> set[Path]:
    database, policy = locate(settings.home, settings.database_url), base.settings.get("policy")
    files = [*base.tool_files, *base.mcp_configs, *recipe_files(settings), database, policy]
    libraries = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
    around: list[str | Path] = [
        *libraries,
        sys.prefix,
        Path(forethought.__file__).parents[1],
        Path.cwd(),
        tempfile.gettempdir(),
    ]
    around += [Path(file).parent for file in files if isinstance(file, str | Path)]
    # Such a name as /tmp, /usr or /app tells nothing, and a member's own text may well have it.
    folders = {folder for folder in map(Path, around) if len(folder.parts) > 2}
    folders |= {settings.home, settings.workspace.parent, Path.home()}
    return {one for folder in folders for one in (folder, folder.resolve()) if one.name}


def _spellings(path: str) -> set[str]:
    """As it is, in a URL, in JSON, and in JSON within JSON."""
    in_json = {json.dumps(path, ensure_ascii=plain)[1:-1] for plain in (True, False)}
    return {path, quote(path, errors="replace"), *in_json, *(one.replace("\\", "\\\\") for one in in_json)}
