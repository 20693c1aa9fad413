"""Tells when a write has failed for want of room, whichever library made it."""

import errno
import shutil
import sqlite3
from contextlib import suppress
from pathlib import Path

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# Less than SQLite needs to open its log.
_NEXT_TO_NOTHING = 256 * 1024


def lack_of_room(error: BaseException, file: Path | None = None) -> str | None:
    """The cause in words, or None if the error has another. `file` is the one that was being written, if known."""
    if isinstance(error, BaseExceptionGroup):
        return next(filter(None, (lack_of_room(inner, file) for inner in error.exceptions)), None)
    if isinstance(error, OSError) and error.errno in _NO_ROOM:
        return "the disk is full" if error.errno == errno.ENOSPC else str(error.strerror).lower()
    # SQLite keeps the system's error to itself, and calls only some of its failed writes a full disk.
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code == sqlite3.SQLITE_FULL or (code in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN) and is_full(file)):
        return "the disk is full"
    if code == sqlite3.SQLITE_IOERR:
        return "the disk is full, past a quota or a limit on file size, or failing"
    return lack_of_room(error.__cause__, file) if error.__cause__ else None


def is_full(file: Path | None) -> bool:
    """Whether the disk that holds the file is."""
    with suppress(OSError):
        return file is not None and shutil.disk_usage(file.parent).free < _NEXT_TO_NOTHING
    return False


def no_room(what: object, cause: str) -> str:
    return f"{what} cannot be written: {cause}. Free some space, and try again."
