"""Takes one job through the gate and its tool to an outcome: done, failed, denied, waiting or in doubt."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

from forethought.errors import (
    NeedsAnswer,
    NeedsApproval,
    RunStopped,
    StorageUnavailable,
    ThreadBusy,
    ToolError,
    ToolRefused,
)
from forethought.events.budget import Budget, limit_reached
from forethought.events.journal import Journal
from forethought.execution.calls import Calls, Job
from forethought.execution.contexts import Contexts
from forethought.execution.dispatch import brief, describe, dispatch, seconds_for
from forethought.execution.leftovers import Leftovers
from forethought.execution.versions import FileChanged
from forethought.safety.gate import Gate
from forethought.safety.provenance import Provenance
from forethought.safety.unmasking import Unmasking
from forethought.state.ledger import MAY_GO_ON, Ask, Entry, cut_short
from forethought.state.references import as_text
from forethought.storage.ledger import StepLedger
from forethought.system.threads import in_thread
from forethought.tools.calls import WRITERS, Prepared, RedirectAsks, Verdict, stopped_by
from forethought.tools.outcome import never_connected, outcome_is_unknown

# How often an idempotent call whose outcome is unknown is made again before a person is asked.
IDEMPOTENT_RETRIES = 2
_NOT_THE_TOOLS = (RunStopped, ThreadBusy, StorageUnavailable)


@dataclass
class Attempts:
    ledger: StepLedger
    gate: Gate
    journal: Journal
    budget: Budget
    contexts: Contexts
    provenance: Provenance
    unmasking: Unmasking
    mask: Callable[[Any], Any]
    # Runs a sub-task's step, under the event with that id.
    run_subtask: Callable[[Prepared, Job, str], Awaitable[Entry]]

    async def set(self, *entries: Entry) -> None:
        entries = tuple(map(self._masked, entries))
        await self.ledger.save(*entries)
        for entry in entries:
            self._announce(entry)

    async def replace(self, dropped: list[Entry], changed: list[Entry]) -> None:
        await self.ledger.replace(dropped, changed := list(map(self._masked, changed)))
        for entry in changed:
            self._announce(entry)

    async def recover(self, crashed_at: float) -> None:
        """Settles the rows that a dead process has left running."""
        rows = cut_short(self.ledger.entries.values(), at=crashed_at)
        self.journal.record_lost(rows)
        await self.set(*rows)

    async def prepare(self, job: Job, calls: Calls) -> Prepared:
        prepared = calls.prepare(job)
        return await in_thread(self.unmasking.restored, prepared) if self.unmasking.concerns(prepared) else prepared

    async def stopped(self, verdict: Verdict, prepared: Prepared) -> Entry:
        """The row of a call that the gate did not allow. An approval will hold for its file as that is now."""
        entry = stopped_by(verdict, prepared.entry)
        if entry.ask and prepared.call.is_builtin(*WRITERS):
            return entry.change(file=await in_thread(self.contexts.versions.now, prepared.call))
        return entry

    async def try_once(self, job: Job, calls: Calls) -> None:
        """The row is left pending if there is to be another try."""
        async with Leftovers(self.contexts.lease, self.budget.limits, self.mask) as leftovers:
            entry = leftovers.ending(await self._try(job, calls, leftovers))
            # Stored together, so that no stop between the two makes the failure look final.
            fallback = job.fallback if entry.status == "failed" and not entry.doubted else None
            await self.set(entry, *([fallback.blank_entry()] if fallback else []))

    async def _try(self, job: Job, calls: Calls, leftovers: Leftovers) -> Entry:
        try:
            prepared = await self.prepare(job, calls)
        except ToolError as error:
            return calls.entry(job).end("failed", error=str(error))
        call = prepared.call
        verdict = await self.gate.admit(call, prepared.entry)
        if verdict.action != "allow":
            return await self.stopped(verdict, prepared)
        self._start_step(prepared)
        # `until` counts its timeout from the first poll, across restarts, and a sub-task from when it was handed over.
        started = ((job.step.until or prepared.entry.awaits == "workers") and prepared.entry.started_at) or time.time()
        marks = self.provenance.of_call(call)
        entry = prepared.entry.change(
            status="running", marks=sorted(marks), started_at=started, copied=False, lost_at=None
        )
        if call.tool.effect != "read" and not (call.tool.idempotent or call.tool.is_subtask):
            entry = entry.change(underway=leftovers.begin())
        await self.ledger.claim(entry)
        # Two copies of a turn may pass their gates at the same moment. Each then sees the other's claim.
        if forked := await self.gate.by_forks(call, entry):
            return await self.stopped(forked, prepared)
        self._announce(entry)
        if call.tool.is_subtask:
            return await self._subtask(replace(prepared, entry=entry), job)
        if call.is_builtin("read_file"):
            entry = entry.change(file=await in_thread(self.contexts.versions.now, call))
        entry = await self._call(replace(prepared, entry=entry), job, calls, verdict.by_user, leftovers)
        if call.is_builtin("write_file") and entry.status == "done":
            entry = entry.change(file=await in_thread(self.contexts.versions.now, call))
        # Files are looked at after the call, since a step beside this one may have marked them meanwhile.
        return entry.change(marks=sorted(marks | await self.provenance.of_files_read(call)))

    def _start_step(self, prepared: Prepared) -> None:
        self.budget.check_time()
        if self.ledger.stored_bytes >= (most := self.budget.limits.stored_bytes):
            raise limit_reached("stored_bytes", most)
        if not prepared.entry.started_at and not prepared.call.tool.is_subtask:
            self.budget.start_step()

    async def _call(self, prepared: Prepared, job: Job, calls: Calls, approved: bool, leftovers: Leftovers) -> Entry:
        call, entry, limits = prepared.call, prepared.entry, self.budget.limits
        seconds = seconds_for(job.step, limits)
        # The `try` is inside the span, so that a listener's error is never taken for the tool's.
        with self.journal.span("tool.call", step=job.key, tool=job.tool, args=brief(entry.args, self.mask)) as event:
            context = replace(self.contexts.make(prepared, seconds, approved, event.id), runs_on=leftovers.runs_on)
            try:
                with self.budget.working():
                    given = await dispatch(call, context, seconds, limits)
                event.data["result"] = brief(given.result, self.mask)
                return self._after_success(entry.change(size=given.size, cut=given.cut), given.result, job, calls)
            except BaseException as error:
                event.data["error"] = brief(describe(error), self.mask)
                if isinstance(error, _NOT_THE_TOOLS) or not isinstance(error, Exception | SystemExit):
                    raise
                return self._after_error(prepared, error, job)

    async def _subtask(self, prepared: Prepared, job: Job) -> Entry:
        args = brief(prepared.call.args, self.mask)
        with self.journal.span("tool.call", step=job.key, tool=job.tool, args=args) as event, self.budget.working():
            entry = await self.run_subtask(prepared, job, event.id)
            event.data |= {"error": entry.error} if entry.error else {"result": brief(entry.result, self.mask)}
        if entry.status != "failed":
            return entry
        entry = entry.change(failures=entry.failures + 1)
        may_retry = entry.failures <= job.step.retries and not entry.doubted
        return entry.change(status="pending") if may_retry else entry.end("failed")

    def _after_success(self, entry: Entry, result: Any, job: Job, calls: Calls) -> Entry:
        step = job.step
        with_result = replace(job, own_values={**job.own_values, step.id: result})
        if step.until is None or job.is_fallback or calls.holds(step.until, with_result):
            return entry.end("done", result=result, error=None, doubted=False, untouched=False)
        seconds = step.timeout or self.budget.limits.step_seconds
        if time.time() < (entry.started_at or 0) + seconds:
            return entry.change(status="pending")
        last = as_text(brief(result, self.mask, 200))
        return entry.end("failed", error=f'"{step.until}" did not hold within {seconds:g} seconds. Last result: {last}')

    def _after_error(self, prepared: Prepared, error: BaseException, job: Job) -> Entry:
        entry, message = prepared.entry, describe(error)
        if isinstance(error, FileChanged):
            ask = Ask(kind="approval", reason=message, rule="file changed")
            return entry.change(started_at=None, approved=None, file=error.now).hold(ask)
        if isinstance(error, RedirectAsks):
            ask = Ask(kind="approval", reason=message, rule=error.rule)
            return entry.change(started_at=None, redirects=[*entry.redirects, error.question]).hold(ask)
        if isinstance(error, NeedsApproval) and entry.approved == entry.fingerprint:
            error = ToolRefused(message := f"{message} Only a rule in the policy can allow that.")
        if isinstance(error, NeedsAnswer | NeedsApproval):
            ask = Ask(kind="question" if isinstance(error, NeedsAnswer) else "approval", reason=message, rule="tool")
            return entry.change(started_at=None).hold(ask)
        if isinstance(error, ToolRefused):
            self.journal.record("gate.decision", step=entry.key, action="deny", rule=entry.tool, reason=message)
            return entry.end("denied", error=message)
        # The file tools change all or nothing. A user's tool may have sent one request before another was refused.
        tool = prepared.call.tool
        was_refused = never_connected(error) and bool(tool.builtin or tool.origin)
        did_nothing = was_refused or prepared.call.is_builtin(*WRITERS)
        untouched = did_nothing and not outcome_is_unknown(error) and (entry.untouched or not entry.failures)
        entry = entry.change(error=message, failures=entry.failures + 1, untouched=untouched)
        if entry.effect != "read" and outcome_is_unknown(error):
            if entry.idempotent and entry.failures <= max(job.step.retries, IDEMPOTENT_RETRIES):
                return entry.change(status="pending", doubted=True)
            ask = Ask(kind="in_doubt", reason=f"It may or may not have happened ({message}). {MAY_GO_ON}")
            return entry.change(lost_at=ask.at).hold(ask)
        if entry.failures <= job.step.retries and not entry.doubted:
            return entry.change(status="pending")
        return entry.end("failed")

    def _masked(self, entry: Entry) -> Entry:
        ask = entry.ask and entry.ask.model_copy(update={"reason": self.mask(entry.ask.reason)})
        return entry.change(error=entry.error and self.unmasking.in_error(entry.error), ask=ask)

    def _announce(self, entry: Entry) -> None:
        error = entry.error and brief(entry.error, self.mask)
        self.journal.record("step.status", step=entry.key, status=entry.status, error=error)
