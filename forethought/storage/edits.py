"""The record of what runs changed in their workspaces: each write of a file tool, and each report of a snapshot."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from sqlalchemy import Connection, Row, func, insert, select

from forethought.storage.database import Database
from forethought.storage.file_versions import Version, is_same
from forethought.storage.marks import mark_versions
from forethought.storage.runs import family_of
from forethought.storage.tables import edits, runs
from forethought.storage.threads import Lease, threads_within
from forethought.storage.values import ValueWriter, digest_of

_IS_REPORT = edits.c.report.is_not(None)


@dataclass
class Report:
    """What snapshots have to say of a run. Paths start at its workspace."""

    changes: dict[str, tuple[Version | None, Version | None]] = field(default_factory=dict)
    # The id of the last row before the earlier of the two snapshots.
    last_edit: int = 0
    # Those of the changes that another run may have made.
    shared: list[str] = field(default_factory=list)
    # What was changed after the run's process had died.
    late: list[str] = field(default_factory=list)
    # For the user: what the snapshots leave out, and why one could not be taken.
    left_out: list[str] = field(default_factory=list)
    problem: str = ""

    @classmethod
    def read(cls, text: str) -> Self:
        report = cls(**json.loads(text))
        pairs = report.changes.items()
        report.changes = {path: (old and Version(*old), new and Version(*new)) for path, (old, new) in pairs}
        return report


@dataclass
class FileChange:
    """All that some runs did to one path. None stands for nothing there."""

    before: Version | None
    # Each version that they left, in order.
    written: list[Version | None] = field(default_factory=list)
    # Whether something else changed it between two of those.
    interleaved: bool = False
    shared: bool = False
    # Whether it was made as something that no snapshot has was deleted, and so may be the only copy of that.
    replaces_lost: bool = False
    # Whether only file tools wrote it.
    by_tools: bool = True

    @property
    def after(self) -> Version | None:
        return self.written[-1]


@dataclass
class History:
    changes: dict[str, FileChange]
    reports: list[Report]


@dataclass
class Written:
    """What file tools did to one file, as digests."""

    before: str | None
    after: str
    root_ids: set[str]

    def explains(self, before: Version | None, after: Version | None) -> bool:
        """Of a file that snapshots leave out, the tools' record is the better one in any case."""
        if not all(version.is_kept for version in (before, after) if version):
            return True
        digests = before and before.digest, after and after.digest
        return digests == (self.before, self.after) and (not before or not after or before.mode == after.mode)


def record_edit(lease: Lease, run_id: str, untrusted: bool, path: Path, before: bytes | None, after: bytes) -> None:
    with lease.write() as connection:
        values = ValueWriter(connection, lease.row_values)
        old, new = None if before is None else values.keep(before), values.keep(after)
        row = {"run_id": run_id, "path": str(path), "before_digest": old, "after_digest": new}
        connection.execute(insert(edits), {**lease.row_values, **row})
        if untrusted:
            mark_versions(connection, {str(path): new})


def record_report(connection: Connection, run_id: str, root: Path, report: Report) -> None:
    """It needs no lease, since whoever takes the next snapshot reports for all the runs at work."""
    if run := connection.execute(select(runs.c.thread_id, runs.c.user).filter_by(id=run_id)).first():
        # As ASCII, which any database takes, and any file name survives.
        text = json.dumps({name: value for name, value in vars(report).items() if value}, separators=(",", ":"))
        connection.execute(insert(edits), {**run._asdict(), "run_id": run_id, "path": str(root), "report": text})


def last_edit(database: Database) -> int:
    with database.read() as connection:
        return connection.scalar(select(func.max(edits.c.id))) or 0


def edits_after(database: Database, id: int, root: Path) -> dict[str, Written]:
    """The file tools' writes in a workspace, in any run."""
    query = select(edits, runs.c.root_id).join(runs, runs.c.id == edits.c.run_id).where(edits.c.id > id, ~_IS_REPORT)
    found: dict[str, Written] = {}
    with database.read() as connection:
        for row in connection.execute(query.order_by(edits.c.id)):
            if Path(row.path).is_relative_to(root):
                written = found.setdefault(_name(row, root), Written(row.before_digest, "", set()))
                written.after = row.after_digest
                written.root_ids.add(row.root_id)
    return found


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


def written_by_later_runs(database: Database, since: float) -> set[tuple[Path, str]]:
    """Each version that a file tool has written in a run which began after that time."""
    later = select(runs.c.thread_id, runs.c.id).where(runs.c.started_at > since).subquery()
    is_theirs = (edits.c.thread_id == later.c.thread_id) & (edits.c.run_id == later.c.id)
    with database.read() as connection:
        rows = connection.execute(select(edits.c.path, edits.c.after_digest).join(later, is_theirs).where(~_IS_REPORT))
        return {(Path(path), digest) for path, digest in rows}


def with_subtasks(database: Database, run_ids: Collection[str]) -> set[str]:
    with database.read() as connection:
        return {*run_ids, *connection.scalars(select(runs.c.id).where(runs.c.root_id.in_(run_ids)))}


def history_of(database: Database, run_ids: Collection[str], root: Path) -> History:
    """With that of their sub-tasks."""
    within = select(runs.c.thread_id, runs.c.id).where(runs.c.id.in_(run_ids) | runs.c.root_id.in_(run_ids)).subquery()
    query = select(edits).join(within, (edits.c.thread_id == within.c.thread_id) & (edits.c.run_id == within.c.id))
    # By path: the row's id if it is a file tool's, and the versions before and after.
    steps: dict[str, list[tuple[int, Version | None, Version | None]]] = {}
    reports: list[Report] = []
    with database.read() as connection:
        for row in connection.execute(query.order_by(edits.c.id)):
            if row.report is None:
                old, new = (
                    digest and Version("file", None, digest) for digest in (row.before_digest, row.after_digest)
                )
                steps.setdefault(_name(row, root), []).append((row.id, old, new))
                continue
            reports.append(report := Report.read(row.report))
            for path, (old, new) in report.changes.items():
                earlier = steps.setdefault(path, [])
                # The two snapshots span the writes between them.
                while earlier and earlier[-1][0] > report.last_edit:
                    earlier.pop()
                earlier.append((0, old, new))
    changes = {path: _joined(each) for path, each in sorted(steps.items())}
    for report in reports:
        for path in report.shared:
            changes[path].shared = True
        for path in _replacing_lost(report, changes):
            changes[path].replaces_lost = True
    return History(changes, reports)


def problems_of(database: Database, thread_id: str, run_id: str) -> list[str]:
    """Why snapshots of the run could not be taken."""
    query = select(edits.c.report).filter_by(thread_id=thread_id, run_id=run_id)
    with database.read() as connection:
        found = connection.scalars(query.where(edits.c.report.startswith('{"problem"')))
        return [Report.read(text).problem for text in found]


def workspaces_of(database: Database, thread_id: str) -> list[Path]:
    """Those of which the thread has snapshots."""
    is_own = (edits.c.thread_id == thread_id) | edits.c.thread_id.in_(threads_within(thread_id))
    with database.read() as connection:
        return list(map(Path, connection.scalars(select(edits.c.path).where(is_own, _IS_REPORT).distinct())))


def blobs_in_use(database: Database, user: str, root: Path) -> set[str] | None:
    """Each run's first and last version of each path. None if no run has snapshots of the workspace."""
    first: dict[tuple[str, str], Version | None] = {}
    last, is_used = dict(first), False
    query = select(edits.c.run_id, edits.c.report).filter_by(user=user, path=str(root)).where(_IS_REPORT)
    with database.read() as connection:
        for run_id, text in connection.execute(query.order_by(edits.c.id)):
            is_used = True
            for path, (old, new) in Report.read(text).changes.items():
                first.setdefault((run_id, path), old)
                last[run_id, path] = new
    return {version.blob for version in (*first.values(), *last.values()) if version} if is_used else None


def version_of(path: Path) -> str | None:
    """The digest of a file, or None if there is none."""
    return digest_of(path.read_bytes()) if path.is_file() else None


def _name(row: Row[Any], root: Path) -> str:
    return Path(row.path).relative_to(root).as_posix()


def _joined(steps: list[tuple[int, Version | None, Version | None]]) -> FileChange:
    change = FileChange(steps[0][1], by_tools=all(id for id, _, _ in steps))
    for _, old, new in steps:
        change.interleaved |= not any(is_same(old, own) for own in (*change.written[::-1], change.before))
        change.written.append(new)
    if change.before and change.before.kind == "file" and change.before.mode is None:
        # A file tool keeps the mode, so the first snapshot to see the file has seen the old one.
        modes = (old.mode for _, old, _ in steps if old and old.kind == "file" and old.mode is not None)
        change.before = change.before._replace(mode=next(modes, None))
    return change


def _replacing_lost(report: Report, changes: dict[str, FileChange]) -> Iterator[str]:
    """As `gzip` does with a large file."""
    moved = {new.inode for _, new in report.changes.values() if new and new.kind == "moved"}
    lost = {
        old.kind
        for path, (old, new) in report.changes.items()
        if old and not old.is_kept and new is None and old.inode not in moved and changes[path].before
    }
    for path, (old, new) in report.changes.items() if lost else ():
        if old is None and new and new.kind != "folder" and (not new.is_kept or lost & {"large", "secret"}):
            yield path
