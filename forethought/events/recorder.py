"""Keeps a run's record up to date, and stops its work on a cancel, a time limit or a lost lease."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any, TypeVar

from sqlalchemy import Connection

from forethought.errors import RunCancelled, StorageUnavailable
from forethought.events.budget import Budget
from forethought.events.journal import Journal
from forethought.events.telemetry import export
from forethought.state.event import Event
from forethought.state.ledger import results_of
from forethought.state.run import CANCELLED, Run
from forethought.storage.ledger import StepLedger
from forethought.storage.runs import BIG_ANSWER, Runs, append_events, has_run, store_run
from forethought.storage.threads import Lease
from forethought.system.threads import BackgroundJob, in_thread, to_the_end

HEARTBEAT_SECONDS = 2

T = TypeVar("T")


class RunRecorder:
    def __init__(
        self, run: Run, lease: Lease, runs: Runs, ledger: StepLedger, journal: Journal, budget: Budget
    ) -> None:
        self.run = run
        self.lease = lease
        self._runs = runs
        self.ledger = ledger
        self.journal = journal
        self.budget = budget
        # What is to be done once the run has let go of its record.
        self.later_jobs: list[BackgroundJob] = []
        # Whether the caller hears nothing until it has the result, and what is then still to be stored.
        self.answers_first = False
        self._afterwards: Callable[[], None] | None = None
        # The digest and text of the last big answer.
        self._answer = "", ""
        self._unexported: list[Event] = []
        self._saved_at = time.monotonic()
        self._last_saved: Run | None = None
        # Whether the last node did what a crash must not make it do again.
        self.has_costly_work = False
        self._heartbeat = min(HEARTBEAT_SECONDS * lease.database.backend.pace, lease.database.beat_seconds)
        self._stop: Exception | None = None
        self._stopped = asyncio.Event()

    def note(self, **changes: Any) -> None:
        """Change the run. The next save stores it."""
        self.run = self.run.model_copy(update=changes)

    async def save(self, **changes: Any) -> None:
        """Store the changes to the run, with its usage and the events so far."""
        if "answer" in changes:
            changes["stored_answer"] = await self.store_answer(changes["answer"])
        self.save_soon(**changes)
        await self.flush()

    def save_soon(self, **changes: Any) -> None:
        """As `save`, but with the thread's next write, which `watch` makes if nothing else does."""
        usage, events = self.budget.usage, self.journal.take_unsaved()
        is_final = self.run.ended_at and self.run is self._last_saved and not changes and usage == self.run.usage
        if not is_final:
            self.note(**changes, usage=usage, save_due=time.time() + self._heartbeat)
        self._saved_at, self._last_saved = time.monotonic(), self.run
        self._unexported += events
        self.lease.defer(self._store, (None if is_final else self.run, events))

    async def flush(self) -> None:
        """Store all that has been put off."""
        run, events, self._unexported = self.run, self._unexported, []

        def flush() -> None:
            self.lease.flush()
            export(run, events)

        try:
            await in_thread(flush)
        except StorageUnavailable:
            self._unexported[:0] = events
            raise

    async def save_lessons(self, store: Callable[[Connection], None]) -> None:
        """Store what a run that has ended leaves for later ones: now, or else once the caller has the answer."""

        def now() -> None:
            with self.lease.write() as connection:
                store(connection)

        # One that was stopped may be resumed at once, and has little to store.
        if self.answers_first and not self.run.halt:
            self._afterwards = partial(self._store_late, store, self.journal.node_id)
        else:
            await in_thread(now)

    def begin_afterwards(self) -> None:
        """Once the thread has been let go, so that nothing on the way to the answer waits for this."""
        if self._afterwards:
            self.lease.database.afterwards.start(self._afterwards)

    async def store_answer(self, answer: str | None) -> str:
        """Gives its digest, or nothing for one that is small enough to be passed around."""
        if answer is None or len(answer) <= BIG_ANSWER:
            return ""
        if answer != self._answer[1]:
            results = results_of(self.run.plan, self.ledger.entries)
            self._answer = await in_thread(self._runs.store_answer, self.lease, answer, results), answer
        return self._answer[0]

    async def read_answer(self, digest: str) -> str:
        if digest != self._answer[0]:
            self._answer = digest, await in_thread(self._runs.read_answer, digest)
        return self._answer[1]

    async def check_cancel(self) -> None:
        if await in_thread(self._runs.cancel_requested, self.run.id):
            self._halt(RunCancelled(CANCELLED))

    async def watch(self) -> None:
        """Runs beside the graph until it is cancelled."""
        database = self.lease.database
        try:
            for turn in count(1):
                await asyncio.sleep(database.backend.poll_seconds)
                # To stop the run for that would put the effects that are under way in doubt.
                with suppress(StorageUnavailable):
                    if turn % database.backend.pace == 0:
                        await self.check_cancel()
                    await self.ledger.show_reads()
                    if self.journal.has_unsaved or time.monotonic() - self._saved_at > self._heartbeat:
                        await self.save()
                    elif self.lease.has_backlog or self._unexported:
                        await self.flush()
                self.budget.check_time()
        except Exception as error:
            self._halt(error)

    async def unless_stopped(self, work: Coroutine[Any, Any, T]) -> T:
        if self._stop:
            work.close()
            raise self._stop
        task, stopped = asyncio.ensure_future(work), asyncio.ensure_future(self._stopped.wait())
        try:
            await asyncio.wait([task, stopped], return_when=asyncio.FIRST_COMPLETED)
        finally:
            stopped.cancel()
            if task.cancel():
                # Its clean-up ends child processes and records what is in doubt.
                await to_the_end(asyncio.wait([task]))
        if self._stop and task.cancelled():
            raise self._stop
        return task.result()

    def _store(self, connection: Connection, saves: list[tuple[Run | None, list[Event]]]) -> None:
        run = next((run for run, _ in reversed(saves) if run), None)
        store_run(connection, self.lease, run, [event for _, events in saves for event in events])

    def _store_late(self, store: Callable[[Connection], None], node_id: str | None) -> None:
        """It needs no lease, since nothing else writes to a run that has ended."""
        self.journal.node_id = node_id
        with self.lease.database.write() as connection:
            if not has_run(connection, self.run.id):
                return
            store(connection)
            if events := self.journal.take_unsaved():
                append_events(connection, self.lease.row_values, events)
        export(self.run, events)

    def _halt(self, error: Exception) -> None:
        self._stop = self._stop or error
        self._stopped.set()
