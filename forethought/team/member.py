"""The agents of a team: the operator's, and each member's, which is confined."""

import asyncio
import hashlib
import json
import time
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from forethought.agent.agent import Agent
from forethought.agent.schedules import user_work
from forethought.config.settings import Settings
from forethought.errors import InputError, QuotaExceeded, ThreadBusy
from forethought.state.event import new_id
from forethought.state.ledger import Decision
from forethought.state.run import Result
from forethought.storage.database import Database
from forethought.system.threads import in_thread
from forethought.team.masking import PathMask
from forethought.team.queues import Queue

if TYPE_CHECKING:
    from forethought.agent.driver import Driver
    from forethought.background.worker import UserWork
    from forethought.runtime.resources import Resources
    from forethought.team.queued_driver import QueuedDriver


TWIN_SECONDS = 2


class TeamAgent(Agent):
    """An agent on its team's connections."""

    def __init__(self, database: Database, **options: Any) -> None:
        super().__init__(**options)
        self._core.shared_database = database

    async def user_work(self) -> "UserWork":
        """For a worker: this user's schedules, watchers and deliveries."""
        return await user_work(self._core)


class Member(TeamAgent):
    """It is confined to its own workspace. With a `queue`, the workers do its runs, and call no `on_event`."""

    _FIXED: ClassVar[dict[str, Any]] = {"confined": True}

    def __init__(self, database: Database, user: str, queue: Queue | None, **options: Any) -> None:
        super().__init__(database, user=user, **options)
        self.user = user
        if queue is not None:
            self._core.new_driver = partial(_queued_driver, queue, self.settings)

    def path_mask(self) -> PathMask:
        """For all that is shown to the member. It blocks."""
        return PathMask(self.settings, self._core.base)

    async def submit(
        self,
        request: str = "",
        thread: str | None = None,
        *,
        recipe: str | None = None,
        params: Mapping[str, Any] | None = None,
        key: str | None = None,
        **options: bool,
    ) -> Result:
        """`run`, without the wait. A `key` that was used before gives that request's run."""
        asked = _digest(request, thread, recipe, params or {}, options) if key else ""
        run_id = _digest(self.user, key) if key else new_id()
        if key and (earlier := await self._repeated(run_id, asked, patience=0)):
            return earlier
        if thread is not None:
            # Ids are shared by the whole team, so no member chooses a new one.
            await in_thread((await self._core.records()).threads.title, thread)
        made, driver = await self._recipe_for(request, None, recipe, params, **options), await self._queued_driver()
        try:
            return await driver.submit(thread or run_id, made, None, id=run_id, request_digest=asked)
        except (ThreadBusy, QuotaExceeded) as refusal:
            # Its twin may have come at the same moment.
            patience = TWIN_SECONDS if isinstance(refusal, ThreadBusy) else 0
            if key and (earlier := await self._repeated(run_id, asked, patience)):
                return earlier
            raise

    async def submit_decisions(self, thread: str, *decisions: Decision, as_of: float, retry: bool = False) -> Result:
        """`resume`, without the wait."""
        return await (await self._queued_driver()).submit_decisions(thread, decisions, {}, as_of, retry)

    async def result_of(self, run_id: str, seconds: float = 0) -> Result:
        """It waits that long for the run to end, or to need a person."""
        return await (await self._queued_driver()).follow(run_id, seconds)

    async def advance(self, thread: str) -> None:
        """For a worker: take the thread's run as far as it goes."""
        await (await self._queued_driver()).advance(thread)

    async def _repeated(self, run_id: str, asked: str, patience: float) -> Result | None:
        records, deadline = await self._core.records(), time.monotonic() + patience
        while not (run := await in_thread(records.runs.get, run_id)):
            if time.monotonic() >= deadline:
                return None
            await asyncio.sleep(0.05)
        if run.request_digest != asked:
            raise InputError("This idempotency key came with another request before. Use a new one.")
        return await in_thread(records.result, run)

    async def _queued_driver(self) -> "QueuedDriver":
        from forethought.team.queued_driver import QueuedDriver

        driver = await self._core.driver()
        assert isinstance(driver, QueuedDriver)
        return driver


def _queued_driver(queue: Queue, settings: Settings, resources: "Resources") -> "Driver":
    from forethought.team.queued_driver import QueuedDriver

    return QueuedDriver(resources, queue, settings)


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]
