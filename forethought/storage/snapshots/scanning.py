"""Takes one snapshot: looks at every path in a workspace, and stores the files that differ from the last snapshot.

The walk is ours, because git's index knows no empty folder, no mode but the executable bit, and no file of a nested
repository.
"""

import os
import stat
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from forethought.storage.file_versions import KEPT, MOST_FILE_BYTES, Version, born_at, signature
from forethought.storage.snapshots.git import Git, NoSnapshot
from forethought.storage.snapshots.rules import IgnoreRules
from forethought.storage.snapshots.snapshot import (
    CHANGED,
    EMPTY,
    INODE,
    MODE,
    SIZE,
    Listing,
    Snapshot,
    Status,
    split,
    status_of,
)
from forethought.storage.values import digest_of

MOST_PATHS = 100_000
MOST_BYTES = 1_000_000_000
# A file that was changed this lately may change again without its time moving. Some disks count in whole seconds.
TICK_NS, COARSE_TICK_NS = 20_000_000, 2_000_000_000
# These hold for as long as the same thing is at the path, so that an edit of .gitignore looks like no other change.
_LASTING = ("ignored", "repository", "moved", "crowded")

# A folder's status, and the names in it with theirs.
_Found = tuple[Status, list[str], list[Status]]
_CLOSED: _Found = ((), [], [])


class TooLarge(NoSnapshot):
    pass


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
        self._unread: defaultdict[str, list[str]] = defaultdict(list)
        self._walk()
        with self.git.writing() as write:
            for prefix, names in self._unread.items():
                self._amend(prefix, {name: self._read(prefix, name, write) for name in names})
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
                old = self.old.folders.get(prefix)
                own, names, statuses = found = self._list(prefix, inode, old or EMPTY)
                if ".git" in names:
                    repositories.append(prefix)
                    place = names.index(".git")
                    statuses[place] = _timeless(statuses[place])
                if old and found is _CLOSED:
                    folders[prefix] = old
                elif old and old.matches(names, statuses) and not self.afresh:
                    folders[prefix] = old if old.own == own else replace(old, own=own)
                elif found is _CLOSED:
                    above, name = split(prefix.removesuffix("/"))
                    status = folders[above].statuses[name]
                    self._amend(above, {name: self._left_out(above + name, "unreadable", status)})
                else:
                    differing[prefix] = own, dict(zip(names, statuses, strict=True))
                has_rules = has_rules or ".git" in names or ".gitignore" in names
                if (paths := paths + len(names)) > MOST_PATHS:
                    raise TooLarge(f"the workspace has over {MOST_PATHS:,} files and folders that git does not ignore")
            asked = [p + n for p, (_, each) in differing.items() for n in each if self._is_new(p, n, each[n])]
            ignored = self.rules.ignored(asked, repositories) if has_rules else set()
            for prefix, (own, by_name) in differing.items():
                folders[prefix] = self._listing(prefix, own, by_name, ignored)
            listings = [(prefix, folders[prefix]) for prefix, _ in level if prefix in folders]
            if (size := size + sum(listing.size for _, listing in listings)) > MOST_BYTES:
                raise TooLarge(f"the workspace has over {MOST_BYTES / 1e9:g} GB in files that git does not ignore")
            level = [(f"{prefix}{name}/", inode) for prefix, one in listings for name, inode in one.folders.items()]

    def _list(self, prefix: str, inode: int | None, old: Listing) -> _Found:
        folder = None
        try:
            folder = os.open(f"{self.root}/{prefix}", os.O_RDONLY | os.O_DIRECTORY)
            own = status_of(os.fstat(folder))
            # A command that is still at work may have swapped it for a link that leads outside.
            if inode not in (None, own[INODE]):
                return _CLOSED
            if own == old.own:
                with suppress(FileNotFoundError):
                    return own, old.names, [status_of(os.lstat(name, dir_fd=folder)) for name in old.names]
            statuses = {}
            for name in os.listdir(folder):  # noqa: PTH208
                with suppress(FileNotFoundError):
                    if prefix + name not in self.hidden:
                        statuses[name] = status_of(os.lstat(name, dir_fd=folder))
            return self._trusted(own), list(statuses), list(statuses.values())
        except OSError as error:
            if not prefix and not isinstance(error, FileNotFoundError):
                raise
            return _CLOSED if prefix else ((), [], [])
        finally:
            if folder is not None:
                os.close(folder)

    def _trusted(self, status: Status) -> Status:
        is_fresh = status[CHANGED] > self._began - (TICK_NS if status[CHANGED] % 10**9 else COARSE_TICK_NS)
        return _unsure(status) if is_fresh else status

    def _is_new(self, prefix: str, name: str, status: Status) -> bool:
        was = self.old.folders.get(prefix, EMPTY).statuses.get(name)
        return self.afresh or was is None or stat.S_ISDIR(was[MODE]) != stat.S_ISDIR(status[MODE])

    def _listing(self, prefix: str, own: Status, statuses: dict[str, Status], ignored: set[str]) -> Listing:
        before, versions = self.old.folders.get(prefix, EMPTY), {}
        for name, status in statuses.items():
            path, old = prefix + name, before.versions.get(name, Version("unreadable"))
            is_unchanged = status == before.statuses.get(name) and old.kind != "unreadable"
            kind = old.kind if is_unchanged and not self.afresh else self._kind(prefix, name, status, path in ignored)
            if is_unchanged and kind == old.kind:
                versions[name] = old
            elif kind in KEPT:
                versions[name] = Version(kind, None if kind == "link" else stat.S_IMODE(status[MODE]))
                if kind != "folder":
                    self._unread[prefix].append(name)
            else:
                versions[name] = self._left_out(path, kind, status)
            statuses[name] = self._trusted(status)
        return Listing.of(own, statuses, versions)

    def _amend(self, prefix: str, versions: dict[str, Version]) -> None:
        listing = self._new.folders[prefix]
        unsure = {name: _unsure(listing.statuses[name]) for name, one in versions.items() if one.kind == "unreadable"}
        self._new.folders[prefix] = Listing.of(listing.own, listing.statuses | unsure, listing.versions | versions)

    def _kind(self, prefix: str, name: str, status: Status, is_ignored: bool) -> str:
        path, mode, is_new = prefix + name, status[MODE], self._is_new(prefix, name, status)
        was, old = self.old.folders.get(prefix, EMPTY).statuses.get(name), self.old.version(path)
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
            status[INODE]: listing.versions[name].is_kept or prefix + name in self.old.made
            for prefix, listing in self.old.folders.items()
            for name, status in listing.statuses.items()
        }

    def _left_out(self, path: str, kind: str, status: Status) -> Version:
        is_signed = kind != "moved" and not stat.S_ISDIR(status[MODE])
        if self.run and kind != "moved" and self.old.version(path) is None:
            self._new.made[path] = self.run
        return Version(kind, None, signature(self.root / path) if is_signed else "", "", status[INODE])

    def _read(self, prefix: str, name: str, write: Callable[[bytes], str]) -> Version:
        path, listing = prefix + name, self._new.folders[prefix]
        if (data := _content(f"{self.root}/{path}", listing.statuses[name])) is None:
            return self._left_out(path, "unreadable", listing.statuses[name])
        digest, old = digest_of(data), self.old.version(path)
        if not (blob := old.blob if old and old.digest == digest else ""):
            blob = write(data)
            self._new.stored_bytes += len(data)
        return listing.versions[name]._replace(digest=digest, blob=blob)

    def _sign_made(self) -> None:
        """What someone else has changed is no longer a run's."""
        for path, maker in (self.old.made | self._new.made).items():
            now, old = self._new.version(path), self.old.version(path)
            if now is None or now.is_kept or now.kind == "moved":
                continue
            prefix, name = split(path)
            if stat.S_ISDIR(self._new.folders[prefix].statuses[name][MODE]) and (old is None or old.digest):
                digest = self._signature(path, maker[1])
                if digest != now.digest:
                    self._amend(prefix, {name: (now := now._replace(digest=digest))})
            if self.run or now == old:
                self._new.made[path] = maker

    def _signature(self, path: str, since: float) -> str:
        # A move sets the time of change, so only what has changed lately can have been moved in.
        since_last = self.old.taken_at - COARSE_TICK_NS / 1e9
        return signature(
            self.root / path, lambda place, found: found.st_ctime > since_last and self._is_foreign(since, place, found)
        )


def _unsure(status: Status) -> Status:
    """With no time of change, the path is looked at again by the next snapshot."""
    return (*status[:CHANGED], 0)


def _timeless(status: Status) -> Status:
    """Even `git status` moves the times of the folder .git, for which the whole snapshot would be saved anew."""
    return (*status[:SIZE], 0, 0, 0) if stat.S_ISDIR(status[MODE]) else status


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
