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
from forethought.background.worker import end
from forethought.config.loading import as_told
from forethought.config.settings import Settings
from forethought.errors import ForethoughtError, NotFound, StorageUnavailable, ThreadBusy
from forethought.events.budget import Budget
from forethought.events.journal import Listener
from forethought.events.recorder import HEARTBEAT_SECONDS
from forethought.runtime.resources import Resources
from forethought.runtime.subtasks import ParentRun, done_before
from forethought.state.ledger import Decision, Entry, step_of
from forethought.state.limits import Usage
from forethought.state.recipe import PHASE, Recipe
from forethought.state.run import Dispatch, Result, Run
from forethought.storage.ledger import read_entries, read_inherited
from forethought.storage.threads import Lease
from forethought.system.threads import in_thread
from forethought.team.queues import Queue

# A run that takes its worker down with it is given up. Runs that only shared that worker count these too.
MOST_TRIES = 10
# A worker lets go of a thread a moment after its run is seen to rest.
LET_GO_SECONDS = 2

_LOGGER = logging.getLogger("forethought.worker")


class Ancestry:
    """Its methods block."""

    def __init__(self, resources: Resources, run: Run) -> None:
        self._resources = resources
        self._runs = resources.records.runs
        # By the id of each run above, the root's first.
        self._budgets: dict[str, Budget] = {}
        self.parent_run = self._parent_run_of(run)
        self.hear_of_usage()

    def hear_of_usage(self) -> None:
        """Sub-tasks on other workers spend the same budgets."""
        below = Usage()
        for run_id, budget in reversed(self._budgets.items()):
            if run := self._runs.get(run_id):
                below = below.plus(run.uncharged(self._runs.children(run_id)))
                budget.hear_of(run.usage.plus(below))

    def _parent_run_of(self, run: Run) -> ParentRun | None:
        link, database = run.recipe.parent, self._resources.records.database
        if not (link and (parent := self._runs.get(link.run_id))):
            return None
        above, dispatch = self._parent_run_of(parent), run.dispatch or Dispatch()
        limits = self._resources.settings_for(parent.recipe).limits
        self._budgets[parent.id] = Budget(limits, parent=above.budget if above else None)
        tool = PHASE if run.recipe.phase else ""
        step = Entry(key=link.step, step_id=step_of(link.step), round=dispatch.round, tool=tool)
        inherited = [*read_inherited(database, parent.thread_id), *(above.effects if above else [])]
        return ParentRun(
            settings=parent.recipe.settings,
            budget=self._budgets[parent.id],
            event_id=dispatch.event_id,
            listener=None,
            effects=[*inherited, *done_before(step, read_entries(database, parent.id).values())],
            # A member grants nothing, and replies were applied when it was handed over.
            grants=[],
            tools=[],
            replies=[],
        )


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
        parent_run: ParentRun | None = None,
    ) -> Result:
        return await self.follow((await self.submit(thread_id, recipe, plan_file, parent_run)).run_id)

    async def resume(
        self,
        thread_id: str,
        decisions: Sequence[Decision],
        overrides: Mapping[str, Any],
        asked_before: float,
        listener: Listener | None,
        retry: bool = False,
        parent_run: ParentRun | None = None,
    ) -> Result:
        submitted = await self.submit_decisions(thread_id, decisions, overrides, asked_before, retry, parent_run)
        return await self.follow(submitted.run_id)

    async def carry_on(
        self,
        thread_id: str,
        recipe: Callable[[], Recipe],
        parent_run: ParentRun | None = None,
        plan_file: Path | None = None,
        listener: Listener | None = None,
    ) -> Result:
        """A schedule's run stays with the worker that claimed it, as do sub-tasks that cannot travel."""
        run = await in_thread(self._records.runs.latest, thread_id)
        if not (parent_run and parent_run.dispatch):
            if run:
                return await super().resume(thread_id, [], {}, 0, listener, True, parent_run)
            return await super().start(thread_id, await in_thread(recipe), plan_file, listener, parent_run)
        if run is None:
            return await self.submit(thread_id, await in_thread(recipe), plan_file, parent_run)
        if run.is_with_workers:
            return await self._stored_result(thread_id)
        return await self.submit_decisions(thread_id, [], {}, 0, True, parent_run)

    async def submit(
        self, thread_id: str, recipe: Recipe, plan_file: Path | None, parent_run: ParentRun | None = None, **fields: Any
    ) -> Result:
        """`fields` are those of `Run`."""
        await self._until_let_go(thread_id)
        dispatch = (parent_run and parent_run.dispatch) or Dispatch()
        async with self._begun(thread_id, recipe, plan_file, parent_run, dispatch=dispatch, **fields) as (_, run, _):
            result = await in_thread(self._records.result, run)
        await self._announce(thread_id, is_under_way=parent_run is not None)
        return result

    async def submit_decisions(
        self,
        thread_id: str,
        decisions: Sequence[Decision],
        overrides: Mapping[str, Any],
        asked_before: float,
        retry: bool,
        parent_run: ParentRun | None = None,
    ) -> Result:
        await self._until_let_go(thread_id)
        dispatch = ((parent_run and parent_run.dispatch) or Dispatch()).model_copy(update={"retry": retry})
        async with self._reopened(thread_id, decisions, overrides, asked_before, None, retry, parent_run) as services:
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
        async with self.resources.serve(lease, tried, parent_run=ancestry.parent_run if ancestry else None) as services:
            hearing = [asyncio.create_task(_keep_hearing(ancestry))] if ancestry else []
            try:
                if dispatch.tries:
                    services.journal.record("run.resumed", taken_over=True)
                await services.step_runner.recover(run.save_due)
                await self._invoke(await self._way_back(services, dispatch.retry), services)
            finally:
                services.recorder.note(dispatch=dispatch.model_copy(update={"tries": 0}))
                await end(hearing)
        return services.run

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
