"""A workspace as one snapshot found it."""

import marshal
import os
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Self

from forethought.storage.file_versions import Version

Status = tuple[int, ...]
status_of: Callable[[os.stat_result], Status] = attrgetter("st_mode", "st_ino", "st_size", "st_mtime_ns", "st_ctime_ns")
MODE, INODE, SIZE, CHANGED = 0, 1, 2, 4
Changes = dict[str, tuple[Version | None, Version | None]]
# The last of marshal's formats in which equal values always have equal bytes.
_FORMAT = 2


@dataclass
class Listing:
    """One folder. What it has of each name stays packed until the folder changes, so that a snapshot loads at once."""

    # The folder's own status. While that stays, so do the names in it.
    own: Status
    names: list[str]
    packed_statuses: bytes
    packed_versions: bytes
    # The folders to go into, with their inodes.
    folders: dict[str, int]
    left_out: list[str]
    # Of what is kept, in bytes.
    size: int

    @classmethod
    def of(cls, own: Status, statuses: dict[str, Status], versions: dict[str, Version]) -> Self:
        return cls(
            own,
            list(statuses),
            marshal.dumps(list(statuses.values()), _FORMAT),
            marshal.dumps({name: tuple(version) for name, version in versions.items()}, _FORMAT),
            {name: statuses[name][INODE] for name, version in versions.items() if version.kind == "folder"},
            [name for name, version in versions.items() if not version.is_kept],
            sum(statuses[name][SIZE] for name, version in versions.items() if version.kind == "file"),
        )

    def matches(self, names: list[str], statuses: list[Status]) -> bool:
        return names == self.names and marshal.dumps(statuses, _FORMAT) == self.packed_statuses

    @cached_property
    def statuses(self) -> dict[str, Status]:
        return dict(zip(self.names, marshal.loads(self.packed_statuses), strict=True))

    @cached_property
    def versions(self) -> dict[str, Version]:
        return {name: Version(*parts) for name, parts in marshal.loads(self.packed_versions).items()}


EMPTY = Listing.of((), {}, {})
_stored_parts = attrgetter(*Listing.__annotations__)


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

    @classmethod
    def load(cls, data: bytes) -> Self:
        folders, rest = marshal.loads(data)
        return cls({prefix: Listing(*parts) for prefix, parts in folders.items()}, **rest)

    def dump(self) -> bytes:
        rest = {name: value for name, value in vars(self).items() if name != "folders"}
        return marshal.dumps(({prefix: _stored_parts(one) for prefix, one in self.folders.items()}, rest))

    def version(self, path: str) -> Version | None:
        prefix, name = split(path)
        return self.folders.get(prefix, EMPTY).versions.get(name)

    def left_out(self) -> dict[str, Version]:
        return {prefix + name: one.versions[name] for prefix, one in self.folders.items() for name in one.left_out}

    def having(self, name: str) -> list[str]:
        return [prefix for prefix, listing in self.folders.items() if name in listing.names]

    def changes_since(self, old: "Snapshot") -> Changes:
        changes: Changes = {}
        for prefix in self.folders.keys() | old.folders.keys():
            before, after = old.folders.get(prefix, EMPTY), self.folders.get(prefix, EMPTY)
            if before.packed_versions != after.packed_versions:
                for name in before.versions.keys() | after.versions.keys():
                    if (pair := (before.versions.get(name), after.versions.get(name)))[0] != pair[1]:
                        changes[prefix + name] = pair
        return changes


def statuses_of(paths: Collection[Path]) -> Iterator[Status | None]:
    for path in paths:
        try:
            yield status_of(path.stat())
        except OSError:
            yield None


def split(path: str) -> tuple[str, str]:
    """Into its folder's prefix and its name."""
    folder, slash, name = path.rpartition("/")
    return folder + slash, name
