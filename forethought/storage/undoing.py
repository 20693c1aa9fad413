"""Puts back what runs changed. It first works out all that it would do, and stages all that needs room."""

import hashlib
import os
import shutil
import stat
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path, PurePosixPath

from forethought.errors import InputError
from forethought.storage.diffs import quoted
from forethought.storage.edits import FileChange, History
from forethought.storage.file_versions import LEFT_OUT, Version, is_same, signature
from forethought.storage.values import digest_of
from forethought.system.files import staged
from forethought.text.display import listed

MOST_NAMED = 10
_CHANGED = "Left as it is, because it has other changes too"


class Undoing:
    """What `undo` would do to the workspace as it is now. With `shared`, also what another run may have changed."""

    def __init__(self, root: Path, history: History, shared: bool = False) -> None:
        self._root, self._history, self._changes = root, history, history.changes
        self._names: dict[Path, set[str]] = {}
        self._now: dict[str, Version | None] = {}
        # The paths to put back, and those of them that are left out and only need moving, with where they are.
        self._due: set[str] = set()
        self._moves: dict[str, str] = {}
        # By the reason.
        self._staying: defaultdict[str, list[str]] = defaultdict(list)
        try:
            self._work_out(shared)
        except OSError as error:
            raise InputError(f"{quoted(str(error.filename))} cannot be looked at: {error.strerror}.") from None

    @property
    def conflicts(self) -> list[str]:
        return sorted(self._staying[_CHANGED])

    def notes(self) -> list[str]:
        """All that it would not put back."""
        reports = self._history.reports
        late = {"Changed after the run's process had died, so left as it is": [p for one in reports for p in one.late]}
        named = [f"{why}: {names_of(paths)}." for why, paths in (self._staying | late).items() if paths]
        general = [note for one in reports for note in [one.problem, *one.left_out] if note]
        return list(dict.fromkeys([*named, *general]))

    def apply(self, content: Callable[[Version], bytes]) -> list[Path]:
        """Gives the paths that it has changed, but for folders that hold any of those."""
        due, path = sorted(self._due), ""
        old = {path: self._changes[path].before for path in due}
        going = [path for path in reversed(due) if self._is_in_the_way(path)]
        try:
            with ExitStack() as stack:
                if due:
                    self._root.mkdir(exist_ok=True)
                stack.enter_context(self._opened(due))
                steps: list[tuple[str, Callable[[], object]]] = []
                steps += [(path, partial(_remove, self._root / path)) for path in going if not self._is_folder(path)]
                steps += [(path, (self._root / path).mkdir) for path in due if self._needs_a_folder(path)]
                steps += [(to, partial((self._root / at).rename, self._root / to)) for to, at in self._moves.items()]
                steps += [(path, (self._root / path).rmdir) for path in going if self._is_folder(path)]
                for path, version in old.items():
                    if version and version.kind in ("file", "link"):
                        steps += [(path, step) for step in self._staged(path, version, content, stack)]
                for path, step in steps:  # noqa: B007
                    step()
        except OSError as error:
            place = quoted(str(self._root / path))
            raise InputError(f"{place} cannot be put back: {error.strerror}. Mend that and undo again.") from None
        holders = {path.rpartition("/")[0] for path in due}
        return [self._root / path for path in due if path not in holders or _kind(old[path]) == "file"]

    def _work_out(self, shared: bool) -> None:
        self._find_moves()
        # A folder comes before what is in it.
        for path in sorted(self._changes):
            if not self._goes_with_its_folder(path):
                self._judge(path, self._changes[path], shared)
        for path in sorted(self._due, reverse=True):
            self._spare_if_full(path)
        for path in sorted(self._due):
            if self._changes[path].before and not self._has_a_place(path):
                self._leave(path, _CHANGED)

    def _find_moves(self) -> None:
        """What no snapshot has can still be moved back, if it is the very same file or folder."""
        changes = self._changes.items()
        arrived = {one.after.inode: path for path, one in changes if one.after and one.after.kind == "moved"}
        for path, change in changes:
            if change.before and not change.shared and (at := arrived.get(change.before.inode)) and at != path:
                found = self._status(at)
                if found and found.st_ino == change.before.inode and self._status(path) is None:
                    self._moves[path] = at

    def _goes_with_its_folder(self, path: str) -> bool:
        """In a folder that is left out, a file tool's record misses what commands did. The folder's has it all."""
        folders = (str(folder) for folder in PurePosixPath(path).parents)
        going = (self._now[one] for one in folders if one in self._due and self._changes[one].before is None)
        return self._changes[path].before is None and any(now and not now.is_kept for now in going)

    def _judge(self, path: str, change: FileChange, shared: bool) -> None:
        before = change.before
        if path in self._moves or path in self._moves.values():
            self._now[path] = None
            if path in self._moves or (before and before.is_kept):
                self._due.add(path)
            return
        now = self._now[path] = self._version(path, change)
        is_ours = any(is_same(now, own) for own in change.written)
        if is_same(now, before) or (is_same(before, change.after) and not is_ours):
            return
        if before and not before.is_kept:
            self._leave(path, f"Changed, and cannot be put back ({LEFT_OUT[before.kind]})")
        elif _kind(now) == "moved":
            self._leave(path, f"Left as it is, because it was {LEFT_OUT['moved']}")
        elif now and not now.is_kept and now.kind == _kind(change.after) and not (is_ours and now.digest):
            self._leave(path, "Left as it is, because it may hold more than the run put there")
        elif change.shared and not shared:
            self._leave(path, "Left as it is without --shared, because another run may have changed it")
        elif change.replaces_lost and before is None:
            self._leave(path, "Left as it is, because it may be the only copy of what cannot be put back")
        elif (change.interleaved or not is_ours) and not (before is None and _kind(now) == "folder" and is_ours):
            self._leave(path, _CHANGED)
        else:
            self._due.add(path)

    def _spare_if_full(self, path: str) -> None:
        if self._is_folder(path) and self._is_in_the_way(path):
            inside = (f"{path}/{name}" for name in self._names_in(self._root / path))
            if any(one not in self._due and one not in self._moves.values() for one in inside):
                self._leave(path, _CHANGED if self._changes[path].before else "Left, because it holds other files")

    def _has_a_place(self, path: str) -> bool:
        """Whether it will have a real folder to be in. A link there could lead out of the workspace."""
        folder = path.rpartition("/")[0]
        if folder in self._due:
            return _kind(self._changes[folder].before) == "folder"
        return not folder or ((found := self._status(folder)) is not None and stat.S_ISDIR(found.st_mode))

    def _leave(self, path: str, why: str) -> None:
        self._due.discard(path)
        self._moves.pop(path, None)
        self._staying[why].append(path)

    def _is_folder(self, path: str) -> bool:
        return _kind(self._now[path]) == "folder"

    def _is_in_the_way(self, path: str) -> bool:
        return self._now[path] is not None and _kind(self._now[path]) != _kind(self._changes[path].before)

    def _needs_a_folder(self, path: str) -> bool:
        return _kind(self._changes[path].before) == "folder" and not self._is_folder(path)

    def _status(self, path: str) -> os.stat_result | None:
        """None also for what is only reached through a link."""
        place = self._root / path
        try:
            return place.lstat() if place.parent.resolve() == place.parent else None
        except (FileNotFoundError, NotADirectoryError, RuntimeError):
            return None

    def _names_in(self, folder: Path) -> set[str]:
        if folder not in self._names:
            self._names[folder] = {inner.name for inner in folder.iterdir()}
        return self._names[folder]

    def _version(self, path: str, change: FileChange) -> Version | None:
        """In the terms in which the change was last recorded."""
        place, after = self._root / path, change.after
        try:
            # Where letter case is ignored, a file that was renamed to "A" is still found as "a".
            if (found := self._status(path)) is None or not (change.by_tools or self._is_spelled(path)):
                return None
            if after and not after.is_kept:
                now = Version(after.kind, None, signature(place) if after.digest else "", "", found.st_ino)
                if is_same(now, after) or not (change.before and change.before.is_kept):
                    return now
            mode = stat.S_IMODE(found.st_mode)
            if stat.S_ISLNK(found.st_mode):
                return Version("link", None, digest_of(os.fsencode(os.readlink(place))))  # noqa: PTH115
            if not stat.S_ISREG(found.st_mode):
                return Version("folder", mode) if stat.S_ISDIR(found.st_mode) else Version("special")
            with place.open("rb") as file:
                return Version("file", mode, hashlib.file_digest(file, "sha256").hexdigest())
        except OSError:
            return Version("unreadable")

    def _is_spelled(self, path: str) -> bool:
        parts = PurePosixPath(path).parts
        return all(name in self._names_in(self._root.joinpath(*parts[:depth])) for depth, name in enumerate(parts))

    @contextmanager
    def _opened(self, due: list[str]) -> Iterator[None]:
        """Read-only folders are opened for the while. In the end each has its old mode, the innermost first."""
        modes: dict[str, int] = {}
        try:
            for folder in sorted({path.rpartition("/")[0] for path in [*due, *self._moves.values()]}):
                found = self._status(folder)
                if found and stat.S_ISDIR(found.st_mode) and not os.access(self._root / folder, os.W_OK):
                    (self._root / folder).chmod(found.st_mode | stat.S_IRWXU)
                    modes[folder] = stat.S_IMODE(found.st_mode)
            yield
            olds = ((path, self._changes[path].before) for path in due)
            modes |= {path: old.mode for path, old in olds if old and old.kind == "folder" and old.mode is not None}
        finally:
            for folder, mode in sorted(modes.items(), reverse=True):
                if (found := self._status(folder)) and stat.S_ISDIR(found.st_mode):
                    (self._root / folder).chmod(mode)

    def _staged(
        self, path: str, old: Version, content: Callable[[Version], bytes], stack: ExitStack
    ) -> list[Callable[[], object]]:
        place, now = self._root / path, self._now[path]
        chmod: list[Callable[[], object]] = [] if old.mode is None else [partial(place.chmod, old.mode)]
        if now and now.kind == old.kind == "file":
            if now.digest == old.digest:
                return chmod
            # A command may have made it a hard link to another file, which must not be written through.
            if self._changes[path].by_tools or place.stat().st_nlink == 1:
                return [stack.enter_context(staged(place, content(old))), *chmod]
        folders = (str(folder) for folder in PurePosixPath(path).parents[:-1])
        folder = next((one for one in folders if one not in self._due or self._is_folder(one)), "")
        draft = self._root / folder / f".forethought-{uuid.uuid4().hex}.tmp"
        stack.callback(draft.unlink, missing_ok=True)
        if old.kind == "link":
            draft.symlink_to(os.fsdecode(content(old)))
        else:
            with open(draft, "xb", opener=partial(os.open, mode=0o666 if old.mode is None else 0o600)) as file:
                file.write(content(old))
        return [partial(draft.replace, place), *chmod]


def names_of(paths: list[str]) -> str:
    return listed([quoted(path) for path in sorted(set(paths))], MOST_NAMED)


def _kind(version: Version | None) -> str | None:
    return version.kind if version else None


def _remove(place: Path) -> None:
    if place.is_symlink() or not place.is_dir():
        return place.unlink()
    for folder, inner, _ in os.walk(place):
        # Go's caches, for one, are read-only.
        for one in (Path(folder), *(Path(folder, name) for name in inner)):
            if not one.is_symlink():
                with suppress(OSError):
                    one.chmod(stat.S_IRWXU)
    return shutil.rmtree(place)
