"""`agent.watchers`: rules that propose a goal for each new file in a folder."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from forethought.agent.tasks import Tasks
from forethought.config.settings import refuse_to_members
from forethought.config.sources import validated
from forethought.errors import InputError
from forethought.runtime.records import Records
from forethought.state.background import Watcher
from forethought.system.threads import in_thread


@dataclass(frozen=True)
class Watchers:
    _records: Callable[[], Awaitable[Records]]
    _tasks: Tasks

    async def add(self, name: str, folder: str | Path, request: str = "", **fields: Any) -> Watcher:
        """`fields` are those of `Watcher`. The files that are there already are not proposed."""
        from forethought.background.folders import files_of

        refuse_to_members(self._tasks.settings, "have a folder watched")
        given = await in_thread(
            self._tasks.with_full_paths, {"name": name, "folder": folder, "request": request, **fields}
        )
        watcher = validated(Watcher, await self._tasks.defaults() | given, "The watcher")
        if not Path(watcher.folder).is_dir():
            raise InputError(f"{watcher.folder} is not a folder. Create it, or name another.")
        if not Path(watcher.folder).is_relative_to(watcher.workspace):
            # The file tools reach only what is inside the workspace.
            watcher.workspace = watcher.folder
        if watcher.recipe:
            # Its parameters may name the file, which is not there yet.
            await self._tasks.recipes.validate(watcher.recipe)
        else:
            await self._tasks.check(watcher)
        await in_thread((await self._records()).watchers.add, watcher, await in_thread(files_of, watcher))
        return watcher

    async def list(self) -> list[Watcher]:
        return await in_thread((await self._records()).watchers.all)

    async def remove(self, name: str) -> None:
        await in_thread((await self._records()).watchers.remove, name)
