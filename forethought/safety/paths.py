"""Which files a call names, and whether a rule's pattern covers them."""

import posixpath
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from forethought.errors import ToolError
from forethought.safety.shell_syntax import Line
from forethought.tools.builtin.finding import find_files
from forethought.tools.calls import Call
from forethought.tools.workspace import Workspace

_PATH_ARGUMENT = {
    "read_file": "path",
    "write_file": "path",
    "edit_file": "path",
    "query_table": "path",
    "list_files": "pattern",
    "search_files": "glob",
}
FILE_TOOLS = tuple(_PATH_ARGUMENT)
_SHEET = r"(?is)(\.(?:xls[xmb]?|ods))#[^#]*$"


def path_argument(call: Call) -> str:
    return _PATH_ARGUMENT[call.tool.name] if call.is_builtin(*FILE_TOOLS) else "path"


def named_paths(call: Call) -> list[str]:
    """The paths and globs in a built-in file tool's arguments."""
    if not call.is_builtin(*FILE_TOOLS):
        return []
    tables = call.args.get("tables")
    paths = [call.args.get(path_argument(call)), *(tables.values() if isinstance(tables, dict) else ())]
    named = [path for path in paths if isinstance(path, str)]
    if call.is_builtin("query_table"):
        return [re.sub(_SHEET, r"\1", path) for path in named]
    if call.is_builtin("search_files") and not call.args.get("glob") and not call.partial:
        return ["."]
    return named


def opened_files(call: Call, workspace: Workspace) -> Iterator[str]:
    """The files whose content a glob or a folder would give the call, now."""
    if call.is_builtin("search_files", "query_table"):
        for pattern in named_paths(call):
            # The tool fails on such a pattern too, and so opens nothing.
            with suppress(ToolError):
                yield from find_files(workspace, pattern, use_gitignore=call.is_builtin("search_files"))


def real_path(path: str, workspace: Workspace) -> Path | None:
    try:
        return (workspace.root / path).resolve()
    except (OSError, RuntimeError, ValueError):
        return None


def allows_path(pattern: str, path: str, workspace: Workspace) -> bool:
    real = real_path(path, workspace)
    if real is None or not real.is_relative_to(workspace.root):
        return False
    relative = real.relative_to(workspace.root).as_posix()
    return any(fnmatchcase(relative, form) for form in _forms(pattern, workspace))


def catches_path(pattern: str, path: str, workspace: Workspace) -> bool:
    """Under either of a link's names, in any letter case, and for anything inside a folder that matches."""
    written = workspace.root / path
    places = {posixpath.normpath(written), str(real_path(path, workspace) or written)}
    names = [PurePosixPath(_folded(_from_root(place, workspace))) for place in places]
    forms = [_folded(form) for form in _forms(pattern.rstrip("/") or "/", workspace)]
    candidates = [str(each) for name in names for each in (name, *name.parents[:-1])]
    return any(fnmatchcase(candidate, form) for candidate in candidates for form in forms)


def _folded(name: str) -> str:
    """macOS opens one file for all of these spellings."""
    return unicodedata.normalize("NFKC", name).casefold()


def _forms(pattern: str, workspace: Workspace) -> set[str]:
    whole = _from_root(posixpath.normpath(pattern + "*" if pattern.endswith("/") else pattern), workspace)
    # `*` crosses folders here, so `**/` only has to be able to stand for no folder at all.
    return {whole, whole.removeprefix("**/"), whole.replace("/**/", "/"), whole.replace("**/", "")}


def _from_root(path: str, workspace: Workspace) -> str:
    return path.removeprefix(f"{workspace.root}/")


def paths_in_line(line: Line, workspace: Workspace) -> Iterator[tuple[str, Path]]:
    """Each word of a shell line that could be a path, with the place that it names and the place that leads to."""
    words = [*line.reads, *line.writes, *line.assigned_values]
    for command in line.commands:
        if command.program not in ("echo", "printf"):
            words += [word for word in command.words[1:] if not word.startswith(("--exclude", "--ignore", "!"))]
    for word in dict.fromkeys(words):
        # As in --file=PATH, of=PATH, and curl's @PATH.
        path = word.rpartition("=")[2].removeprefix("@")
        path = re.sub(r"^\$\{?FORETHOUGHT_HOME\b\}?", lambda _: str(workspace.home), path)
        path = re.sub(r"^(~|\$HOME|\$\{HOME\})(?=/|$)", lambda _: posixpath.expanduser("~"), path)
        if 0 < len(path) < 1000 and "\n" not in path and "://" not in path:
            yield word, Path(posixpath.normpath(workspace.root / path))
            if real := real_path(path, workspace):
                yield word, real
