"""Takes one snapshot: looks at every path in a workspace, and stores the files that differ from the last snapshot.

The walk is ours, because git's index knows no empty folder, no mode but the executable bit, and no file of a nested
repository.
"""

import os
import stat
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any

from forethought.storage.file_versions import KEPT, MOST_FILE_BYTES, Version, born_at, signature
from forethought.storage.snapshots.git import Git, NoSnapshot
from forethought.storage.snapshots.rules import IgnoreRules
from forethought.storage.values import digest_of

MOST_PATHS = 100_000
MOST_BYTES = 1_000_000_000
# A file that was changed this lately may change again without its time moving. Some disks count in whole seconds.
TICK_NS, COARSE_TICK_NS = 20_000_000, 2_000_000_000
# These hold for as long as the same thing is at the path, so that an edit of .gitignore looks like no other change.
_LASTING = ("ignored", "repository", "moved", "crowded")

Status = tuple[int, ...]
_status: Callable[[os.stat_result], Status] = attrgetter("st_mode", "st_ino", "st_size", "st_mtime_ns", "st_ctime_ns")
MODE, INODE, SIZE, CHANGED = 0, 1, 2, 4
# By name: each path's status, and its `Version` as a plain tuple, which loads many times faster. Then the folders to
# go into, what is left out, and the bytes kept.
Listing = tuple[dict[str, Status], dict[str, Any], list[str], list[str], int]
_EMPTY: Listing = ({}, {}, [], [], 0)
Changes = dict[str, tuple[Version | None, Version | None]]


class TooLarge(NoSnapshot):
    pass


@dataclass
class Snapshot:
    # By the folder's prefix: "" for the workspace, and "a/b/" below it.
    folders: dict[str, Listing] = field(default_factory=dict)
    # What runs have made and is left out: the outermost run's id, and when it began.
    made: dict[str, tuple[str, float]] = field(default_factory=dict)
    # The status of the files that the ignore rules came from, and the run for which that was last looked at.
    rules: list[Status | None] = field(default_factory=list)
    rules_of_run: str = ""
    taken_at: float = 0
    # Since versions that nothing needs were last deleted.
    stored_bytes: int = 0

    def version(self, path: str) -> Version | None:
        prefix, name = _split(path)
        found = self.folders.get(prefix, _EMPTY)[1].get(name)
        return Version(*found) if found else None

    def left_out(self) -> dict[str, Version]:
        return {prefix + name: Version(*one[1][name]) for prefix, one in self.folders.items() for name in one[3]}

    def having(self, name: str) -> list[str]:
        return [prefix for prefix, listing in self.folders.items() if name in listing[0]]

    def changes_since(self, old: "Snapshot") -> Changes:
        changes: Changes = {}
        for prefix in self.folders.keys() | old.folders.keys():
            before, after = old.folders.get(prefix, _EMPTY)[1], self.folders.get(prefix, _EMPTY)[1]
            for name in () if before is after else before.keys() | after.keys():
                if before.get(name) != after.get(name):
                    changes[prefix + name] = old.version(prefix + name), self.version(prefix + name)
        return changes


@dataclass
class Scan:
    root: Path
    git: Git
    rules: IgnoreRules
    is_secret: Callable[[Path], bool]
    # Paths that are not even named, such as the home.
    hidden: Collection[str]
    old: Snapshot
    # The id and start of the run that has been at work since the last snapshot, if any.
    run: tuple[str, float] | None = None
    # Whether the ignore rules are asked about every path, and not only about new ones.
    afresh: bool = False
    # Whether all that is new is left out.
    is_crowded: bool = False

    def take(self) -> Snapshot:
        self._began = time.time_ns()
        old = self.old
        self._new = Snapshot({}, {}, old.rules, old.rules_of_run, self._began / 1e9, old.stored_bytes)
        self._unread: list[str] = []
        self._walk()
        with self.git.writing() as write:
            for path in self._unread:
                self._read(path, write)
        self._sign_made()
        return self._new

    def _walk(self) -> None:
        """A level at a time, so that git is asked once for each, and no ignored folder is entered."""
        level: list[tuple[str, int | None]] = [("", None)]
        repositories: list[str] = []
        folders, has_rules, paths, size = self._new.folders, self.rules.reach_in, 0, 0
        while level:
            differing = {}
            for prefix, inode in level:
                statuses, old = self._list(prefix, inode), self.old.folders.get(prefix)
                if old and (statuses is None or (statuses == old[0] and not self.afresh)):
                    folders[prefix] = old
                elif statuses is None:
                    self._leave_out(prefix.removesuffix("/"), "unreadable")
                    continue
                else:
                    differing[prefix] = statuses
                names = statuses or ()
                repositories += [prefix] * (".git" in names)
                has_rules = has_rules or ".git" in names or ".gitignore" in names
                if (paths := paths + len(names)) > MOST_PATHS:
                    raise TooLarge(f"the workspace has over {MOST_PATHS:,} files and folders that git does not ignore")
            asked = [p + name for p, names in differing.items() for name in names if self._is_new(p, name, names[name])]
            ignored = self.rules.ignored(asked, repositories) if has_rules else set()
            for prefix, statuses in differing.items():
                folders[prefix] = self._listing(prefix, statuses, ignored)
            listings = [(prefix, folders[prefix]) for prefix, _ in level if prefix in folders]
            if (size := size + sum(listing[4] for _, listing in listings)) > MOST_BYTES:
                raise TooLarge(f"the workspace has over {MOST_BYTES / 1e9:g} GB in files that git does not ignore")
            level = [(f"{prefix}{name}/", one[0][name][INODE]) for prefix, one in listings for name in one[2]]

    def _list(self, prefix: str, inode: int | None) -> dict[str, Status] | None:
        try:
            folder = os.open(f"{self.root}/{prefix}", os.O_RDONLY | os.O_DIRECTORY)
        except OSError as error:
            if not prefix and not isinstance(error, FileNotFoundError):
                raise
            return None if prefix else {}
        try:
            # A command that is still at work may have swapped it for a link that leads outside.
            if inode not in (None, os.fstat(folder).st_ino):
                return None
            statuses = {}
            for name in os.listdir(folder):  # noqa: PTH208
                try:  # noqa: SIM105 (`suppress` would take a third of the time.)
                    statuses[name] = _status(os.lstat(name, dir_fd=folder))
                except FileNotFoundError:
                    pass
        except OSError:
            if not prefix:
                raise
            return None
        finally:
            os.close(folder)
        for path in self.hidden:
            if path.startswith(prefix):
                statuses.pop(path.removeprefix(prefix), None)
        return statuses

    def _is_new(self, prefix: str, name: str, status: Status) -> bool:
        was = self.old.folders.get(prefix, _EMPTY)[0].get(name)
        return self.afresh or was is None or stat.S_ISDIR(was[MODE]) != stat.S_ISDIR(status[MODE])

    def _listing(self, prefix: str, statuses: dict[str, Status], ignored: set[str]) -> Listing:
        old_statuses, old_versions, *_ = self.old.folders.get(prefix, _EMPTY)
        versions, folders, left_out, size = {}, [], [], 0
        for name, status in statuses.items():
            path, old = prefix + name, old_versions.get(name, ())
            is_unchanged = status == old_statuses.get(name) and old[0] != "unreadable"
            kind = old[0] if is_unchanged and not self.afresh else self._kind(prefix, name, status, path in ignored)
            if is_unchanged and kind == old[0]:
                versions[name] = old
            elif kind == "folder":
                versions[name] = tuple(Version(kind, stat.S_IMODE(status[MODE])))
            elif kind in KEPT:
                self._unread.append(path)
            else:
                versions[name] = self._left_out(path, kind, status)
            if kind == "folder":
                folders.append(name)
            elif kind in KEPT:
                size += status[SIZE]
            else:
                left_out.append(name)
            if status[CHANGED] > self._began - (TICK_NS if status[CHANGED] % 10**9 else COARSE_TICK_NS):
                statuses[name] = (*status[:CHANGED], 0)
        return statuses, versions, folders, left_out, size

    def _kind(self, prefix: str, name: str, status: Status, is_ignored: bool) -> str:
        path, mode, is_new = prefix + name, status[MODE], self._is_new(prefix, name, status)
        was, old = self.old.folders.get(prefix, _EMPTY)[0].get(name), self.old.version(path)
        if self.run and not (was and was[INODE] == status[INODE]):
            with suppress(OSError):
                if self._is_foreign(self.run[1], self.root / path, (self.root / path).lstat()):
                    return "moved"
        if old and old.kind in _LASTING and not is_new:
            return old.kind
        if name == ".git":
            return "repository"
        if stat.S_ISREG(mode) and self.is_secret(self.root / path):
            return "secret"
        if is_ignored or (self.is_crowded and is_new):
            return "ignored" if is_ignored else "crowded"
        if stat.S_ISREG(mode):
            return "large" if status[SIZE] > MOST_FILE_BYTES else "file"
        return "folder" if stat.S_ISDIR(mode) else "link" if stat.S_ISLNK(mode) else "special"

    def _is_foreign(self, since: float, path: Path, found: os.stat_result) -> bool:
        """Whether it may be the only copy of something that was there before the run, and that no snapshot has."""
        if found.st_nlink > 1 and not stat.S_ISDIR(found.st_mode):
            return False
        if (born := born_at(path, found)) >= max(since, self.old.taken_at):
            return False
        if (is_ours := self._inodes.get(found.st_ino)) is None:
            return born < since
        # A new file may have been given the number of one that is gone.
        return not is_ours and born < self.old.taken_at - TICK_NS / 1e9

    @cached_property
    def _inodes(self) -> dict[int, bool]:
        """For each one in the last snapshot, whether that has its content, or a run has made it."""
        return {
            status[INODE]: versions[name][0] in KEPT or prefix + name in self.old.made
            for prefix, (statuses, versions, *_) in self.old.folders.items()
            for name, status in statuses.items()
        }

    def _left_out(self, path: str, kind: str, status: Status) -> tuple[Any, ...]:
        is_signed = kind != "moved" and not stat.S_ISDIR(status[MODE])
        if self.run and kind != "moved" and self.old.version(path) is None:
            self._new.made[path] = self.run
        return tuple(Version(kind, None, signature(self.root / path) if is_signed else "", "", status[INODE]))

    def _leave_out(self, path: str, kind: str) -> None:
        prefix, name = _split(path)
        statuses, versions, folders, left_out, size = self._new.folders[prefix]
        # The listing may be the last snapshot's too. With no time, the path is looked at again.
        statuses = statuses | {name: (*statuses[name][:CHANGED], 0)}
        versions = versions | {name: self._left_out(path, kind, statuses[name])}
        self._new.folders[prefix] = statuses, versions, [f for f in folders if f != name], [*left_out, name], size

    def _read(self, path: str, write: Callable[[bytes], str]) -> None:
        prefix, name = _split(path)
        statuses, versions, *_ = self._new.folders[prefix]
        if (data := _content(f"{self.root}/{path}", statuses[name])) is None:
            return self._leave_out(path, "unreadable")
        mode, digest, old = statuses[name][MODE], digest_of(data), self.old.version(path)
        if not (blob := old.blob if old and old.digest == digest else ""):
            blob = write(data)
            self._new.stored_bytes += len(data)
        kind, bits = ("link", None) if stat.S_ISLNK(mode) else ("file", stat.S_IMODE(mode))
        versions[name] = tuple(Version(kind, bits, digest, blob))
        return None

    def _sign_made(self) -> None:
        """What someone else has changed is no longer a run's."""
        for path, maker in (self.old.made | self._new.made).items():
            now, old = self._new.version(path), self.old.version(path)
            if now is None or now.is_kept or now.kind == "moved":
                continue
            prefix, name = _split(path)
            statuses, versions, folders, left_out, size = self._new.folders[prefix]
            if stat.S_ISDIR(statuses[name][MODE]) and (old is None or old.digest):
                now = now._replace(digest=self._signature(path, maker[1]))
                if tuple(now) != versions[name]:
                    self._new.folders[prefix] = statuses, versions | {name: tuple(now)}, folders, left_out, size
            if self.run or now == old:
                self._new.made[path] = maker

    def _signature(self, path: str, since: float) -> str:
        # A move sets the time of change, so only what has changed lately can have been moved in.
        since_last = self.old.taken_at - COARSE_TICK_NS / 1e9
        return signature(
            self.root / path, lambda place, found: found.st_ctime > since_last and self._is_foreign(since, place, found)
        )


def statuses_of(paths: Collection[Path]) -> Iterator[Status | None]:
    for path in paths:
        try:
            yield _status(path.stat())
        except OSError:
            yield None


def _content(place: str, status: Status) -> bytes | None:
    """None if it is closed, or is no longer the file that was listed."""
    with suppress(OSError):
        if stat.S_ISLNK(status[MODE]):
            return os.readlink(os.fsencode(place))  # noqa: PTH115
        with os.fdopen(os.open(place, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            found = os.fstat(file.fileno())
            if found.st_ino == status[INODE] and stat.S_ISREG(found.st_mode) and found.st_size <= MOST_FILE_BYTES:
                return file.read(found.st_size)
    return None


def _split(path: str) -> tuple[str, str]:
    folder, slash, name = path.rpartition("/")
    return folder + slash, name
