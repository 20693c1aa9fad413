"""The files that a run changed: their diff, their undoing, and which of them hold untrusted text."""

import difflib
import io
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import insert, select

from forethought.errors import InputError
from forethought.storage.database import Database
from forethought.storage.runs import family_of
from forethought.storage.tables import edits, marked_files, runs
from forethought.storage.threads import Lease
from forethought.storage.values import ValueReader, ValueWriter, digest_of
from forethought.system.files import staged
from forethought.text.decoding import decode


@dataclass
class FileChange:
    path: Path
    user: str
    # Digests. None for a file that the run created.
    before: str | None
    # Each version that the run wrote, in order.
    written: list[str]
    # Whether something else changed the file between two of those.
    interleaved: bool = False

    def diff(self, database: Database, root: Path) -> str:
        old = None if self.before is None else _text(self.version(database, self.before))
        new = _text(self.version(database, self.written[-1]))
        return unified_diff(self.path.relative_to(root).as_posix(), old, new)

    def version(self, database: Database, digest: str) -> bytes:
        with database.read() as connection:
            return ValueReader(connection, self.user).fetch(digest)


def unified_diff(name: str, old: str | None, new: str) -> str:
    source = "/dev/null" if old is None else f"a/{name}"
    # str.splitlines would also cut at a form feed or a lone CR, which `patch` does not.
    old_lines, new_lines = (io.StringIO(text, newline="\n").readlines() for text in (old or "", new))
    lines = difflib.unified_diff(old_lines, new_lines, source, f"b/{name}")
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def record_edit(lease: Lease, run_id: str, untrusted: bool, path: Path, before: bytes | None, after: bytes) -> None:
    with lease.write() as connection:
        values = ValueWriter(connection, lease.row_values)
        old, new = None if before is None else values.keep(before), values.keep(after)
        row = {"run_id": run_id, "path": str(path), "before_digest": old, "after_digest": new}
        connection.execute(insert(edits), {**lease.row_values, **row})
        # Earlier versions stay on record, since an undo or a failed write leaves one of them in place.
        marked = set(connection.scalars(select(marked_files.c.digest).where(marked_files.c.path == str(path))))
        if (untrusted or old in marked) and new not in marked:
            connection.execute(insert(marked_files), {"path": str(path), "digest": new})


def own_versions(database: Database, run_id: str, path: Path, start: str | None) -> set[str | None]:
    """A version of a file, and those that came of it through nothing but the edits of this run's thread."""
    family = family_of(run_id).subquery()
    query = select(edits).join(family, (edits.c.thread_id == family.c.thread_id) & (edits.c.run_id == family.c.id))
    versions = {start}
    with database.read() as connection:
        for row in connection.execute(query.where(edits.c.path == str(path)).order_by(edits.c.id)):
            if row.before_digest in versions:
                versions.add(row.after_digest)
    return versions


def marked_files_in(database: Database, root: Path) -> list[Path]:
    """The files that still hold what the agent wrote from untrusted text. A person's own edit clears the mark."""
    query = select(marked_files).where(marked_files.c.path.startswith(str(root), autoescape=True))
    with database.read() as connection:
        versions = {(Path(row.path), row.digest) for row in connection.execute(query)}
    paths = {path for path, _ in versions if path.is_relative_to(root)}
    return [path for path in paths if (path, version_of(path)) in versions and path.stat().st_size]


def written_by_later_runs(database: Database, since: float) -> set[tuple[Path, str]]:
    """Each version that a file tool has written in a run which began after that time."""
    later = select(runs.c.thread_id, runs.c.id).where(runs.c.started_at > since).subquery()
    is_theirs = (edits.c.thread_id == later.c.thread_id) & (edits.c.run_id == later.c.id)
    with database.read() as connection:
        rows = connection.execute(select(edits.c.path, edits.c.after_digest).join(later, is_theirs))
        return {(Path(path), digest) for path, digest in rows}


def changes_of(database: Database, run_id: str) -> list[FileChange]:
    """With those of its sub-tasks."""
    changes: dict[str, FileChange] = {}
    within = select(runs.c.thread_id, runs.c.id).where((runs.c.id == run_id) | (runs.c.root_id == run_id)).subquery()
    is_theirs = (edits.c.thread_id == within.c.thread_id) & (edits.c.run_id == within.c.id)
    query = select(edits).join(within, is_theirs).order_by(edits.c.id)
    with database.read() as connection:
        for row in connection.execute(query):
            change = changes.setdefault(row.path, FileChange(Path(row.path), row.user, row.before_digest, []))
            change.interleaved |= row.before_digest not in (change.before, *change.written)
            change.written.append(row.after_digest)
    return list(changes.values())


def undo(database: Database, changes: list[FileChange]) -> list[Path]:
    """Put every file back as it was, or none if one has been changed since or there is no room."""
    now = {change.path: version_of(change.path) for change in changes}
    due = [change for change in changes if now[change.path] != change.before]
    moved = [c.path for c in due if c.interleaved or c.path.resolve() != c.path or now[c.path] not in c.written]
    if moved:
        names = ", ".join(map(str, moved))
        raise InputError(f"Nothing was undone, because {names} has other changes too. Go by the diff instead.")
    try:
        with ExitStack() as drafts:
            steps = []
            for change in due:
                old = None if change.before is None else change.version(database, change.before)
                steps.append(change.path.unlink if old is None else drafts.enter_context(staged(change.path, old)))
            for change, put_back in zip(due, steps, strict=True):  # noqa: B007
                put_back()
    except OSError as error:
        raise InputError(f"{change.path} cannot be put back: {error.strerror}. Mend that and undo again.") from None
    return [change.path for change in due]


def version_of(path: Path) -> str | None:
    """The digest of a file, or None if there is none."""
    return digest_of(path.read_bytes()) if path.is_file() else None


def _text(data: bytes) -> str:
    """A BOM stays, since `patch` must find the first line as it is."""
    read = decode(data)
    return "\ufeff" * bool(read.bom) + read.text if read else data.decode(errors="replace")
