"""The files that a run changed: their diff, their undoing, and which of them hold untrusted text."""

import difflib
import hashlib
import io
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import insert, select

from forethought.errors import InputError
from forethought.storage.database import Database
from forethought.storage.tables import edits, marked_files, runs
from forethought.storage.threads import Lease


@dataclass
class FileChange:
    path: Path
    # None for a file that the run created.
    before: bytes | None
    # Each version that the run wrote, in order.
    written: list[bytes]
    # Whether something else changed the file between two of those.
    interleaved: bool = False

    def diff(self, root: Path) -> str:
        name = self.path.relative_to(root).as_posix()
        old, new = (data.decode(errors="replace") for data in (self.before or b"", self.written[-1]))
        return unified_diff(name, None if self.before is None else old, new)


def unified_diff(name: str, old: str | None, new: str) -> str:
    source = "/dev/null" if old is None else f"a/{name}"
    # str.splitlines would also cut at a form feed or a lone CR, which `patch` does not.
    old_lines, new_lines = (io.StringIO(text, newline="\n").readlines() for text in (old or "", new))
    lines = difflib.unified_diff(old_lines, new_lines, source, f"b/{name}")
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def record_edit(lease: Lease, run_id: str, untrusted: bool, path: Path, before: bytes | None, after: bytes) -> None:
    with lease.write() as connection:
        row = {"run_id": run_id, "path": str(path), "before": before, "after": after}
        connection.execute(insert(edits), {**lease.row_values, **row})
        # Earlier versions stay on record, since an undo or a failed write leaves one of them in place.
        marked = set(connection.scalars(select(marked_files.c.digest).where(marked_files.c.path == str(path))))
        if (untrusted or (before is not None and _digest(before) in marked)) and _digest(after) not in marked:
            connection.execute(insert(marked_files), {"path": str(path), "digest": _digest(after)})


def marked_files_in(database: Database, root: Path) -> list[Path]:
    """The files that still hold what the agent wrote from untrusted text. A person's own edit clears the mark."""
    query = select(marked_files).where(marked_files.c.path.startswith(str(root), autoescape=True))
    with database.read() as connection:
        versions = {(Path(row.path), row.digest) for row in connection.execute(query)}
    paths = {path for path, _ in versions if path.is_relative_to(root)}
    return [path for path in paths if (data := _content(path)) and (path, _digest(data)) in versions]


def changes_of(database: Database, run_id: str) -> list[FileChange]:
    """With those of its sub-tasks."""
    changes: dict[str, FileChange] = {}
    within = select(runs.c.thread_id, runs.c.id).where((runs.c.id == run_id) | (runs.c.root_id == run_id)).subquery()
    is_theirs = (edits.c.thread_id == within.c.thread_id) & (edits.c.run_id == within.c.id)
    query = select(edits).join(within, is_theirs).order_by(edits.c.id)
    with database.read() as connection:
        for row in connection.execute(query):
            change = changes.setdefault(row.path, FileChange(Path(row.path), row.before, []))
            change.interleaved |= row.before not in (change.before, *change.written)
            change.written.append(row.after)
    return list(changes.values())


def undo(changes: list[FileChange]) -> list[Path]:
    """Put every file back as it was, or none if one has been changed since."""
    due = [change for change in changes if _content(change.path) != change.before]
    moved = [c.path for c in due if c.interleaved or c.path.resolve() != c.path or _content(c.path) not in c.written]
    if moved:
        names = ", ".join(map(str, moved))
        raise InputError(f"Nothing was undone, because {names} has other changes too. Go by the diff instead.")
    for change in due:
        try:
            if change.before is None:
                change.path.unlink()
            else:
                change.path.write_bytes(change.before)
        except OSError as error:
            raise InputError(f"{change.path} cannot be put back: {error.strerror}. Mend that and undo again.") from None
    return [change.path for change in due]


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
