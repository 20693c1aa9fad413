"""The workspace's files that match a glob."""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any

from forethought.errors import ToolError
from forethought.tools.workspace import Workspace

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

MAX_FILES = 100_000
MAX_ALTERNATIVES = 100

# What is left of a glob, one item for each level of folders.
Segments = tuple[str, ...]
# Each .gitignore above a folder, outermost first, with the relative path of the folder that holds it.
Ignores = tuple[tuple[str, "GitIgnoreSpec"], ...]


def find_files(workspace: Workspace, pattern: str, *, use_gitignore: bool = True) -> list[str]:
    """Sorted relative paths. A folder's name stands for all that is in it."""
    globs = {_segments(workspace, alternative) for alternative in _alternatives(pattern)}
    found = []
    for path in _walk(workspace, workspace.root, "", globs, () if use_gitignore else None):
        found.append(path)
        if len(found) > MAX_FILES:
            raise ToolError(f"More than {MAX_FILES:,} files match {pattern}. Use a narrower pattern.")
    return sorted(found)


def _alternatives(pattern: str) -> list[str]:
    """`*.{py,md}` as `*.py` and `*.md`."""
    patterns = [pattern]
    for current in patterns:
        if braces := re.search(r"\{([^{}]*,[^{}]*)\}", current):
            patterns += [current[: braces.start()] + part + current[braces.end() :] for part in braces[1].split(",")]
        if len(patterns) > MAX_ALTERNATIVES:
            raise ToolError(f"{pattern} has more than {MAX_ALTERNATIVES} alternatives. Use a simpler pattern.")
    return patterns


def _segments(workspace: Workspace, pattern: str) -> Segments:
    real = workspace.resolve(pattern)
    path = Path(pattern)
    if path.is_absolute() or ".." in path.parts:
        path = real.relative_to(workspace.root)
    # A name such as [id].tsx means itself when that file exists.
    parts = tuple(glob.escape(part) for part in path.parts) if real.exists() else path.parts
    return (*parts, "**", "*") if real.is_dir() or parts[-1:] == ("**",) else parts


def _walk(
    workspace: Workspace, folder: Path, prefix: str, globs: set[Segments], ignores: Ignores | None
) -> Iterator[str]:
    if ignores is not None:
        ignores += _read_gitignore(folder, prefix)
    globs = {start for segments in globs for start in _starts(segments)}
    try:
        entries = list(os.scandir(folder))
    except OSError:
        return
    for entry in entries:
        rests = {segments[1:] for segments in globs if segments[0] != "**" and fnmatchcase(entry.name, segments[0])}
        # `**` follows no link to a folder, which could loop or list a file twice.
        deeper = {segments for segments in globs if segments[0] == "**" and entry.is_dir(follow_symlinks=False)}
        if not (rests or deeper) or (real := _visible_place(workspace, entry)) is None:
            continue
        path = prefix + entry.name
        if real.is_dir():
            if (inner := (rests | deeper) - {()}) and not _is_ignored(f"{path}/", ignores):
                yield from _walk(workspace, real, f"{path}/", inner, ignores)
        elif () in rests and real.is_file() and not _is_ignored(path, ignores):
            yield path


def _starts(segments: Segments) -> Iterator[Segments]:
    """`**` may match no folder at all."""
    yield segments
    if segments[0] == "**":
        yield from _starts(segments[1:])


def _visible_place(workspace: Workspace, entry: os.DirEntry[str]) -> Path | None:
    try:
        # A name that is not text cannot be stored in a result.
        entry.name.encode()
        real = workspace.resolve(entry.path) if entry.is_symlink() else Path(entry.path)
    except (ToolError, UnicodeEncodeError):
        return None
    return None if workspace.is_agent_file(real) or workspace.is_git_file(real) else real


def _read_gitignore(folder: Path, prefix: str) -> Ignores:
    from pathspec import GitIgnoreSpec

    file = folder / ".gitignore"
    if not os.access(file, os.R_OK) or file.is_symlink() or not file.is_file():
        return ()
    patterns: list[Any] = []
    for line in file.read_text(encoding="utf-8-sig", errors="replace").splitlines():
        # Git skips a malformed line too.
        with suppress(ValueError, re.error):
            patterns += GitIgnoreSpec.from_lines([line], backend="simple").patterns
    return ((prefix, GitIgnoreSpec(patterns)),)


def _is_ignored(path: str, ignores: Ignores | None) -> bool:
    for prefix, spec in reversed(ignores or ()):
        if (verdict := spec.check_file(path.removeprefix(prefix)).include) is not None:
            return verdict
    return False
