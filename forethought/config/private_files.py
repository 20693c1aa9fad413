"""Keeps the home, and other files that hold conversations, from the machine's other users."""

import os
import re
import stat
from contextlib import suppress
from pathlib import Path
from typing import TextIO

# What Forethought reads or writes in a home, with the locks, drafts and backups that lie beside the files.
_OWN_NAME = re.compile(
    r"(forethought\.db|\.env|(config|policy)\.ya?ml|(mcp|trusted)\.json)([.~-].*)?"
    r"|evals|indexes|personas|recipes|studio|tokens|workspaces"
)


def close_home(home: Path) -> None:
    """A folder that holds other things too keeps its own mode, and only what is ours in it is closed."""
    with suppress(OSError):
        entries = list(home.iterdir())
        own = [entry for entry in entries if _OWN_NAME.fullmatch(entry.name)]
        for entry in own:
            close_to_others(entry)
        # The sticky bit marks a folder that is meant for everyone, as /tmp is.
        if own == entries and not home.stat().st_mode & stat.S_ISVTX:
            close_to_others(home)


def close_to_others(path: Path) -> None:
    """Leaves alone what a link leads to, what is another user's, and a file system that has no modes."""
    with suppress(OSError):
        found = path.lstat()
        is_plain = stat.S_ISREG(found.st_mode) or stat.S_ISDIR(found.st_mode)
        if os.name == "posix" and is_plain and found.st_uid == os.geteuid() and found.st_mode & 0o077:
            path.chmod(stat.S_IMODE(found.st_mode) & ~0o077)


def private_folder(folder: Path) -> None:
    """Creates it if need be. A folder above it that is there already keeps its mode."""
    for missing in reversed([above for above in folder.parents if not above.exists()]):
        missing.mkdir(mode=0o700, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    close_to_others(folder)


def open_private(path: Path, mode: str = "w") -> TextIO:
    """For writing. A new file is never open to others, not even while it is empty."""
    if mode != "x":
        close_to_others(path)
    file: TextIO = open(path, mode, encoding="utf-8", opener=_for_the_owner)  # type: ignore[assignment]  # noqa: SIM115
    return file


def _for_the_owner(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
