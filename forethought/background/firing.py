"""Sees one firing of a schedule through: its run, its retries, and the wait for a person."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from forethought.config.loading import as_told
from forethought.config.settings import Settings
from forethought.errors import ForethoughtError, InputError, StorageUnavailable, ThreadBusy
from forethought.events.journal import Listener
from forethought.runtime.records import Records
from forethought.state.background import Schedule, local_time, spell_seconds
from forethought.state.event import Event
from forethought.state.run import Result, Run
from forethought.storage.firings import Claim
from forethought.storage.forgotten import forgotten_turns
from forethought.storage.ledger import read_entries
from forethought.system.threads import in_thread
from forethought.text.display import cut_line

LONGEST_BACKOFF = 6 * 3600
# A run that takes its worker down with it is given up after so many more tries.
MOST_TAKEOVERS = 3
DOUBT_SECONDS = 3600
EARLIER_RUNS = 3
DETAIL_CHARACTERS = 500

# Starts a schedule's run on a thread, with these fields added to its recipe, or goes on with the run that is there.
CarryOn = Callable[[Schedule, str, dict[str, Any], Listener | None], Awaitable[Result]]

_LOGGER = logging.getLogger("forethought.worker")


@dataclass(frozen=True)
class FiringRunner:
    records: Records
    carry_on: CarryOn
    settings: Settings
    # After the machine has slept, their heartbeats are old although they are alive.
    _held: set[int] = field(default_factory=set)

    async def run(self, claim: Claim, listener: Listener | None = None, attended: bool = False) -> Result:
        """A retry goes on with the same run, so that what is done stays done."""
        beating, firings = asyncio.create_task(self._beat(claim)), self.records.firings
        self._held.add(claim.id)
        try:
            run = await in_thread(self._run_of, claim)
            if run and not run.unfinished and not claim.is_a_retry:
                # The worker that it was taken from was only paused, and has finished it.
                claim, result = replace(claim, tries=claim.tries - 1), await in_thread(self.records.result, run)
            else:
                remembered = await in_thread(self._prepare, claim)
                result = await self.carry_on(claim.schedule, claim.thread, remembered, listener)
            await in_thread(self.records.threads.expire, claim.thread, time.time() + claim.schedule.keep)
        except (asyncio.CancelledError, ThreadBusy, StorageUnavailable):
            again: dict[str, Any] = {"status": "queued", "tries": claim.tries - 1, "not_before": time.time() + 1}
            # What a person has interrupted is theirs to resume.
            again = {"status": "cancelled", "detail": "It was interrupted."} if attended else again
            await in_thread(lambda: firings.change(claim, **again, has_run=self._run_of(claim) is not None))
            raise
        except Exception as error:
            if isinstance(error, ForethoughtError):
                cause = str(await in_thread(as_told, error, self.settings))
            else:
                cause = f"{type(error).__name__}: {error}"
            if isinstance(error, _Taken) and not await in_thread(self._run_of, claim):
                await in_thread(self._settle, claim)
            else:
                await in_thread(self._fail, claim, cause, may_retry=not isinstance(error, _Taken))
            raise
        finally:
            beating.cancel()
            self._held.discard(claim.id)
        await in_thread(self._settle, claim)
        return result

    def catch_up(self) -> None:
        """Takes back what dead workers held, and notes what people have done with waiting runs. It blocks."""
        for claim in (claim for claim in self.records.firings.abandoned() if claim.id not in self._held):
            if claim.tries > claim.schedule.retries + MOST_TAKEOVERS:
                self._fail(claim, f"Its worker died {claim.tries} times, so it is given up.", may_retry=False)
            elif (run := self._run_of(claim)) and run.status != "running":
                self._settle(claim)
            else:
                self.records.firings.change(claim, status="queued", has_run=claim.has_run or run is not None)
        for claim in self.records.firings.moved_on():
            if not (self._run_of(claim) and self.records.threads.is_owned(claim.thread)):
                self._settle(claim)

    def expired(self) -> list[str]:
        """The threads whose time is up. Each schedule keeps its last runs, however rarely it is due. It blocks."""
        if not (threads := self.records.threads.expired()):
            return []
        history, names = self.records.firings.history, [one.name for one in self.records.schedules.all()]
        last = [one for name in names for status in ("done", "failed") for one in history(name, EARLIER_RUNS, status)]
        return sorted(set(threads) - {firing.thread_id for firing in last})

    async def _beat(self, claim: Claim) -> None:
        while True:
            await asyncio.sleep(self.records.database.beat_seconds)
            with suppress(StorageUnavailable):
                await in_thread(self.records.firings.change, claim, heartbeat=time.time())

    def _prepare(self, claim: Claim) -> dict[str, Any]:
        latest = self.records.runs.latest(claim.thread)
        if (claim.has_run and latest is None) or (latest and latest.number > 1):
            raise _Taken("Its thread has been deleted or continued, so it is not tried again.")
        lines, marks = [], set()
        for firing in reversed(self.records.firings.history(claim.schedule.name, EARLIER_RUNS, "done")):
            for run in self.records.runs.of_thread(firing.thread_id or "", before=2):
                if forgotten_turns(self.records.database, [run.id]):
                    continue
                lines.append(
                    f"{local_time(claim.schedule, firing.due)}: {cut_line(run.answer or '', DETAIL_CHARACTERS)}"
                )
                marks.update(run.marks)
        return {"earlier": lines, "earlier_marks": sorted(marks)}

    def _run_of(self, claim: Claim) -> Run | None:
        return next(iter(self.records.runs.of_thread(claim.thread, before=2)), None)

    def _settle(self, claim: Claim) -> None:
        run, change = self._run_of(claim), self.records.firings.change
        if run is None:
            change(claim, status="cancelled", has_run=False, ended_at=time.time(), detail="Its thread was deleted.")
        elif run.status == "running":
            change(claim, status="queued", has_run=True, not_before=time.time() + 1)
        elif run.status == "waiting":
            self._wait(claim, run)
        elif run.status == "failed":
            self._fail(claim, run.answer or "", may_retry=True)
        else:
            detail = cut_line(run.answer or "", DETAIL_CHARACTERS)
            change(claim, status=run.status, has_run=True, ended_at=run.ended_at, detail=detail)

    def _wait(self, claim: Claim, run: Run) -> None:
        if claim.schedule.name not in {one.name for one in self.records.schedules.all()}:
            # It was removed while this run was under way.
            with suppress(ThreadBusy):
                self.records.cancel_idle(claim.thread, run.number)
            self.records.firings.forget(claim)
            return
        held = {key: row.ask for key, row in read_entries(self.records.database, run.id).items() if row.ask}
        timeout = claim.schedule.approval_timeout
        until = min((ask.at for ask in held.values()), default=time.time()) + timeout
        if any(ask.kind == "in_doubt" for ask in held.values()):
            # Whether an effect happened is a question that does not go stale.
            until = time.time() + DOUBT_SECONDS
        if until > time.time():
            detail = cut_line(" ".join(f"{key}: {ask.reason}" for key, ask in held.items()), DETAIL_CHARACTERS)
            self.records.firings.change(claim, status="waiting", has_run=True, not_before=until, detail=detail)
            return
        try:
            self.records.cancel_idle(claim.thread, run.number)
        except ThreadBusy:
            return
        self._end(claim, "expired", f"Nobody answered within {spell_seconds(timeout)}.")

    def _fail(self, claim: Claim, cause: str, may_retry: bool) -> None:
        schedule = claim.schedule
        if not may_retry or claim.tries > schedule.retries:
            return self._end(claim, "failed", cause)
        if not schedule.retries_effects and (step := self._effect_at_risk(claim)):
            held = f'It is not tried again, because "{step}" may have had its effect. To allow that, set its retries.'
            return self._end(claim, "failed", f"{held} {cause}")
        pause = min(schedule.backoff * 2 ** (claim.tries - 1), max(LONGEST_BACKOFF, schedule.backoff))
        values = {"not_before": time.time() + pause, "detail": cut_line(self.records.masked(cause), DETAIL_CHARACTERS)}
        self.records.firings.change(claim, status="retrying", has_run=self._run_of(claim) is not None, **values)
        return _LOGGER.warning("%s failed, and is tried again in %g s: %s", claim.thread, pause, values["detail"])

    def _effect_at_risk(self, claim: Claim) -> str | None:
        """A run that was only stopped goes on from where it is, and tries nothing again."""
        if (run := self._run_of(claim)) is None or run.resumable:
            return None
        rows = read_entries(self.records.database, run.id).values()
        subtasks = {child.recipe.parent.step for child in self.records.runs.children(run.id) if child.recipe.parent}
        return next((row.key for row in rows if row.failed_at_its_target and row.key not in subtasks), None)

    def _end(self, claim: Claim, status: str, cause: str) -> None:
        run, detail = self._run_of(claim), cut_line(self.records.masked(cause), DETAIL_CHARACTERS)
        if self.records.firings.change(claim, status=status, has_run=bool(run), ended_at=time.time(), detail=detail):
            data = {"schedule": claim.schedule.name, "tries": claim.tries, "detail": detail}
            event = Event(type=f"schedule.{status}", thread_id=claim.thread, run_id=run.id if run else "", data=data)
            self.records.runs.announce(event)
            _LOGGER.warning("%s %s: %s", claim.thread, status, detail)


class _Taken(InputError):
    """A person has done something else with the firing's thread."""
