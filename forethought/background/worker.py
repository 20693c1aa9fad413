"""The long-lived loop: fires schedules, runs them, watches folders, delivers events and prunes the journal."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from forethought.background.deliveries import Deliveries
from forethought.background.firing import FiringRunner
from forethought.background.times import turn_of
from forethought.background.watching import Watching
from forethought.config.settings import Settings
from forethought.errors import ForethoughtError
from forethought.state.background import Schedule
from forethought.state.event import new_id
from forethought.storage.database import in_thread
from forethought.storage.firings import Claim

POLL_SECONDS = 0.2
DRAIN_SECONDS = 20
# How often each chore is done.
SECONDS_BETWEEN = {"settings": 5, "heartbeat": 10, "catch up": 1, "watch": 0.5, "deliver": 0.5, "prune": 3600}

_LOGGER = logging.getLogger("forethought.worker")


class Worker:
    def __init__(
        self, runner: FiringRunner, settings: Callable[[], Awaitable[Settings]], can_run: Callable[[Schedule], bool]
    ) -> None:
        self._runner = runner
        self._records = runner.records
        self._read_settings = settings
        self._can_run = can_run
        self._id = new_id()
        self._runs: set[asyncio.Task[None]] = set()
        self._has_room = asyncio.Event()

    async def work(self, stop: asyncio.Event) -> None:
        """After `stop`, runs get a while to end. Those that do not, or are cancelled, are left for the next worker."""
        await self._load_settings()
        records, watching, deliveries = self._records, Watching(self._records), Deliveries(self._records)
        await in_thread(records.receivers.enrol, self._settings)
        chores: dict[str, Callable[[], Awaitable[object]]] = {
            "settings": self._load_settings,
            "heartbeat": lambda: in_thread(records.schedules.report_alive, self._id),
            "catch up": lambda: in_thread(self._runner.catch_up),
            "watch": watching.look,
            "deliver": lambda: deliveries.start(self._settings),
            "prune": lambda: in_thread(deliveries.prune, self._settings),
        }
        loops = [asyncio.create_task(_repeat(name, chore, SECONDS_BETWEEN[name])) for name, chore in chores.items()]
        starting = asyncio.create_task(_repeat("start runs", self._start_runs, 0))
        try:
            await stop.wait()
            await _end([starting])
            if self._runs:
                _LOGGER.info("Waiting up to %d s for %d runs.", DRAIN_SECONDS, len(self._runs))
                await asyncio.wait(self._runs, timeout=DRAIN_SECONDS)
        finally:
            await _end([starting, *loops])
            await _end([*self._runs, *deliveries.under_way, *watching.tasks])
            await in_thread(records.schedules.report_gone, self._id)

    async def _load_settings(self) -> None:
        self._settings = await self._read_settings()

    async def _start_runs(self) -> None:
        self._has_room.clear()
        claims: list[Claim] = []
        try:
            await in_thread(lambda: claims.extend(self._claim(self._settings.pool.runs - len(self._runs))))
        finally:
            # Even when cancelled: what was claimed must be run or given back.
            for claim in claims:
                self._runs.add(task := asyncio.create_task(self._run(claim)))
                task.add_done_callback(self._runs.discard)
                task.add_done_callback(lambda _: self._has_room.set())
        with suppress(TimeoutError):
            async with asyncio.timeout(POLL_SECONDS):
                await self._has_room.wait()

    def _claim(self, room: int) -> list[Claim]:
        now = time.time()
        for schedule in filter(self._can_run, self._records.schedules.all(due_by=now)):
            try:
                turn = turn_of(schedule, now)
            except ForethoughtError as error:
                _LOGGER.error('The schedule "%s" is paused. %s', schedule.name, error)
                self._records.firings.fire(schedule, None, None, str(error))
            else:
                self._records.firings.fire(schedule, turn.next_due, turn.due, turn.missed)
        return self._records.firings.claim(max(room, 0), self._can_run)

    async def _run(self, claim: Claim) -> None:
        try:
            await self._runner.run(claim)
        except ForethoughtError:
            pass  # The firing's history has it.
        except Exception:
            _LOGGER.exception("%s failed.", claim.thread)


async def _repeat(name: str, chore: Callable[[], Awaitable[object]], seconds: float) -> None:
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


async def _end(tasks: list[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
