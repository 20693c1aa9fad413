"""`Member`: the agent of one user of a team."""

import asyncio
import hashlib
import json
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from forethought.agent.agent import Agent
from forethought.errors import InputError, QuotaExceeded, ThreadBusy
from forethought.runtime.records import Records
from forethought.state.event import new_id
from forethought.state.ledger import Decision
from forethought.state.run import Result
from forethought.system.threads import in_thread
from forethought.team.paths import PathMask

if TYPE_CHECKING:
    from forethought.agent.driver import Driver
    from forethought.runtime.resources import Resources
    from forethought.team.queued_driver import QueuedDriver
    from forethought.team.team import Team

TWIN_SECONDS = 2


class Member(Agent):
    """It is confined to its own workspace. If it is `queued`, the workers do its runs, and call no `on_event`."""

    _FIXED: ClassVar[dict[str, Any]] = {"confined": True}

    def __init__(self, team: "Team", user: str, queued: bool = True, **options: Any) -> None:
        super().__init__(workspace=team.workspace_of(user), user=user, **team.options | options)
        self.user = user
        self._team = team
        self._queued = queued

    def path_mask(self) -> PathMask:
        """For all that is shown to the member. It blocks."""
        return PathMask(self.settings, self._recipe)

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
            await in_thread((await self._records()).threads.title, thread)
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
        records, deadline = await self._records(), time.monotonic() + patience
        while not (run := await in_thread(records.runs.get, run_id)):
            if time.monotonic() >= deadline:
                return None
            await asyncio.sleep(0.05)
        if run.request_digest != asked:
            raise InputError("This idempotency key came with another request before. Use a new one.")
        return await in_thread(records.result, run)

    async def _queued_driver(self) -> "QueuedDriver":
        from forethought.team.queued_driver import QueuedDriver

        driver = await self._driver()
        assert isinstance(driver, QueuedDriver)
        return driver

    def _new_records(self) -> Records:
        return Records(self.settings, self.user, self._team.database)

    def _new_driver(self, resources: "Resources") -> "Driver":
        from forethought.team.queued_driver import QueuedDriver

        if not self._queued:
            return super()._new_driver(resources)
        return QueuedDriver(resources, self._team.queue, self.settings)


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]
