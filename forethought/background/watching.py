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
from forethought.storage.database import in_thread

MOST_FILES = 100_000
# A network drive sends no word of changes.
RESCAN_SECONDS = 60
_UNFINISHED = (".part", ".partial", ".crdownload", ".download", ".tmp", ".swp", "~")

_LOGGER = logging.getLogger("forethought.worker")


def files_of(watcher: Watcher) -> set[str]:
    """Relative to its folder, in any letter case. Hidden files, links and unfinished downloads are left out."""
    found: set[str] = set()
    for count, path in enumerate(_walk(Path(watcher.folder), watcher.pattern.startswith("**/"))):
        if count >= MOST_FILES:
            raise InputError(f"{watcher.folder} has more than {MOST_FILES:,} files. Watch a smaller folder.")
        name = path.name.lower()
        is_storable = not any("\ud800" <= character <= "\udfff" for character in str(path))
        if fnmatchcase(name, watcher.pattern.removeprefix("**/").lower()) and is_storable and not path.is_symlink():
            found.add(path.relative_to(watcher.folder).as_posix())
    return {name for name in found if not name.lower().endswith(_UNFINISHED)}


def _walk(folder: Path, below: bool) -> Iterator[Path]:
    for root, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if below and not name.startswith(".")]
        yield from (Path(root, name) for name in files if not name.startswith((".", "~$")))


class Watching:
    """What has been seen is in the database, so a file that came while no worker ran is proposed too."""

    def __init__(self, records: Records) -> None:
        self.tasks: list[asyncio.Task[None]] = []
        self._records = records
        self._watchers: list[Watcher] = []
        self._next_scan = 0.0
        # By watcher and file: its size and time, and since when it has had them.
        self._unsettled: dict[str, dict[str, tuple[tuple[int, int], float]]] = {}

    async def look(self) -> None:
        watchers = await in_thread(lambda: [one for one in self._records.watchers.all() if Path(one.folder).is_dir()])
        if watchers != self._watchers:
            for task in self.tasks:
                task.cancel()
            self._watchers, self._next_scan = watchers, 0
            self.tasks = [asyncio.create_task(self._listen(watcher)) for watcher in watchers]
            self._unsettled = {one.name: self._unsettled.get(one.name, {}) for one in watchers}
        if is_due := time.monotonic() >= self._next_scan:
            self._next_scan = time.monotonic() + RESCAN_SECONDS
        for watcher in (one for one in watchers if is_due or self._unsettled[one.name]):
            try:
                await in_thread(self._scan, watcher)
            except InputError as error:
                _LOGGER.error('The watcher "%s": %s', watcher.name, error)

    async def _listen(self, watcher: Watcher) -> None:
        from watchfiles import awatch

        below = watcher.pattern.startswith("**/")
        try:
            # The first, empty, report covers what came between the scan and the start of listening.
            changes = awatch(
                watcher.folder, watch_filter=None, recursive=below, rust_timeout=500, yield_on_timeout=True
            )
            is_first = True
            async for changed in changes:
                self._next_scan, is_first = 0 if changed or is_first else self._next_scan, False
        except (OSError, RuntimeError) as error:
            _LOGGER.warning("%s is looked at only every %d s: %s", watcher.folder, RESCAN_SECONDS, error)

    def _scan(self, watcher: Watcher) -> None:
        store, folder, now = self._records.watchers, Path(watcher.folder), time.monotonic()
        # In this order, a file that another worker proposes meanwhile is not taken to have gone.
        seen, present = store.seen(watcher.name), files_of(watcher)
        if gone := seen - present:
            store.forget(watcher.name, gone)
        before, unsettled = self._unsettled[watcher.name], {}
        for name in present - seen:
            with suppress(OSError):
                stat = (folder / name).stat()
                state = stat.st_size, stat.st_mtime_ns
                unsettled[name] = before[name] if name in before and before[name][0] == state else (state, now)
        # Many programs make an empty file first.
        still = [name for name, (state, since) in unsettled.items() if state[0] and now - since >= watcher.settle]
        being_written = _open_for_writing({str(folder / name) for name in still})
        for name in sorted(name for name in still if str(folder / name) not in being_written):
            self._propose(watcher, name)
            del unsettled[name]
        self._unsettled[watcher.name] = unsettled

    def _propose(self, watcher: Watcher, name: str) -> None:
        path = Path(watcher.folder, name).relative_to(watcher.workspace).as_posix()
        proposal = Proposal(watcher=watcher.name, path=path, task=watcher.task_for(path))
        if id := self._records.watchers.propose(proposal, name):
            data = {"proposal": id, "watcher": watcher.name, "path": path, "goal": self._records.masked(proposal.goal)}
            self._records.runs.announce(
                Event(type="proposal", thread_id=f"watcher:{watcher.name}", run_id="", data=data)
            )
            _LOGGER.info('The watcher "%s" made proposal %d.', watcher.name, id)


def _open_for_writing(paths: Collection[str]) -> set[str]:
    """A slow writer may pause for longer than a file takes to settle. Only Linux tells how a file was opened."""
    processes = psutil.process_iter(["open_files"]) if paths else ()
    files = (file for process in processes for file in process.info["open_files"] or ())
    return {file.path for file in files if file.path in paths and getattr(file, "mode", "w") != "r"}
