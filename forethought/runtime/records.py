"""One user's records in one home. It loads no model or graph library, so that `cancel` and `threads` are quick."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from forethought.config.loading import load_settings
from forethought.config.settings import Settings
from forethought.config.team import TeamSettings
from forethought.errors import InputError, NotFound, ThreadBusy
from forethought.events.journal import Journal
from forethought.events.telemetry import export
from forethought.safety import SecretMask, screen_text
from forethought.state.event import Event, new_id
from forethought.state.ledger import abandon, copies_for, cut_short, marks_with, step_of
from forethought.state.recipe import Recipe
from forethought.state.results import pending_in, report, result_of
from forethought.state.run import CANCELLED, Halt, Result, Run, RunStatus, SubTask
from forethought.storage.database import Database, open_database
from forethought.storage.edits import workspaces_of
from forethought.storage.feed import Feed, Receivers
from forethought.storage.firings import Firings
from forethought.storage.ledger import StepLedger, read_entries
from forethought.storage.memories import Memories
from forethought.storage.other_runs import OtherRuns
from forethought.storage.runs import Runs
from forethought.storage.schedules import Schedules
from forethought.storage.snapshots.store import SnapshotStore
from forethought.storage.threads import Lease, Threads
from forethought.storage.watchers import Watchers
from forethought.system.threads import in_thread
from forethought.tools.workspace import Workspace

if TYPE_CHECKING:
    from forethought.storage.checkpoint_stores import CheckpointStore


class Records:
    """Its methods block, except `hold`."""

    def __init__(self, settings: Settings, user: str, shared: Database | None = None) -> None:
        self.user = user
        self._settings = settings
        self.database = (shared or open_database(settings)).for_user(user)
        self._is_shared = shared is not None
        self.threads = Threads(self.database, user)
        self.runs = Runs(self.database, user)
        self.memories = Memories(self.database, user)
        self.feed = Feed(self.database, user)
        self.receivers = Receivers(self.database, user)
        self.schedules = Schedules(self.database, user)
        self.firings = Firings(self.database, user)
        self.watchers = Watchers(self.database, user)

    @cached_property
    def checkpoints(self) -> "CheckpointStore":
        from forethought.storage.checkpoints import checkpoint_store

        return checkpoint_store(self.database)

    def close(self) -> None:
        if not self._is_shared:
            self.database.close()

    @asynccontextmanager
    async def hold(
        self, thread_id: str, title: str | None = None, forked_from: str | None = None
    ) -> AsyncIterator[Lease]:
        """Own a thread for a while. With a title, one that does not exist is created."""
        await self.database.afterwards.catch_up()
        # A caller that is cancelled while the thread is being taken must still let go of it.
        taken: list[Lease] = []
        try:
            await in_thread(lambda: taken.append(self.threads.take(thread_id, title, forked_from)))
            yield taken[0]
        finally:
            for lease in taken:
                await in_thread(lease.release)

    def begin(self, lease: Lease, recipe: Recipe, quotas: TeamSettings | None = None, **fields: Any) -> Run:
        """`fields` are those of `Run`."""
        last = None if lease.is_new else self.runs.latest(lease.thread_id)
        if last and last.recipe.parent:
            raise InputError(f'Thread "{lease.thread_id}" is a sub-task of "{last.recipe.parent.thread_id}". Use that.')
        if last and last.charged and self.threads.has_work_with_workers(lease.thread_id):
            raise ThreadBusy(f'Thread "{lease.thread_id}" has sub-tasks under way. Wait or cancel.')
        if last and last.resumable:
            if fields.get("hosted"):
                # The host has already dropped what was waiting, by sending a new message.
                self._finish_cancelled(lease, last)
            elif last.unfinished or pending_in(read_entries(self.database, last.id).values()):
                raise ThreadBusy(f'Thread "{lease.thread_id}" has an unfinished run. Resume it or cancel it first.')
        before = self.runs.get(recipe.parent.run_id) if recipe.parent else last
        fields["mask_key"] = before.mask_key if before and (before.mask_key or recipe.parent) else new_id()
        fields.setdefault("abandoned", last.abandoned if last else [])
        run = Run(thread_id=lease.thread_id, number=last.number + 1 if last else 1, recipe=recipe, **fields)
        self.runs.add(lease, run, quotas)
        return run

    def source_of_copy(self, thread_id: str, named: str) -> str | None:
        """The thread that a host's state has `named`, if the host has copied that to a thread which is new here."""
        if named in ("", thread_id):
            return None
        with suppress(NotFound):
            self.threads.title(thread_id)
            return None
        return named

    def turn(self, thread_id: str, number: int | None = None) -> Run:
        """The latest turn, unless one is named."""
        self.threads.title(thread_id)
        found = self.runs.of_thread(thread_id, limit=1, before=None if number is None else number + 1)
        if not found or number not in (None, found[0].number):
            raise NotFound(f'Thread "{thread_id}" has no turn {1 if number is None else number}.')
        return found[0]

    def result(self, run: Run) -> Result:
        owned = run.unfinished and self.threads.is_owned(run.thread_id)
        entries = read_entries(self.database, run.id)
        if owned:
            run = run.model_copy(update={"status": "running"})
        elif run.status == "running" and not (run.hosted or run.dispatch):
            run = run.model_copy(update={"status": "interrupted"})
            entries |= {entry.key: entry for entry in cut_short(entries.values())}
        entries |= {row.key: row for row in OtherRuns(self.database, self.user, run.id).news_for(entries.values())}
        return self.with_subtasks(result_of(run, entries))

    def with_subtasks(self, result: Result) -> Result:
        steps = {step.id: step for step in result.plan.steps}
        for child in self.runs.children(result.run_id) if steps else []:
            key = child.recipe.parent.step if child.recipe.parent else ""
            if step := steps.get(step_of(key)):
                own = self.result(child)
                step.subtasks.append(
                    SubTask(step=key, thread_id=own.thread_id, status=own.status, steps=own.plan.steps)
                )
        return result

    def events_with_subtasks(self, thread_id: str, run_id: str | None) -> list[Event]:
        """A sub-task's events follow those of its parent's turn."""
        by_run: dict[str, list[Event]] = {}
        for event in self.runs.events(thread_id, run_id):
            by_run.setdefault(event.run_id, []).append(event)
        for run, events in by_run.items():
            for child in self.runs.children(run):
                events += self.events_with_subtasks(child.thread_id, child.id)
        return [event for events in by_run.values() for event in events]

    def end_children(self, run: Run) -> None:
        """Raises `ThreadBusy` while a worker has one, which has then been told to stop."""
        # One that a limit has stopped may have sub-tasks of its own with the workers.
        children = [c for c in self.runs.children(run.id) if c.unfinished or (c.resumable and c.charged)]
        for child in (child for child in children if child.dispatch):
            self.runs.request_cancel(child.id)
        for child in children:
            self.cancel_idle(child.thread_id, child.number)

    def delete(self, thread_id: str) -> None:
        """A waiting copy of one of its turns is first told what this thread has done, since the record of that goes."""
        for waiting in self.runs.waiting():
            other_runs = OtherRuns(self.database, self.user, waiting.id)
            if waiting.thread_id != thread_id and other_runs.find_copies():
                with suppress(ThreadBusy):
                    lease = self.threads.take(waiting.thread_id)
                    try:
                        ledger = StepLedger(lease, waiting.id)
                        asking = [row for row in ledger.entries.values() if row.status == "waiting"]
                        ledger.save_now([row.asked_anew() for row in other_runs.news_for(asking)], [])
                    finally:
                        lease.release()
        roots = workspaces_of(self.database, thread_id)
        self.threads.delete(thread_id, self.checkpoints.erase)
        for root in roots:
            workspace = Workspace(root, self._settings.home, confined=self._settings.confined)
            SnapshotStore(self.database, self.user, workspace).tidy()

    def give_up(self, lease: Lease, cause: str) -> None:
        """End the thread's run as failed, in such a way that a resume goes on from where it is."""
        run = self.turn(lease.thread_id)
        ledger = self._recovered(lease, run)
        try:
            cause = self.masked(cause)
        except InputError as error:
            cause = str(error)
        halt = Halt(kind="settings", message=cause, node="")
        self._end(lease, run, ledger, "failed", halt.message, halt)

    def masked(self, text: str) -> str:
        """For text that is stored outside a run."""
        return str(SecretMask(self._settings)(text))

    def cancel_idle(self, thread_id: str, number: int) -> None:
        """End a turn that no process is running. Raises `ThreadBusy` if one is."""
        lease = self.threads.take(thread_id)
        try:
            if (run := self.turn(thread_id, number)).resumable:
                self._finish_cancelled(lease, run)
        finally:
            lease.release()

    def _finish_cancelled(self, lease: Lease, run: Run) -> None:
        ledger = self._recovered(lease, run)
        self.end_children(run)
        # A process that was killed has not copied what its sub-tasks did, which a fork must know.
        for child in self.runs.children(run.id):
            if child.recipe.parent and (step := ledger.entries.get(child.recipe.parent.step)):
                ledger.save_now(copies_for(step, read_entries(self.database, child.id).values()), [])
        ledger.save_now(abandon(run.plan, ledger.entries, CANCELLED), [])
        answer = self._screened(report(CANCELLED, run.plan, ledger.entries), run.recipe)
        run = run.model_copy(update={"usage": run.usage.plus(run.uncharged(self.runs.children(run.id)))})
        self._end(lease, run, ledger, "cancelled", answer, Halt(kind="cancelled", message=CANCELLED, node=""))

    def _recovered(self, lease: Lease, run: Run) -> StepLedger:
        ledger = StepLedger(lease, run.id)
        ledger.save_now(rows := cut_short(ledger.entries.values(), at=run.save_due), [])
        if rows:
            # Nothing is stored unmasked, and a cancel must not fail.
            with suppress(InputError):
                journal = Journal(run.thread_id, run.id, SecretMask(self._settings), None, self._settings.events.detail)
                journal.record_lost(rows)
                self.runs.save(lease, None, journal.take_unsaved())
        return ledger

    def _end(self, lease: Lease, run: Run, ledger: StepLedger, status: RunStatus, answer: str, halt: Halt) -> None:
        ending = {
            "status": status,
            "answer": answer,
            "stored_answer": "",
            "halt": halt,
            "marks": marks_with(run.marks, ledger.entries),
            "ended_at": time.time(),
        }
        event = Event(type="run.ended", thread_id=run.thread_id, run_id=run.id, data={"status": status})
        self.runs.save(lease, ended := run.model_copy(update=ending), [event])
        export(ended, [event])

    def _screened(self, answer: str, recipe: Recipe) -> str:
        """By the run's own text rules. A cancel must not fail, so if they cannot be read, no result is shown."""
        try:
            workspace = Path(recipe.workspace or self._settings.workspace)
            rules = load_settings(workspace, self._settings.home, recipe.settings).policy.text
        except InputError:
            return CANCELLED
        screened = screen_text(answer, "answer", rules)
        return CANCELLED if screened.blocked_by else screened.text
