"""Replaces a file's bytes so that a failure leaves the old ones, and nothing else about the file changes."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path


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
