"""What stands at a path at one moment."""

import ctypes
import hashlib
import os
import stat
import struct
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

MOST_FILE_BYTES = 10_000_000
# A new ignored folder is looked through at each snapshot, so that `undo` can tell that nobody has added to it.
MOST_SIGNED = 20_000
KEPT = ("file", "link", "folder")
# The other kinds, with the words for them.
LEFT_OUT = {
    "ignored": "ignored by git",
    "repository": "git's own records",
    "secret": "may hold secrets",
    "large": f"over {MOST_FILE_BYTES // 1_000_000} MB",
    "special": "no ordinary file",
    "unreadable": "could not be read",
    "moved": "moved in from where no snapshot reaches",
    "crowded": "too much for a snapshot",
}
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _STATX_BTIME = -100, 0x100, 0x800


class Version(NamedTuple):
    kind: str
    # None where it was not recorded, as for a file tool's write.
    mode: int | None = None
    # The SHA-256 of the content. For what is left out it is the `signature`, or empty if it has none.
    digest: str = ""
    # The content's id in git. A file tool's versions have none, and are among the stored values.
    blob: str = ""
    # Only of what is left out.
    inode: int = 0

    @property
    def is_kept(self) -> bool:
        return self.kind in KEPT


def is_same(one: Version | None, other: Version | None) -> bool:
    if one is None or other is None:
        return one is other
    same_mode = None in (one.mode, other.mode) or one.mode == other.mode
    return (one.kind, one.digest, one.inode) == (other.kind, other.digest, other.inode) and same_mode


def signature(path: Path, is_foreign: Callable[[Path, os.stat_result], bool] = lambda path, found: False) -> str:
    """Changes with anything in a file or a folder. Empty if that is too large, or if any part is foreign."""
    try:
        parts = list(islice(_within(path), MOST_SIGNED + 1))
    except (OSError, RecursionError):
        return ""
    if len(parts) > MOST_SIGNED or any(is_foreign(*part) for part in parts):
        return ""
    facts = sorted(
        (str(place), found.st_mode, *(() if stat.S_ISDIR(found.st_mode) else (found.st_size, found.st_mtime_ns)))
        for place, found in parts
    )
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


def _within(path: Path) -> Iterator[tuple[Path, os.stat_result]]:
    yield path, (found := path.lstat())
    if stat.S_ISDIR(found.st_mode):
        for inner in path.iterdir():
            yield from _within(inner)


def born_at(path: Path, found: os.stat_result) -> float:
    """When the file was made, which a move keeps. Where the system does not say, when it was last written."""
    if statx := _statx():
        answer = ctypes.create_string_buffer(256)
        if not statx(_AT_FDCWD, os.fsencode(path), _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, answer):
            mask, seconds, nanoseconds = struct.unpack_from("=I76xqI", answer)
            if mask & _STATX_BTIME and seconds:
                return float(seconds + nanoseconds / 1e9)
    return float(getattr(found, "st_birthtime", found.st_mtime))


@cache
def _statx() -> Any:
    """Python's `stat` gives no time of birth on Linux."""
    return getattr(ctypes.CDLL(None), "statx", None)
