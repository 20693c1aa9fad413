"""The workspace's files that match a glob."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from forethought.errors import ToolError
from forethought.text.decoding import decode
from forethought.text.display import listed
from forethought.tools.workspace import Workspace

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

MAX_FILES = 100_000
MAX_ALTERNATIVES = 100
MOST_NAMED = 5

_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_BRACKETS = re.compile(r"\[+[^/\]]*\]+")
# Braces that are part of a name are hidden while the others are expanded.
_HIDE, _SHOW = str.maketrans("{,}", "\uf8f2\uf8f3\uf8f4"), str.maketrans("\uf8f2\uf8f3\uf8f4", "{,}")
_NOT_UTF_8 = re.compile("[\udc80-\udcff]")
_CLOSED = "Left out, because the folder cannot be entered"

# What is left of a glob, one item for each level of folders.
Segments = tuple[str, ...]
# Each .gitignore above a folder, outermost first, with the relative path of the folder that holds it.
Ignores = tuple[tuple[str, "GitIgnoreSpec"], ...]


def find_files(
    workspace: Workspace, pattern: str, *, use_gitignore: bool = True, notes: list[str] | None = None
) -> list[str]:
    """Sorted relative paths. A folder's name stands for all that is in it. What is left out is added to `notes`."""
    walk = _Walk(workspace, () if use_gitignore else None)
    found = list(islice(walk.matches(_globs(walk, pattern)), MAX_FILES + 1))
    if len(found) > MAX_FILES:
        raise ToolError(f"More than {MAX_FILES:,} files match {pattern}. Use a narrower pattern.")
    if notes is not None:
        notes += notes_on(walk.left_out)
    return sorted(found)


def notes_on(paths_by_remark: Mapping[str, Collection[str]]) -> list[str]:
    """One note for each remark, however many files it is about."""
    notes = []
    for remark, paths in sorted(paths_by_remark.items()):
        named = listed(sorted(paths), MOST_NAMED)
        notes.append(f"{remark}: {os.fsencode(named).decode(errors='backslashreplace')}.")
    return notes


def _globs(walk: "_Walk", pattern: str) -> set[Segments]:
    """Brackets and braces mean themselves where a name has them, as in app/[id]/*.tsx."""
    walk.workspace.resolve(pattern)
    globs, patterns = set(), [pattern]
    for current in patterns:
        if braces := _BRACES.search(current):
            is_a_name = "/" not in braces[0] and walk.has_name_with(braces)
            parts = [braces[0].translate(_HIDE)] if is_a_name else braces[1].split(",")
            patterns += [current[: braces.start()] + part + current[braces.end() :] for part in parts]
        else:
            globs.add(_segments(walk, current.translate(_SHOW)))
        if len(patterns) > MAX_ALTERNATIVES:
            raise ToolError(f"{pattern} has more than {MAX_ALTERNATIVES} alternatives. Use a simpler pattern.")
    return globs


def _segments(walk: "_Walk", pattern: str) -> Segments:
    real, relative = walk.workspace.resolve(pattern), _relative(walk.workspace, pattern)
    if os.path.exists(real):  # noqa: PTH110 (Path.exists raises inside a folder that is closed.)
        relative = glob.escape(relative)
    elif len(_BRACKETS.findall(relative)) > MAX_ALTERNATIVES:
        raise ToolError(f"{pattern} has more than {MAX_ALTERNATIVES} brackets. Use a simpler pattern.")
    else:
        relative = _BRACKETS.sub(lambda one: glob.escape(one[0]) if walk.has_name_with(one) else one[0], relative)
    parts = Path(relative).parts
    return (*parts, "**", "*") if os.path.isdir(real) or parts[-1:] == ("**",) else parts  # noqa: PTH112


def _relative(workspace: Workspace, pattern: str) -> str:
    path = Path(pattern)
    if path.is_absolute() or ".." in path.parts:
        path = workspace.resolve(pattern).relative_to(workspace.root)
    return str(path)


@dataclass
class _Walk:
    workspace: Workspace
    ignores: Ignores | None
    with_folders: bool = False
    left_out: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))

    def matches(self, globs: set[Segments]) -> Iterator[str]:
        return self._inside(self.workspace.root, "", globs - {()}, self.ignores)

    def has_name_with(self, group: re.Match[str]) -> bool:
        """Whether a file or a folder has these very brackets or braces, at their place in the pattern."""
        before, after = group.string[: group.start()], group.string[group.end() :].partition("/")[0]
        before, after = (_BRACKETS.sub("*", _BRACES.sub("*", text)) for text in (before, after))
        pattern = _relative(self.workspace, f"{before}{glob.escape(group[0])}{after}".translate(_SHOW))
        return any(_Walk(self.workspace, self.ignores, with_folders=True).matches({Path(pattern).parts}))

    def _inside(self, folder: Path, prefix: str, globs: set[Segments], ignores: Ignores | None) -> Iterator[str]:
        if ignores is not None:
            ignores += _read_gitignore(folder, prefix)
        globs = {start for segments in globs for start in _starts(segments) if start}
        try:
            entries = list(os.scandir(folder))
        except OSError:
            self.left_out[_CLOSED].add(prefix or "./")
            return
        for entry in entries:
            rests = {one[1:] for one in globs if one[0] != "**" and fnmatchcase(entry.name, one[0])}
            # `**` follows no link to a folder, which could loop or list a file twice.
            deeper = {one for one in globs if one[0] == "**" and entry.is_dir(follow_symlinks=False)}
            if not (rests or deeper) or (real := _visible_place(self.workspace, entry)) is None:
                continue
            path = prefix + entry.name
            try:
                is_folder, is_file = real.is_dir(), real.is_file()
            except OSError:
                self.left_out[_CLOSED].add(path if entry.is_symlink() else prefix or "./")
                continue
            if () in rests and self.with_folders:
                yield path
            elif is_folder and (inner := (rests | deeper) - {()}) and not _is_ignored(f"{path}/", ignores):
                yield from self._inside(real, f"{path}/", inner, ignores)
            elif is_file and () in rests and not _is_ignored(path, ignores):
                # Such a name cannot be stored in a result.
                if _NOT_UTF_8.search(path):
                    self.left_out["Left out, because the name is not UTF-8"].add(path)
                else:
                    yield path


def _starts(segments: Segments) -> Iterator[Segments]:
    """`**` may match no folder at all."""
    yield segments
    if segments[:1] == ("**",):
        yield from _starts(segments[1:])


def _visible_place(workspace: Workspace, entry: os.DirEntry[str]) -> Path | None:
    try:
        real = workspace.resolve(entry.path) if entry.is_symlink() else Path(entry.path)
    except ToolError:
        return None
    return None if workspace.is_agent_file(real) or workspace.is_git_file(real) else real


def _read_gitignore(folder: Path, prefix: str) -> Ignores:
    from pathspec import GitIgnoreSpec

    file = folder / ".gitignore"
    if not os.access(file, os.R_OK) or file.is_symlink() or not file.is_file():
        return ()
    patterns: list[Any] = []
    decoded = decode(file.read_bytes())
    for line in decoded.text.splitlines() if decoded else []:
        # Git skips a malformed line too.
        with suppress(ValueError, re.error):
            patterns += GitIgnoreSpec.from_lines([line], backend="simple").patterns
    return ((prefix, GitIgnoreSpec(patterns)),)


def _is_ignored(path: str, ignores: Ignores | None) -> bool:
    for prefix, spec in reversed(ignores or ()):
        if (verdict := spec.check_file(path.removeprefix(prefix)).include) is not None:
            return verdict
    return False
