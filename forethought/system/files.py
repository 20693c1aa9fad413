"""Writes files so that a failure leaves the old ones, and keeps the home's from the machine's other users."""

import os
import re
import shutil
import stat
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TextIO

from forethought.errors import InputError

# What Forethought reads or writes in a home, with the locks, drafts and backups that lie beside the files.
_OWN_NAME = re.compile(
    r"(forethought\.db|\.env|(config|policy)\.ya?ml|(mcp|trusted)\.json)([.~-].*)?"
    r"|evals|indexes|personas|recipes|snapshots|studio|tokens|workspaces"
)


@contextmanager
def staged(path: Path, data: bytes) -> Iterator[Callable[[], object]]:
    """Does all that may fail for lack of room, and gives the step that puts the new bytes in place."""
    draft = path.with_name(f".forethought-{uuid.uuid4().hex}.tmp")
    old = path.stat() if path.exists() else None
    try:
        with open(draft, "xb", opener=partial(os.open, mode=0o600 if old else 0o666)) as file:
            can_stand_in = old is None or (old.st_nlink == 1 and _given_to(old, file.fileno()))
            file.write(data)
            file.flush()
            if old:
                # The mode, flags and extended attributes, an access list among them.
                shutil.copystat(path, draft)
                os.utime(draft)
            os.fsync(file.fileno())
        yield partial(draft.replace, path) if can_stand_in else partial(_overwrite, path, data, draft)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def folder_locked(folder: Path) -> Iterator[None]:
    """Steps run side by side, and two edits of one file must both last. The file itself is replaced, so lock above."""
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        # Some network file systems have no such locks.
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _given_to(old: os.stat_result, descriptor: int) -> bool:
    """Whether the draft could get the file's owner and group."""
    with suppress(OSError):
        os.fchown(descriptor, old.st_uid, old.st_gid)
    new = os.fstat(descriptor)
    return (new.st_uid, new.st_gid) == (old.st_uid, old.st_gid)


def _overwrite(path: Path, data: bytes, draft: Path) -> None:
    """Only the same inode keeps hard links, and an owner that we cannot give. The draft has held the room for it."""
    draft.unlink()
    with path.open("r+b", buffering=0) as file:
        old = file.read()
        try:
            _fill(file.fileno(), data)
        except OSError:
            _fill(file.fileno(), old)
            raise


def _fill(descriptor: int, data: bytes) -> None:
    written = 0
    while written < len(data):
        written += os.pwrite(descriptor, data[written:], written)
    os.ftruncate(descriptor, len(data))
    os.fsync(descriptor)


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


def rewrite(path: Path, new_text: Callable[[], str | bytes]) -> None:
    """`new_text` may read the file: writers take turns, and a reader never sees half a file."""
    from filelock import FileLock

    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        close_home(path.parent)
        with FileLock(path.with_name(f"{path.name}.lock")):
            text = new_text()
            # A file that links into someone's dotfiles stays a link.
            target = path.resolve()
            draft = target.with_name(f"{target.name}.new")
            try:
                with open_private(draft) as file:
                    file.buffer.write(text if isinstance(text, bytes) else text.encode())
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Check FORETHOUGHT_HOME.") from None
