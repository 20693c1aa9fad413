"""The long-lived loop: fires schedules, runs them, watches folders, delivers events and prunes what has expired."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from functools import partial

from forethought.background.deliveries import Deliveries
from forethought.background.firing import FiringRunner
from forethought.background.times import turn_of
from forethought.background.watching import FolderWatcher
from forethought.config.settings import Settings
from forethought.errors import ForethoughtError, InputError, StorageUnavailable
from forethought.state.background import Schedule
from forethought.state.event import new_id
from forethought.storage.feed import receiver_names
from forethought.storage.firings import Claim
from forethought.storage.pending_work import PendingWork
from forethought.system.threads import in_thread

POLL_SECONDS = 0.2
PRUNE_SECONDS = 3600
# How often each chore is done, times the database's pace.
SECONDS_BETWEEN = {"settings": 5, "catch up": 1, "watch": 0.5, "deliver": 0.5}

_LOGGER = logging.getLogger("forethought.worker")


class UserWork:
    """A worker's work for one user."""

    def __init__(
        self, runner: FiringRunner, can_run: Callable[[Schedule], bool], delete: Callable[[list[str]], Awaitable[None]]
    ) -> None:
        self.runner = runner
        self.records = runner.records
        self.watching = FolderWatcher(self.records)
        self.deliveries = Deliveries(self.records)
        self._can_run = can_run
        self._delete = delete

    async def prune(self, settings: Settings) -> None:
        if expired := await in_thread(self.runner.expired):
            await self._delete(expired)
        await in_thread(self.deliveries.prune, settings)

    def claim(self, room: int) -> list[Claim]:
        """Blocks."""
        now, firings = time.time(), self.records.firings
        for schedule in filter(self._can_run, self.records.schedules.all(due_by=now)):
            try:
                turn = turn_of(schedule, now)
            except ForethoughtError as error:
                _LOGGER.error('The schedule "%s" is paused. %s', schedule.name, error)
                firings.fire(schedule, None, None, str(error))
            else:
                firings.fire(schedule, turn.next_due, turn.due, turn.missed)
        return firings.claim(max(room, 0), self._can_run)


class Worker:
    def __init__(
        self,
        own: UserWork,
        settings: Callable[[], Awaitable[Settings]],
        work_of: Callable[[str], Awaitable[UserWork]] | None = None,
    ) -> None:
        """With `work_of`, it works for every user of the database."""
        self._own = own
        self._read_settings = settings
        self._work_of = work_of
        self._works = {own.records.user: own}
        self._pending = PendingWork(own.records.database)
        self._id = new_id()
        self._runs: set[asyncio.Task[None]] = set()
        self._has_room = asyncio.Event()

    async def work(self, stop: asyncio.Event) -> None:
        """After `stop`, runs get a while to end. Those that do not, or are cancelled, are left for the next worker."""
        await self._load_settings()
        records, pending = self._own.records, self._pending
        await in_thread(records.receivers.enrol, self._settings)

        def behind() -> set[str]:
            return pending.to_deliver(receiver_names(self._settings))

        chores: dict[str, Callable[[], Awaitable[object]]] = {
            "settings": self._load_settings,
            "catch up": lambda: self._for_each(
                pending.to_catch_up, lambda user_work: in_thread(user_work.runner.catch_up)
            ),
            "watch": lambda: self._for_each(pending.to_watch, lambda user_work: user_work.watching.look()),
            "deliver": lambda: self._for_each(behind, lambda user_work: user_work.deliveries.start(self._settings)),
        }
        pace = records.database.backend.pace
        loops = [asyncio.create_task(repeat(name, do, SECONDS_BETWEEN[name] * pace)) for name, do in chores.items()]
        loops.append(asyncio.create_task(repeat("prune", self._prune, PRUNE_SECONDS)))
        loops.append(asyncio.create_task(repeat("heartbeat", self._report_alive, records.database.beat_seconds)))
        starting = asyncio.create_task(repeat("start runs", self._start_runs, 0))
        try:
            await stop.wait()
            await end([starting])
            await drain(self._runs, self._settings.pool.drain_seconds)
        finally:
            await end([starting, *loops])
            works = self._works.values()
            await end(
                [
                    *self._runs,
                    *(t for user_work in works for t in [*user_work.deliveries.under_way, *user_work.watching.tasks]),
                ]
            )
            with suppress(StorageUnavailable):
                await in_thread(records.schedules.report_gone, self._id)

    async def _load_settings(self) -> None:
        self._settings = await self._read_settings()

    async def _report_alive(self) -> None:
        await in_thread(self._own.records.schedules.report_alive, self._id, self._work_of is not None)

    async def _prune(self) -> None:
        users = partial(self._pending.to_prune, bool(self._settings.events.retention_days))
        await self._for_each(users, lambda user_work: user_work.prune(self._settings))

    async def _for_each(self, users: Callable[[], set[str]], do: Callable[[UserWork], Awaitable[object]]) -> None:
        """In no fixed order, so that nobody always gets the last free place, or is behind one whose work fails."""
        names = list({self._own.records.user, *(await in_thread(users) if self._work_of else ())})
        faults: list[InputError] = []
        for name in random.sample(names, len(names)):
            try:
                if name not in self._works and self._work_of:
                    self._works.setdefault(name, await self._work_of(name))
                await do(self._works[name])
            except InputError as error:
                faults.append(error)
        if faults:
            raise faults[0]

    async def _start_runs(self) -> None:
        self._has_room.clear()
        await self._for_each(self._pending.to_start, self._start_runs_of)
        with suppress(TimeoutError):
            async with asyncio.timeout(POLL_SECONDS * self._own.records.database.backend.pace):
                await self._has_room.wait()

    async def _start_runs_of(self, user_work: UserWork) -> None:
        claims: list[Claim] = []
        try:
            await in_thread(lambda: claims.extend(user_work.claim(self._settings.pool.runs - len(self._runs))))
        finally:
            # Even when cancelled: what was claimed must be run or given back.
            for claim in claims:
                self._runs.add(task := asyncio.create_task(_run(user_work, claim)))
                task.add_done_callback(self._runs.discard)
                task.add_done_callback(lambda _: self._has_room.set())


async def _run(user_work: UserWork, claim: Claim) -> None:
    try:
        await user_work.runner.run(claim)
    except ForethoughtError:
        pass  # The firing's history has it.
    except Exception:
        _LOGGER.exception("%s failed.", claim.thread)


async def repeat(name: str, chore: Callable[[], Awaitable[object]], seconds: float) -> None:
    """A chore that fails, as on a full disk or a half-saved config file, must not end the worker."""
    last_error = ""
    while True:
        try:
            await chore()
            last_error = ""
        except Exception as error:
            if str(error) != last_error:
                _LOGGER.error("%s: %s", name, error, exc_info=not isinstance(error, ForethoughtError))
            last_error = str(error)
            await asyncio.sleep(1)
        await asyncio.sleep(seconds)


async def drain(runs: Collection[asyncio.Task[None]], seconds: float) -> None:
    if runs:
        _LOGGER.info("Waiting up to %d s for %d runs.", seconds, len(runs))
        await asyncio.wait(runs, timeout=seconds)


async def end(tasks: list[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
