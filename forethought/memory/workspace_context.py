"""Reads what the planner should see before it plans: the tables and folders that the request names."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from forethought.errors import ToolError
from forethought.tools.builtin.finding import find_files
from forethought.tools.builtin.tables import TABLE_SUFFIXES, describe_table
from forethought.tools.workspace import Workspace

MOST_TABLES = 4
MOST_FOLDERS = 2
MOST_LISTED = 20
# A bigger table is looked at by a step, which has a timeout.
MOST_BYTES = 20_000_000
# How many entries of the top two folder levels are looked at.
MOST_FILES = 2000


def describe_named_tables(
    workspace: Workspace, text: str, may_read: Callable[[str], bool]
) -> dict[str, tuple[str, list[str]]]:
    """With their notes. A table is named by its path, or by its file's stem, as "sales" names data/sales.csv."""
    spelled = [word.rstrip(".") for word in re.findall(r"[\w./-]+", text[:20_000])]
    paths = [word for word in spelled if Path(word).suffix.lower() in TABLE_SUFFIXES]
    words = f" {_words(text)} "
    for pattern in ("*", "[!.]*/*"):
        for file in islice(workspace.root.glob(pattern), MOST_FILES):
            # Most JSON files are not tables, so those need their whole name.
            name = _words(file.name if file.suffix.lower() == ".json" else file.stem)
            if file.suffix.lower() in TABLE_SUFFIXES and f" {name} " in words:
                paths.append(file.relative_to(workspace.root).as_posix())
    tables: dict[str, tuple[str, list[str]]] = {}
    for path in dict.fromkeys(paths):
        file = workspace.root / path
        if len(tables) < MOST_TABLES and _is_readable(file) and file.stat().st_size <= MOST_BYTES and may_read(path):
            try:
                tables[path] = describe_table(workspace, path)
            except ToolError as error:
                tables[path] = f"It cannot be read as a table: {error}", []
    return tables


def list_named_folders(workspace: Workspace, text: str, may_list: Callable[[str], bool]) -> dict[str, list[str]]:
    """The files of each small folder that the text names."""
    folders: dict[str, list[str]] = {}
    for word in _possible_paths(text):
        folder, pattern = workspace.root / word, f"{word}/*"
        if len(folders) < MOST_FOLDERS and os.access(folder, os.R_OK) and folder.is_dir() and may_list(pattern):
            with suppress(OSError, ToolError):
                if len(list(islice(folder.iterdir(), MOST_LISTED + 1))) <= MOST_LISTED:
                    notes: list[str] = []
                    files = find_files(workspace, pattern, notes=notes)
                    # A listing with gaps is left to a step, whose notes reach the answer.
                    folders[word] = [] if notes else files
    return {path: files for path, files in folders.items() if files}


def _is_readable(file: Path) -> bool:
    """`Path.is_file` raises for a name that is too long or a folder that is closed, and a request may name either."""
    return os.access(file, os.R_OK) and file.is_file()


def _possible_paths(text: str) -> list[str]:
    return list(dict.fromkeys(word.rstrip("./") for word in re.findall(r"\w[\w./-]{0,60}", text[:20_000])))


def _words(text: str) -> str:
    return " ".join(word.removesuffix("s") for word in re.findall(r"[^\W_]+", text.lower()))
