"""`agent.threads`: what can be done with threads besides running them."""

from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from forethought.agent.changes import Changes
from forethought.agent.core import Core
from forethought.errors import InputError, NotFound, ThreadBusy
from forethought.state.event import Event, new_id
from forethought.state.memories import Memory
from forethought.state.run import Result, Run, Steering, ThreadInfo
from forethought.storage.forks import copy_turns
from forethought.storage.last_thread import last_thread
from forethought.storage.ledger import StepLedger
from forethought.storage.steering import steering_in
from forethought.system.threads import in_thread

EXPORT_FORMAT = 1


@dataclass(frozen=True)
class Threads:
    """Where `turn` is left out, it is the latest."""

    _core: Core

    async def find(self, search: str = "", limit: int | None = None) -> list[ThreadInfo]:
        """The latest first. Each word of `search` must be in the id, the title, a request or an answer."""
        return await in_thread((await self._core.records()).threads.find, search, limit)

    async def last(self) -> str | None:
        """The thread that was used last in this workspace, and is no sub-task's or schedule's."""
        core = self._core
        return await in_thread(last_thread, await core.database(), core.user, core.initial_settings.workspace)

    async def result(self, thread: str, turn: int | None = None) -> Result:
        records = await self._core.records()
        return await in_thread(lambda: records.result(records.turn(thread, turn)))

    async def events(self, thread: str, turn: int | None = None, after: int = 0) -> list[Event]:
        """The journal of one turn, or with no `turn`, of the whole thread."""
        records = await self._core.records()
        run = await in_thread(records.turn, thread, turn)
        return await in_thread(records.runs.events, thread, run.id if turn else None, after)

    async def trace(self, thread: str, turn: int | None = None) -> list[Event]:
        """`events`, with each turn followed by the events of its sub-tasks."""
        records = await self._core.records()
        run = await in_thread(records.turn, thread, turn)
        return await in_thread(records.events_with_subtasks, thread, run.id if turn else None)

    async def steering(self, thread: str) -> list[Steering]:
        """The messages that were typed during its turns, oldest first."""
        records = await self._core.records()
        await in_thread(records.threads.title, thread)
        return await in_thread(steering_in, records.database, records.user, thread)

    async def rename(self, thread: str, title: str) -> None:
        if not title.strip():
            raise InputError("A thread's title cannot be empty.")
        await in_thread((await self._core.records()).threads.rename, thread, title.strip())

    async def delete(self, thread: str) -> None:
        """With all that was remembered and learned from it."""
        records = await self._core.records()
        if (run := await in_thread(records.runs.latest, thread)) and run.recipe.parent:
            raise InputError(
                f'Thread "{thread}" is a sub-task, and goes with its parent "{run.recipe.parent.thread_id}".'
            )
        await in_thread(records.delete, thread)
        await _forget_what_derives(self._core)

    async def memories(self, thread: str) -> list[Memory]:
        """Those that would go with the thread: its own, and what derives from them."""
        from forethought.memory import going_with

        records = await self._core.records()
        await in_thread(records.threads.title, thread)
        return await in_thread(going_with, records.memories, thread)

    async def export(self, thread: str) -> dict[str, Any]:
        records = await self._core.records()
        title = await in_thread(records.threads.title, thread)
        turns = await in_thread(lambda: [records.result(run) for run in records.runs.of_thread(thread)])
        return {
            "format": EXPORT_FORMAT,
            "thread_id": thread,
            "title": title,
            "turns": [turn.model_dump(mode="json") for turn in turns],
            "steering": [message.model_dump() for message in await self.steering(thread)],
            "events": [event.model_dump(mode="json") for event in await self.trace(thread)],
        }

    async def fork(self, thread: str, turn: int | None = None, name: str | None = None) -> str:
        """A new thread that goes on from the end of a turn, or from where it waits. Gives its id."""
        records, name = await self._core.records(), name or new_id()
        last = await in_thread(records.turn, thread, turn)
        # A turn that waits is held, so that it does not move while it is copied.
        async with records.hold(thread) if last.status == "waiting" else nullcontext():
            await self._copy(await in_thread(records.turn, thread, last.number), name)
        return name

    async def _copy(self, last: Run, name: str) -> None:
        records, thread = await self._core.records(), last.thread_id
        if last.status == "running" or (last.unfinished and last.hosted):
            raise InputError(f"Turn {last.number} has not ended. Fork from an earlier turn, or resume it first.")
        if last.unfinished and any(child.unfinished for child in await in_thread(records.runs.children, last.id)):
            raise InputError(f"Turn {last.number} waits inside a sub-task, which cannot be forked. Settle that first.")
        title = f"Fork of {await in_thread(records.threads.title, thread)}"
        turns = await in_thread(records.runs.of_thread, thread, None, last.number + 1)
        async with records.hold(name, title, forked_from=thread) as lease:
            copy = await in_thread(copy_turns, records.runs, turns, lease)
            if copy.unfinished:
                await (await self._core.driver()).copy_waiting_state(thread, copy, lease)

    async def diff(self, thread: str, turn: int | None = None, *, since: int | None = None) -> str:
        """What a turn changed in its workspace, as one unified diff. With `since`, that turn and all after it."""
        changes = await self._changes(thread, turn, since)
        return await in_thread(changes.diff, await self._core.mask())

    async def undo(
        self,
        thread: str,
        turn: int | None = None,
        *,
        since: int | None = None,
        partial: bool = False,
        shared: bool = False,
    ) -> list[Path]:
        """Put those files back, and give their paths.

        With `partial`, files that have other changes too stay, and do not stop the rest. With `shared`, it also puts
        back what was changed while another run was at work.
        """
        async with (await self._core.records()).hold(thread):
            return await in_thread((await self._changes(thread, turn, since)).undo, partial, shared)

    async def _changes(self, thread: str, turn: int | None, since: int | None) -> Changes:
        return await in_thread(Changes, await self._core.records(), self._core.initial_settings, thread, turn, since)


async def branch_before(core: Core, run: Run, name: str, title: str | None) -> None:
    """A new thread that ends just before the run."""
    records, thread = await core.records(), run.thread_id
    if (await in_thread(records.turn, thread)).unfinished:
        raise ThreadBusy(f'Thread "{thread}" has an unfinished run. Settle it or cancel it first.')
    title = title or f"Retry of {(await in_thread(records.threads.title, thread)).removeprefix('Retry of ')}"
    turns = await in_thread(records.runs.of_thread, thread, None, run.number)
    async with (await core.resources()).own(name, title, forked_from=thread) as lease:
        if turns:
            await in_thread(copy_turns, records.runs, turns, lease)
        else:
            await in_thread(lambda: StepLedger(lease, "").inherit(thread))


async def expire_threads(core: Core, threads: list[str]) -> None:
    """As `delete`, but a memory that another thread has recalled stays."""
    from forethought.memory import keep_recalled

    records = await core.records()
    await in_thread(keep_recalled, records.memories, threads)
    for thread in threads:
        with suppress(ThreadBusy, NotFound):
            await in_thread(records.delete, thread)
    await _forget_what_derives(core)


async def _forget_what_derives(core: Core) -> None:
    """From the memories that have gone with a thread."""
    from forethought.memory import UserMemory

    await UserMemory(core).forget()
