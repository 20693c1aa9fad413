"""A driver that records a run and leaves it to the workers, and with which a worker takes such a run further."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from forethought.agent.driver import UNDER_WAY, Driver
from forethought.background.faults import as_told
from forethought.background.worker import end
from forethought.config.settings import Settings
from forethought.errors import ForethoughtError, NotFound, StorageUnavailable, ThreadBusy
from forethought.events.journal import Listener
from forethought.events.recorder import HEARTBEAT_SECONDS
from forethought.runtime.children import Lineage
from forethought.runtime.resources import Resources
from forethought.state.ledger import Decision
from forethought.state.recipe import Recipe
from forethought.state.run import Dispatch, Result, Run
from forethought.storage.threads import Lease
from forethought.system.threads import in_thread
from forethought.team.ancestry import Ancestry
from forethought.team.queues import Queue

# A run that takes its worker down with it is given up. Runs that only shared that worker count these too.
MOST_TRIES = 10
# A worker lets go of a thread a moment after its run is seen to rest.
LET_GO_SECONDS = 2

_LOGGER = logging.getLogger("forethought.worker")


class QueuedDriver(Driver):
    def __init__(self, resources: Resources, queue: Queue, settings: Settings) -> None:
        super().__init__(resources)
        self._queue = queue
        self._settings = settings
        self._records = resources.records

    async def start(
        self,
        thread_id: str,
        recipe: Recipe,
        plan_file: Path | None,
        listener: Listener | None,
        lineage: Lineage | None = None,
    ) -> Result:
        return await self.follow((await self.submit(thread_id, recipe, plan_file, lineage)).run_id)

    async def resume(
        self,
        thread_id: str,
        decisions: Sequence[Decision],
        overrides: Mapping[str, Any],
        asked_before: float,
        listener: Listener | None,
        retry: bool = False,
        lineage: Lineage | None = None,
    ) -> Result:
        submitted = await self.submit_decisions(thread_id, decisions, overrides, asked_before, retry, lineage)
        return await self.follow(submitted.run_id)

    async def carry_on(
        self,
        thread_id: str,
        recipe: Callable[[], Recipe],
        lineage: Lineage | None = None,
        plan_file: Path | None = None,
        listener: Listener | None = None,
    ) -> Result:
        """A schedule's run stays with the worker that claimed it, as do sub-tasks that cannot travel."""
        run = await in_thread(self._records.runs.latest, thread_id)
        if not (lineage and lineage.dispatch):
            if run:
                return await super().resume(thread_id, [], {}, 0, listener, True, lineage)
            return await super().start(thread_id, await in_thread(recipe), plan_file, listener, lineage)
        if run is None:
            return await self.submit(thread_id, await in_thread(recipe), plan_file, lineage)
        if run.is_with_workers:
            return await self._stored_result(thread_id)
        return await self.submit_decisions(thread_id, [], {}, 0, True, lineage)

    async def submit(
        self, thread_id: str, recipe: Recipe, plan_file: Path | None, lineage: Lineage | None = None, **fields: Any
    ) -> Result:
        """`fields` are those of `Run`."""
        await self._until_let_go(thread_id)
        dispatch = (lineage and lineage.dispatch) or Dispatch()
        async with self._begun(thread_id, recipe, plan_file, lineage, dispatch=dispatch, **fields) as (_, run, _):
            result = await in_thread(self._records.result, run)
        await self._announce(thread_id, is_under_way=lineage is not None)
        return result

    async def submit_decisions(
        self,
        thread_id: str,
        decisions: Sequence[Decision],
        overrides: Mapping[str, Any],
        asked_before: float,
        retry: bool,
        lineage: Lineage | None = None,
    ) -> Result:
        await self._until_let_go(thread_id)
        dispatch = ((lineage and lineage.dispatch) or Dispatch()).model_copy(update={"retry": retry})
        async with self._reopened(thread_id, decisions, overrides, asked_before, None, retry, lineage) as services:
            if services:
                services.recorder.note(**UNDER_WAY, dispatch=dispatch)
        await self._announce(thread_id, is_under_way=True)
        return await self._stored_result(thread_id)

    async def follow(self, run_id: str, seconds: float = math.inf) -> Result:
        """Its result once it has ended or waits for a person, or when the time is up."""
        deadline, pause = time.monotonic() + seconds, 0.05
        while run := await in_thread(self._records.runs.get, run_id):
            is_late = time.monotonic() >= deadline
            if is_late or not run.is_with_workers:
                result = await in_thread(self._records.result, run)
                if is_late or result.status != "running":
                    return result
            await asyncio.sleep(min(pause, deadline - time.monotonic()))
            pause = min(pause * 1.5, self._records.database.backend.poll_seconds)
        raise NotFound("There is no run with that id.")

    async def advance(self, thread_id: str) -> None:
        """Until the run ends, waits for a person, or waits for sub-tasks that other workers have."""
        runs = self._records.runs
        if not ((run := await in_thread(runs.latest, thread_id)) and run.is_with_workers):
            return
        async with self.resources.own(thread_id) as lease:
            if (run := await in_thread(runs.latest, thread_id)) and run.is_with_workers:
                run = await self._advance_or_give_up(lease, run)
        if run and run.is_with_workers:
            # Its sub-tasks may have ended before it began to wait for them.
            if not await in_thread(runs.busy_children, run.id):
                await self._announce(thread_id, is_under_way=True)
        elif run and run.recipe.parent:
            await self._announce(run.recipe.parent.thread_id, is_under_way=True)

    async def _advance_or_give_up(self, lease: Lease, run: Run) -> Run:
        dispatch = run.dispatch or Dispatch()
        cause = f"Its worker died {dispatch.tries} times, so it is given up."
        try:
            if dispatch.tries < MOST_TRIES:
                return await self._advance(lease, run, dispatch)
        except (ThreadBusy, StorageUnavailable):
            raise
        except ForethoughtError as error:
            cause = str(await in_thread(as_told, error, self._settings))
        except Exception as error:
            _LOGGER.exception("%s failed.", run.thread_id)
            cause = f"Something went wrong inside Forethought ({type(error).__name__}). A worker's log has the details."
        await in_thread(self._records.give_up, lease, cause)
        return await in_thread(self._records.turn, run.thread_id)

    async def _advance(self, lease: Lease, run: Run, dispatch: Dispatch) -> Run:
        tried = run.model_copy(update={"dispatch": dispatch.model_copy(update={"tries": dispatch.tries + 1})})
        await in_thread(self._records.runs.save, lease, tried, [])
        ancestry = await in_thread(Ancestry, self.resources, run) if run.recipe.parent else None
        async with self.resources.serve(lease, tried, lineage=ancestry.lineage if ancestry else None) as services:
            hearing = [asyncio.create_task(_keep_hearing(ancestry))] if ancestry else []
            try:
                if dispatch.tries:
                    services.journal.record("run.resumed", taken_over=True)
                await services.executor.attempts.recover(run.save_due)
                await self._invoke(await self._way_back(services, dispatch.retry), services)
            finally:
                services.recorder.note(dispatch=dispatch.model_copy(update={"tries": 0}))
                await end(hearing)
        return services.recorder.run

    async def _announce(self, thread_id: str, is_under_way: bool) -> None:
        # The run is on record, so the workers' sweep will find it.
        with suppress(StorageUnavailable):
            await self._queue.put(self._records.user, thread_id, is_under_way)

    async def _until_let_go(self, thread_id: str) -> None:
        def is_being_let_go() -> bool:
            run = self._records.runs.latest(thread_id)
            return run is not None and run.status != "running" and self._records.threads.is_owned(thread_id)

        deadline = time.monotonic() + LET_GO_SECONDS
        while await in_thread(is_being_let_go) and time.monotonic() < deadline:
            await asyncio.sleep(0.05)


async def _keep_hearing(ancestry: Ancestry) -> None:
    while True:
        await asyncio.sleep(HEARTBEAT_SECONDS)
        with suppress(StorageUnavailable):
            await in_thread(ancestry.hear_of_usage)
