"""Notices new files in watched folders, and proposes a goal for each once it is complete."""

import asyncio
import logging
import os
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

import psutil

from forethought.errors import InputError
from forethought.runtime.records import Records
from forethought.state.background import Proposal, Watcher
from forethought.state.event import Event
from forethought.system.threads import in_thread

# A network drive sends no word of changes.
RESCAN_SECONDS = 60

_LOGGER = logging.getLogger("forethought.worker")

MOST_FILES = 100_000
_UNFINISHED = (".part", ".partial", ".crdownload", ".download", ".tmp", ".swp", "~")


class FolderWatcher:
    """What has been seen is in the database, so a file that came while no worker ran is proposed too."""

    def __init__(self, records: Records) -> None:
        self._records = records
        self._folders: dict[str, _Folder] = {}

    @property
    def tasks(self) -> list[asyncio.Task[None]]:
        return [folder.listening for folder in self._folders.values()]

    async def look(self) -> None:
        watchers = await in_thread(lambda: [one for one in self._records.watchers.all() if Path(one.folder).is_dir()])
        for name, folder in list(self._folders.items()):
            if folder.watcher not in watchers or folder.is_gone:
                self._folders.pop(name).listening.cancel()
        for watcher in watchers:
            if watcher.name not in self._folders:
                self._folders[watcher.name] = _Folder(watcher, self._records)
            try:
                await self._folders[watcher.name].look()
            except InputError as error:
                _LOGGER.error('The watcher "%s": %s', watcher.name, error)


class _Folder:
    def __init__(self, watcher: Watcher, records: Records) -> None:
        self.watcher = watcher
        # One that is made again under the same name must be listened to afresh.
        self.is_gone = False
        self._records = records
        self._root = Path(watcher.folder)
        self._next_scan = 0.0
        self._deleted: set[str] = set()
        # Each new file's size and time, and since when it has had them.
        self._unsettled: dict[str, tuple[tuple[int, int], float] | None] = {}
        self.listening = asyncio.create_task(self._listen())

    async def look(self) -> None:
        if time.monotonic() >= self._next_scan:
            self._next_scan = time.monotonic() + RESCAN_SECONDS
            deleted, self._deleted = self._deleted, set()
            await in_thread(self._scan, deleted)
        if self._unsettled:
            await in_thread(self._settle)

    async def _listen(self) -> None:
        from watchfiles import Change, awatch

        below, is_first = self.watcher.pattern.startswith("**/"), True
        reports = awatch(self._root, watch_filter=None, recursive=below, rust_timeout=500, yield_on_timeout=True)
        try:
            async for report in reports:
                changes = [(change, Path(path)) for change, path in report if Path(path).is_relative_to(self._root)]
                deleted = {path.relative_to(self._root).as_posix() for kind, path in changes if kind == Change.deleted}
                self._deleted |= deleted
                self.is_gone |= "." in deleted
                # The first report, even an empty one, covers what came between the scan and the start of listening.
                if is_first or deleted or any(is_wanted(self.watcher, p.name) or p.is_dir() for _, p in changes):
                    self._next_scan, is_first = 0, False
        except (OSError, RuntimeError) as error:
            _LOGGER.warning("%s is looked at only every %d s: %s", self._root, RESCAN_SECONDS, error)

    def _scan(self, deleted: set[str]) -> None:
        store, name = self._records.watchers, self.watcher.name
        # In this order, a file that another worker proposes meanwhile is not taken to have gone.
        seen, present = store.seen(name), files_of(self.watcher)
        if gone := seen - (present - deleted):
            store.forget(name, gone)
        self._unsettled = {file: self._unsettled.get(file) for file in present - (seen - gone)}

    def _settle(self) -> None:
        now, states = time.monotonic(), {}
        for file, known in self._unsettled.items():
            with suppress(OSError):
                stat = (self._root / file).stat()
                # Many programs make an empty file first. Its first write brings it back here.
                if (state := (stat.st_size, stat.st_mtime_ns))[0]:
                    states[file] = known if known and known[0] == state else (state, now)
        still = {
            str(self._root / file): file for file, (_, since) in states.items() if now - since >= self.watcher.settle
        }
        for path in sorted(still.keys() - open_for_writing(still)):
            self._propose(self.watcher, still[path])
            del states[still[path]]
        self._unsettled = dict(states)

    def _propose(self, watcher: Watcher, name: str) -> None:
        path = Path(watcher.folder, name).relative_to(watcher.workspace).as_posix()
        proposal = Proposal(watcher=watcher.name, path=path, task=watcher.task_for(path))
        if id := self._records.watchers.propose(proposal, name):
            data = {"proposal": id, "watcher": watcher.name, "path": path, "goal": self._records.masked(proposal.goal)}
            self._records.runs.announce(
                Event(type="proposal", thread_id=f"watcher:{watcher.name}", run_id="", data=data)
            )
            _LOGGER.info('The watcher "%s" made proposal %d.', watcher.name, id)


def is_wanted(watcher: Watcher, name: str) -> bool:
    """In any letter case. Hidden files and unfinished downloads are not."""
    is_final = not name.startswith((".", "~$")) and not name.lower().endswith(_UNFINISHED)
    return is_final and fnmatchcase(name.lower(), watcher.pattern.removeprefix("**/").lower())


def files_of(watcher: Watcher) -> set[str]:
    """Relative to its folder, and without links."""
    # Taken for empty, a folder that cannot be read just now would have all its files proposed again.
    if not os.access(watcher.folder, os.R_OK | os.X_OK):
        raise InputError(f"{watcher.folder} cannot be read.")
    found: set[str] = set()
    for count, path in enumerate(_walk(watcher.folder, watcher.pattern.startswith("**/"))):
        if count >= MOST_FILES:
            raise InputError(f"{watcher.folder} has more than {MOST_FILES:,} files. Watch a smaller folder.")
        is_storable = str(path).encode(errors="replace").decode() == str(path)
        if is_wanted(watcher, path.name) and is_storable and not path.is_symlink():
            found.add(path.relative_to(watcher.folder).as_posix())
    return found


def _walk(folder: str, below: bool) -> Iterator[Path]:
    for root, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if below and not name.startswith(".")]
        yield from (Path(root, name) for name in files)


def open_for_writing(paths: Collection[str]) -> set[str]:
    """A slow writer may pause for longer than a file takes to settle. Only Linux tells how a file was opened."""
    processes = psutil.process_iter(["open_files"]) if paths else ()
    files = (file for process in processes for file in process.info["open_files"] or ())
    return {file.path for file in files if file.path in paths and getattr(file, "mode", "w") != "r"}
