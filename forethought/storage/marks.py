"""Which files hold untrusted text because the agent put it there.

A file that a snapshot or a file tool has seen is marked by its content. Any other is marked if it was last changed in a
period when a call may have written such text.
"""

import hashlib
import stat
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection, insert, select, update

from forethought.state.event import new_id
from forethought.storage.database import Database
from forethought.storage.file_versions import Version
from forethought.storage.tables import marked_files, marked_periods

# A file's time comes from a coarser clock than ours.
CLOCK_SLACK_SECONDS = 0.02
# What fits in a key of every database.
_LONGEST_PATH = 480
_ASKED_AT_ONCE = 500


class MarkedFiles:
    """Those of one workspace. A person's own edit clears a mark. Its methods block."""

    def __init__(self, database: Database, root: Path, is_in_snapshot: Callable[[Path], bool]) -> None:
        self._database, self._root, self._is_in_snapshot = database, root, is_in_snapshot
        self._digests: dict[str, tuple[object, str]] = {}
        self._last_found = ""

    def has(self, path: Path) -> bool:
        return self._has_content(str(path)) or self._was_changed_in_a_period(path)

    def any(self) -> bool:
        """Of those marked by their content, or being written now. It starts with the one that it found last."""
        if (self._last_found and self._has_content(self._last_found)) or self._periods(self._root, time.time()):
            return True
        inside = marked_files.c.path.startswith(prefix := str(self._root / "_")[:-1], autoescape=True)
        with self._database.read() as connection, connection.execute(select(marked_files).where(inside)) as rows:
            found = (path for path, digest in rows if path.startswith(prefix) and self._digest(path) == digest)
            self._last_found = next(found, "")
        return bool(self._last_found)

    def _has_content(self, path: str) -> bool:
        if not _is_text(path):
            return False
        with self._database.read() as connection:
            marked = set(connection.scalars(select(marked_files.c.digest).filter_by(path=path)))
        return bool(marked) and self._digest(path) in marked

    def _was_changed_in_a_period(self, path: Path) -> bool:
        try:
            found = path.stat()
        except OSError:
            return False
        if not (stat.S_ISREG(found.st_mode) and found.st_size):
            return False
        recorded = self._periods(path, found.st_ctime)
        return bool(recorded) and not (all(recorded) and _can_be_stored(str(path)) and self._is_in_snapshot(path))

    def _periods(self, path: Path, at: float) -> list[bool]:
        """Whether each one that covers the path at that time is recorded."""
        during = marked_periods.c.ended_at >= at, marked_periods.c.started_at <= at
        with self._database.read() as connection:
            rows = connection.execute(select(marked_periods).where(*during)).all()
        return [row.is_recorded for row in rows if path.is_relative_to(row.workspace)]

    def _digest(self, path: str) -> str:
        """Empty for what holds no text."""
        with suppress(OSError):
            found = Path(path).stat()
            status = found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
            if (known := self._digests.get(path)) and known[0] == status:
                return known[1]
            if stat.S_ISREG(found.st_mode) and found.st_size:
                is_settled = time.time() - found.st_ctime > 2
                with Path(path).open("rb") as file:
                    digest = hashlib.file_digest(file, "sha256").hexdigest()
                self._digests[path] = is_settled and status, digest
                return digest
        return ""


def mark_versions(connection: Connection, digests: Mapping[str, str]) -> None:
    """Earlier versions stay on record, since an undo or a failed write leaves one of them in place."""
    if new := set(digests.items()) - _marked(connection, digests):
        connection.execute(insert(marked_files), [{"path": path, "digest": digest} for path, digest in sorted(new)])


def mark_changes(
    connection: Connection,
    root: Path,
    changes: Mapping[str, tuple[Version | None, Version | None]],
    untrusted: Collection[str],
) -> None:
    """Marks the `untrusted` among them. A file that is marked already stays so when a run edits or moves it."""
    places = {str(root / path) for path in untrusted}
    before, after = (
        {str(root / path): one.digest for path, pair in changes.items() if (one := pair[side]) and one.kind == "file"}
        for side in (0, 1)
    )
    marked = {digest for _, digest in _marked(connection, before)}
    new = {
        path: digest
        for path, digest in after.items()
        if digest != before.get(path) and (path in places or digest in marked or before.get(path) in marked)
    }
    mark_versions(connection, {path: digest for path, digest in new.items() if _can_be_stored(path)})


def hold_period(database: Database, root: Path, id: str, until: float) -> str:
    """With no id, a new one begins. It has an end from the start, in case the process is killed."""
    new = {"workspace": str(root), "started_at": time.time() - CLOCK_SLACK_SECONDS, "is_recorded": False}
    with database.write() as connection:
        if id:
            connection.execute(update(marked_periods).filter_by(id=id).values(ended_at=until))
        else:
            id = new_id()
            connection.execute(insert(marked_periods), {"id": id, "ended_at": until, **new})
    return id


def end_period(database: Database, id: str, at: float, is_recorded: bool = False) -> None:
    """`is_recorded` says that the files which snapshots have are marked by their content."""
    lasting = update(marked_periods).where(marked_periods.c.id == id, marked_periods.c.ended_at > at)
    with database.write() as connection:
        connection.execute(lasting.values(ended_at=at, is_recorded=is_recorded))


def _marked(connection: Connection, digests: Mapping[str, str]) -> set[tuple[str, str]]:
    """Which of these versions are marked. A log that a run adds to has one on record for each round."""
    found: set[tuple[str, str]] = set()
    for some in _in_parts([path for path in digests if _is_text(path)]):
        asked = marked_files.c.path.in_(some), marked_files.c.digest.in_({digests[path] for path in some})
        found |= {(row.path, row.digest) for row in connection.execute(select(marked_files).where(*asked))}
    return found & digests.items()


def _in_parts(paths: list[str]) -> Iterator[list[str]]:
    return (paths[start : start + _ASKED_AT_ONCE] for start in range(0, len(paths), _ASKED_AT_ONCE))


def _is_text(path: str) -> bool:
    return path.encode(errors="replace").decode() == path


def _can_be_stored(path: str) -> bool:
    return len(path) <= _LONGEST_PATH and _is_text(path)
