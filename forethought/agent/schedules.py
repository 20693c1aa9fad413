"""`agent.schedules`: work that runs at set times, whenever a worker is alive."""

import asyncio
import builtins
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, get_args

from forethought.agent.core import Core
from forethought.agent.tasks import Tasks
from forethought.agent.threads import expire_threads
from forethought.config.settings import refuse_to_members
from forethought.config.sources import validated
from forethought.errors import ThreadBusy
from forethought.events.journal import Listener
from forethought.state.background import Firing, FiringStatus, Schedule, Task
from forethought.state.run import Result
from forethought.system.threads import in_thread

if TYPE_CHECKING:
    from forethought.background.firing import FiringRunner
    from forethought.background.worker import UserWork


# Giving one of a group clears the others.
_ALTERNATIVES: tuple[dict[str, Any], ...] = (
    {"request": "", "recipe": None, "plan": None},
    {"every": None, "cron": None},
)
_MEMBERS_FIELDS = frozenset(
    {"request", "recipe", "params", "auto"}
    | {"every", "cron", "timezone", "missed", "retries", "backoff", "approval_timeout"}
)


@dataclass(frozen=True)
class Schedules:
    _core: Core
    _tasks: Tasks

    async def add(self, name: str, request: str = "", **fields: Any) -> Schedule:
        """`fields` are those of `Schedule`. By default it has this agent's workspace, tools and settings."""
        from tzlocal import get_localzone_name

        from forethought.background.times import first_due
        from forethought.state.background import zone_named

        self._check_fields(fields)
        given = await in_thread(self._tasks.with_full_paths, {"name": name, "request": request, **_as_asked(fields)})
        defaults = await self._tasks.defaults() | {"timezone": get_localzone_name() or "UTC"}
        schedule = validated(Schedule, defaults | given, "The schedule")
        zone_named(schedule.timezone)
        first_due(schedule, time.time())
        await self._tasks.check(schedule)
        schedule.next_due = first_due(schedule, time.time())
        settings = await self._core.settings()
        most = settings.team.schedules if settings.confined else None
        await in_thread((await self._core.records()).schedules.add, schedule, most)
        return schedule

    async def update(self, name: str, **fields: Any) -> Schedule:
        """It counts from the next run. A run that is under way, or is to be retried, keeps its request."""
        from forethought.background.times import first_due
        from forethought.state.background import zone_named

        self._check_fields(fields)
        changes = await in_thread(self._tasks.with_full_paths, _as_asked(fields))
        for group in (group for group in _ALTERNATIVES if any(changes.get(field) for field in group)):
            changes = group | changes

        def changed(old: Schedule) -> Schedule:
            is_other_work = any(
                changes.get(field, value) != value for field, value in old if field in ("recipe", "plan")
            )
            kept = old.model_dump(exclude={"params"} if is_other_work else None)
            new = validated(Schedule, kept | changes | {"name": name}, "The schedule")
            zone_named(new.timezone)
            due = first_due(new, time.time())
            new.next_due = old.next_due if old.paused or new.timing == old.timing else due
            return new

        if changes.keys() & Task.model_fields.keys():
            await self._tasks.check(changed(await self.get(name)))
        return await in_thread((await self._core.records()).schedules.change, name, changed)

    async def list(self) -> list[Schedule]:
        return await in_thread((await self._core.records()).schedules.all)

    async def get(self, name: str) -> Schedule:
        return await in_thread((await self._core.records()).schedules.get, name)

    async def pause(self, name: str) -> Schedule:
        """Nothing more is started for it, retries included. A run that is under way goes on."""
        store = (await self._core.records()).schedules
        return await in_thread(store.change, name, lambda old: old.model_copy(update={"next_due": None}))

    async def resume(self, name: str) -> Schedule:
        """The times that passed while it was paused are not made up."""
        from forethought.background.times import first_due

        def resumed(old: Schedule) -> Schedule:
            return old.model_copy(update={"next_due": old.next_due or first_due(old, time.time())})

        return await in_thread((await self._core.records()).schedules.change, name, resumed)

    async def remove(self, name: str) -> None:
        """With its history. Its runs that wait for a person are cancelled, and its threads stay until they expire."""
        records = await self._core.records()
        await in_thread(records.schedules.remove, name)
        for run in await in_thread(records.runs.waiting):
            if run.recipe.schedule == name:
                # A person has just decided on it.
                with suppress(ThreadBusy):
                    await in_thread(records.cancel_idle, run.thread_id, run.number)

    async def run_now(self, name: str, on_event: Listener | None = None) -> Result:
        """One run in this process, even of a paused schedule. A worker sees to any retry."""
        runner = await _runner(self._core)
        self._tasks.require(await self._core.driver(), await self.get(name))
        await in_thread(runner.catch_up)
        return await runner.run(await in_thread(runner.records.firings.claim_now, name), on_event, attended=True)

    async def history(self, name: str, limit: int = 50) -> builtins.list[Firing]:
        """The latest first."""
        await self.get(name)
        runner = await _runner(self._core)
        await in_thread(runner.catch_up)
        return await in_thread(runner.records.firings.history, name, limit)

    async def last_run(self, name: str) -> Firing | None:
        """The latest firing that was not skipped or missed, and is not still in the queue."""
        statuses = (status for status in get_args(FiringStatus) if status not in ("skipped", "missed", "queued"))
        await self.history(name, 1)
        return next(iter(await in_thread((await self._core.records()).firings.history, name, 1, *statuses)), None)

    async def has_worker(self) -> bool:
        return await in_thread((await self._core.records()).schedules.has_worker)

    async def work(self, stop: asyncio.Event | None = None) -> None:
        """Be a worker until `stop` is set or the task is cancelled."""
        from forethought.background.worker import Worker

        refuse_to_members(self._tasks.settings, "start a worker")
        await Worker(await user_work(self._core), self._core.settings).work(stop or asyncio.Event())

    def _check_fields(self, fields: Iterable[str]) -> None:
        if others := sorted(set(fields) - _MEMBERS_FIELDS):
            refuse_to_members(self._tasks.settings, f"set a schedule's {', '.join(others)}")


def _as_asked(fields: dict[str, Any]) -> dict[str, Any]:
    return {"retries_effects": True, **fields} if "retries" in fields else fields


async def user_work(core: Core) -> "UserWork":
    """What a worker does for that agent's user."""
    from forethought.background.worker import UserWork

    can_run = partial(Tasks(core).can_run, await core.driver())
    return UserWork(await _runner(core), can_run, partial(expire_threads, core))


async def _runner(core: Core) -> "FiringRunner":
    from forethought.background.firing import FiringRunner

    return FiringRunner(await core.records(), Tasks(core).carry_on, core.initial_settings)
