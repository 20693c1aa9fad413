"""`agent.watchers` propose a goal for each new file in a folder. `agent.inbox` has all that waits for a person."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from forethought.agent.core import Core
from forethought.agent.tasks import Tasks
from forethought.config.settings import refuse_to_members
from forethought.config.sources import validated
from forethought.errors import InputError
from forethought.events.journal import Listener
from forethought.state.background import Proposal, Watcher
from forethought.state.event import new_id
from forethought.state.run import Result
from forethought.system.threads import in_thread


@dataclass(frozen=True)
class Watchers:
    _core: Core
    _tasks: Tasks

    async def add(self, name: str, folder: str | Path, request: str = "", **fields: Any) -> Watcher:
        """`fields` are those of `Watcher`. The files that are there already are not proposed."""
        from forethought.background.watching import files_of
        from forethought.recipes import Recipes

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
            await Recipes(self._core, self._core.recipe_of).validate(watcher.recipe)
        else:
            await self._tasks.check(watcher)
        await in_thread((await self._core.records()).watchers.add, watcher, await in_thread(files_of, watcher))
        return watcher

    async def list(self) -> list[Watcher]:
        return await in_thread((await self._core.records()).watchers.all)

    async def remove(self, name: str) -> None:
        await in_thread((await self._core.records()).watchers.remove, name)


@dataclass(frozen=True)
class Inbox:
    _core: Core
    _tasks: Tasks

    async def waiting(self) -> list[Result]:
        """The runs that wait for an approval, an answer or a word on a doubt, oldest first."""
        records = await self._core.records()
        return await in_thread(lambda: [records.result(run) for run in records.runs.waiting() if not run.hosted])

    async def proposals(self) -> list[Proposal]:
        return await in_thread((await self._core.records()).watchers.proposals)

    async def accept(self, id: int, thread: str | None = None, on_event: Listener | None = None) -> Result:
        """Runs a proposal. Its steps pass the gate like any other's."""
        records, thread = await self._core.records(), thread or new_id()
        before = await in_thread(records.runs.latest, thread)
        proposal = await in_thread(records.watchers.take, id)
        try:
            # Whoever put the file there chose its name.
            return await self._tasks.start(proposal.task, thread, {"marks": ["untrusted"]}, on_event)
        except BaseException:
            if await in_thread(records.runs.latest, thread) == before:
                await in_thread(records.watchers.put_back, proposal)
            raise

    async def dismiss(self, id: int) -> None:
        await in_thread((await self._core.records()).watchers.take, id)
