"""One user's snapshots of one workspace, and which runs are at work in it.

There is one line of snapshots for all runs and processes. What differs between two of them belongs to the runs that had
a watch open meanwhile, and to nobody if none had.
"""

import hashlib
import json
import logging
import os
import shutil
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Protocol

from sqlalchemy import select

from forethought.storage.database import Database
from forethought.storage.edits import Report, blobs_in_use, edits_after, last_edit, record_report
from forethought.storage.file_versions import Version, born_at
from forethought.storage.marks import end_period, mark_changes
from forethought.storage.runs import Runs
from forethought.storage.snapshots.git import Git, NoSnapshot
from forethought.storage.snapshots.rules import IgnoreRules
from forethought.storage.snapshots.scanning import Scan, TooLarge
from forethought.storage.snapshots.snapshot import Changes, Snapshot, Status, statuses_of
from forethought.storage.tables import threads
from forethought.system.files import folder_locked, private_folder
from forethought.system.processes import is_alive

# Once this much has been stored, the versions that nothing needs are deleted.
TIDY_BYTES = 200_000_000
TOO_LARGE_SECONDS = 86_400


class Workspace(Protocol):
    @property
    def root(self) -> Path: ...
    @property
    def home(self) -> Path: ...
    @property
    def confined(self) -> bool: ...
    def is_secret_file(self, real: Path) -> bool: ...


@dataclass(frozen=True)
class Watch:
    """A run that may be changing files."""

    run_id: str
    root_id: str
    thread_id: str
    epoch: int
    started_at: float
    # Set while what it writes is untrusted.
    period: str = ""
    # When it stopped, if no snapshot could be taken then.
    until: float = 0
    # The last write of a file tool before the last snapshot.
    last_edit: int = 0


class SnapshotStore:
    """Its methods block."""

    def __init__(self, database: Database, user: str, workspace: Workspace) -> None:
        self._database, self._user, self._workspace, self._root = database, user, workspace, workspace.root
        # A team's machines each have a home, and share the folder of the workspaces.
        self._all = self._root.parent / ".snapshots" if workspace.confined else workspace.home / "snapshots"
        self._folder = self._all / hashlib.sha256(os.fsencode(f"{user}\0{self._root}")).hexdigest()[:24]
        self.git = Git(self._folder / "git", self._root)
        self._loaded: tuple[object, Snapshot] = None, Snapshot()

    def take(self, run_id: str, watch: Watch | None) -> Snapshot:
        """Then the run has this watch open, or none. Raises `NoSnapshot`."""
        with self._locked():
            watches = self._watches()
            try:
                # An empty workspace needs no git yet, and its lack must show before a command and not after it.
                self.git.find()
                return self._take(watches, run_id, watch)
            except (NoSnapshot, OSError) as error:
                if isinstance(error, TooLarge):
                    self._replace("too-large", str(error).encode())
                if run_id in watches and not watches[run_id].until:
                    self._save_watches(watches | {run_id: replace(watches[run_id], until=time.time())})
                raise

    def refuse_if_lately_too_large(self) -> None:
        """Finding that out takes seconds. A snapshot or a changed .gitignore since then outdates it."""
        with suppress(OSError):
            found_at = (note := self._folder / "too-large").stat().st_ctime
            since = [
                one.stat().st_ctime for one in (self._folder / "snapshot", self._root / ".gitignore") if one.exists()
            ]
            if found_at > max([time.time() - TOO_LARGE_SECONDS, *since]):
                raise TooLarge(note.read_text(encoding="utf-8"))

    def catch_up(self, run_ids: Collection[str], crashed_at: float = 0) -> None:
        """Records what these runs have changed since the last snapshot, if one is at work or was killed."""
        if self._watches().keys() & run_ids:
            with self._locked():
                watches = self._watches()
                for id in watches.keys() & run_ids if crashed_at else ():
                    watches[id] = replace(watches[id], until=watches[id].until or crashed_at)
                self._take(watches)

    @contextmanager
    def nobodys(self) -> Iterator[None]:
        """What is changed inside this block is not laid to a run that is at work."""
        if not self._watches():
            yield
            return
        with self._locked():
            self._take(self._watches())
            try:
                yield
            finally:
                with suppress(NoSnapshot, OSError):
                    self._save(self._scan(self._last(), None))

    def holds(self, path: Path) -> bool:
        version = self._last().version(str(path.relative_to(self._root)))
        return version is not None and version.is_kept

    def tidy(self) -> None:
        """Deletes the versions that no thread needs, and everything once no thread has worked here."""
        try:
            if self._folder.exists():
                with self._locked():
                    self._tidy(self._last(), may_empty=not any(map(self._is_at_work, self._watches().values())))
        except NoSnapshot as problem:
            logging.getLogger("forethought").warning("Old snapshots stay in %s: %s.", self._folder, problem)

    def _take(self, watches: dict[str, Watch], run_id: str = "", own: Watch | None = None) -> Snapshot:
        watches = {id: one if self._is_at_work(one) else self._ended(one) for id, one in watches.items()}
        old, edit = self._last(), last_edit(self._database)
        # With no snapshot before it, nothing is known to have changed.
        oldest = min(watches.values(), key=lambda one: one.started_at, default=None) if old.folders else None
        new = self._scan(old, oldest) if oldest or not own else self._scan_for(own, old)
        if oldest and (changes := new.changes_since(old)):
            self._record(changes, list(watches.values()))
        if new.stored_bytes > TIDY_BYTES:
            self._save(new := replace(new, stored_bytes=0))
            self._tidy(new, may_empty=False)
        elif replace(new, taken_at=old.taken_at, rules_of_run=old.rules_of_run) != old:
            self._save(new)
        self._loaded = self._loaded[0], new
        going_on = {id: one for id, one in watches.items() if not one.until and id != run_id}
        going_on |= {run_id: own} if own else {}
        self._save_watches({id: replace(one, last_edit=edit) for id, one in going_on.items()})
        for one in watches.values():
            if one.period and one.period not in (other.period for other in going_on.values()):
                # A command may outlive its run's process, and what it wrote then is marked only by its time.
                end_period(self._database, one.period, new.taken_at, is_recorded=bool(old.folders) and not one.until)
        return new

    def _scan_for(self, watch: Watch, old: Snapshot) -> Snapshot:
        """Changed ignore rules count from a turn's first snapshot, so that no command can hide a file from its turn."""
        if old.rules_of_run == watch.root_id:
            return self._scan(old, None)

        def rules(snapshot: Snapshot) -> list[Status | None]:
            return list(statuses_of(self._rules().files(snapshot.having(".gitignore"), snapshot.having(".git"))))

        new = self._scan(old, None)
        found, kinds = rules(new), {version.kind for version in new.left_out().values()}
        if old.folders and (found != old.rules or kinds & {"moved", "crowded"}):
            found = rules(new := self._scan(new, None, afresh=True))
        return replace(new, rules=found, rules_of_run=watch.root_id)

    def _scan(self, old: Snapshot, watch: Watch | None, afresh: bool = False) -> Snapshot:
        workspace, root = self._workspace, self._root
        if workspace.home == root:
            raise NoSnapshot("the workspace is Forethought's home")
        database = Path(self._database.name).resolve()
        own = [
            workspace.home,
            self._all.resolve(),
            *(Path(f"{database}{end}") for end in ("", "-wal", "-shm", ".lock")),
        ]
        hidden = [str(path.relative_to(root)) for path in own if root in path.parents]
        run = (watch.root_id, watch.started_at) if watch else None
        scan = Scan(root, self.git, self._rules(), workspace.is_secret_file, hidden, old, run, afresh)
        try:
            return scan.take()
        except TooLarge:
            if not watch:
                raise
            # What the command has changed and deleted must still be recorded.
            return replace(scan, is_crowded=True).take()

    def _rules(self) -> IgnoreRules:
        return IgnoreRules(self.git, self._root, looks_above=not self._workspace.confined)

    def _record(self, changes: Changes, watches: list[Watch]) -> None:
        since = min(watch.last_edit for watch in watches)
        written = edits_after(self._database, since, self._root)
        # A file tool has its own record of what it wrote, in whichever run.
        changes = {
            path: pair for path, pair in changes.items() if not (path in written and written[path].explains(*pair))
        }
        late = {watch.run_id: {p for p in changes if self._is_later(p, changes[p][1], watch)} for watch in watches}
        by_runs = {path: pair for path, pair in changes.items() if any(path not in one for one in late.values())}
        untrusted = {path for watch in watches if watch.period for path in changes.keys() - late[watch.run_id]}
        with self._database.write() as connection:
            mark_changes(connection, self._root, by_runs, untrusted)
            for watch in watches:
                own = {path: pair for path, pair in changes.items() if path not in late[watch.run_id]}
                others = [late[other.run_id] for other in watches if other.root_id != watch.root_id]
                shared = [
                    path
                    for path in own
                    if any(path not in theirs for theirs in others)
                    or (path in written and written[path].root_ids != {watch.root_id})
                ]
                # One that was killed long ago has no part in what a run at work has changed.
                unsure = [] if any(not other.until for other in watches) else sorted(late[watch.run_id])
                if own or unsure:
                    report = Report(changes=own, last_edit=since, shared=shared, late=unsure)
                    record_report(connection, watch.run_id, self._root, report)

    def _is_later(self, path: str, now: Version | None, watch: Watch) -> bool:
        """For a path that is gone, the folder that held it tells when."""
        if not watch.until:
            return False
        for place in (self._root / path, *(() if now else (self._root / path).parents)):
            with suppress(OSError):
                found = place.lstat()
                # A folder's time of change moves with all that is put in it.
                return (born_at(place, found) if now and now.kind == "folder" else found.st_ctime) > watch.until
        return True

    def _is_at_work(self, watch: Watch) -> bool:
        with self._database.read() as connection:
            row = connection.execute(select(threads).filter_by(id=watch.thread_id, epoch=watch.epoch)).first()
        return row is not None and is_alive(row)

    def _ended(self, watch: Watch) -> Watch:
        run = Runs(self._database, self._user).get(watch.run_id)
        return replace(watch, until=watch.until or (run and run.save_due) or watch.started_at)

    def _tidy(self, last: Snapshot, may_empty: bool) -> None:
        blobs = blobs_in_use(self._database, self._user, self._root)
        if blobs is None and may_empty:
            for name in ("snapshot", "watches.json", "too-large"):
                (self._folder / name).unlink(missing_ok=True)
            shutil.rmtree(self._folder / "git", ignore_errors=True)
        else:
            now = {version.blob for listing in last.folders.values() for version in listing.versions.values()}
            self.git.keep_only(now | (blobs or set()))

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            if os.name != "posix":
                raise NoSnapshot("snapshots need Linux or macOS")
            if not self._folder.exists():
                private_folder(self._folder)
            with folder_locked(self._folder):
                yield
        except OSError as error:
            raise NoSnapshot(f"{error.filename or self._folder}: {error.strerror or error}") from error

    def _last(self) -> Snapshot:
        """It is read again only if another run has replaced it."""
        try:
            with (self._folder / "snapshot").open("rb", buffering=0) as file:
                if (stamp := file.read(16)) != self._loaded[0]:
                    self._loaded = stamp, Snapshot.load(file.read())
        except (FileNotFoundError, EOFError, ValueError, TypeError):
            self._loaded = None, Snapshot()
        return self._loaded[1]

    def _save(self, snapshot: Snapshot) -> None:
        self._replace("snapshot", (stamp := os.urandom(16)) + snapshot.dump())
        self._loaded = stamp, snapshot

    def _watches(self) -> dict[str, Watch]:
        with suppress(OSError, ValueError):
            return {one["run_id"]: Watch(**one) for one in json.loads((self._folder / "watches.json").read_bytes())}
        return {}

    def _save_watches(self, watches: dict[str, Watch]) -> None:
        if watches:
            self._replace("watches.json", json.dumps(list(map(asdict, watches.values()))).encode())
        else:
            (self._folder / "watches.json").unlink(missing_ok=True)

    def _replace(self, name: str, data: bytes) -> None:
        (draft := self._folder / "draft").write_bytes(data)
        draft.replace(self._folder / name)
