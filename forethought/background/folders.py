"""Which files of a folder a watcher is about, and whether they are still being written."""

import os
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

import psutil

from forethought.errors import InputError
from forethought.state.background import Watcher

MOST_FILES = 100_000
_UNFINISHED = (".part", ".partial", ".crdownload", ".download", ".tmp", ".swp", "~")


def is_wanted(watcher: Watcher, name: str) -> bool:
    """In any letter case. Hidden files and unfinished downloads are not."""
    is_final = not name.startswith((".", "~$")) and not name.lower().endswith(_UNFINISHED)
    return is_final and fnmatchcase(name.lower(), watcher.pattern.removeprefix("**/").lower())


def files_of(watcher: Watcher) -> set[str]:
    """Relative to its folder, and without links."""
    # Taken for empty, a folder that cannot be read just now would have all its files proposed again.
    if not os.access(watcher.folder, os.R_OK | os.X_OK):
        raise InputError(f"{watcher.folder} cannot be read.")
    found: set[str] = set()
    for count, path in enumerate(_walk(watcher.folder, watcher.pattern.startswith("**/"))):
        if count >= MOST_FILES:
            raise InputError(f"{watcher.folder} has more than {MOST_FILES:,} files. Watch a smaller folder.")
        is_storable = str(path).encode(errors="replace").decode() == str(path)
        if is_wanted(watcher, path.name) and is_storable and not path.is_symlink():
            found.add(path.relative_to(watcher.folder).as_posix())
    return found


def _walk(folder: str, below: bool) -> Iterator[Path]:
    for root, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if below and not name.startswith(".")]
        yield from (Path(root, name) for name in files)


def open_for_writing(paths: Collection[str]) -> set[str]:
    """A slow writer may pause for longer than a file takes to settle. Only Linux tells how a file was opened."""
    processes = psutil.process_iter(["open_files"]) if paths else ()
    files = (file for process in processes for file in process.info["open_files"] or ())
    return {file.path for file in files if file.path in paths and getattr(file, "mode", "w") != "r"}
