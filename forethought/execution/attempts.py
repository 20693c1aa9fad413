"""Takes one job through the gate and its tool to an outcome: done, failed, denied, waiting or in doubt."""

import asyncio
import json
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from langsmith import traceable
from langsmith.utils import tracing_is_enabled

from forethought.errors import (
    ForethoughtError,
    NeedsAnswer,
    NeedsApproval,
    RunStopped,
    ThreadBusy,
    ToolError,
    ToolRefused,
)
from forethought.events.budget import Budget
from forethought.events.journal import Journal
from forethought.execution.calls import Calls, Job, Prepared
from forethought.execution.contexts import Contexts
from forethought.safety.gate import Gate, stopped_by
from forethought.safety.provenance import Provenance
from forethought.state.ledger import Ask, Entry
from forethought.state.references import as_text
from forethought.storage.ledger import StepLedger
from forethought.tools.outcome import outcome_is_unknown

# How often an idempotent call whose outcome is unknown is made again before a person is asked.
IDEMPOTENT_RETRIES = 2
LONGEST_PAUSE = 5.0
EVENT_EXCERPT = 2000


@dataclass
class Attempts:
    ledger: StepLedger
    gate: Gate
    journal: Journal
    budget: Budget
    contexts: Contexts
    provenance: Provenance
    mask: Callable[[Any], Any]

    async def set(self, *entries: Entry) -> None:
        await self.ledger.save(*entries)
        for entry in entries:
            self._announce(entry)

    async def run(self, job: Job, calls: Calls, slots: asyncio.Semaphore) -> Entry:
        """Try until the row leaves `pending`. Retries and polls pause without holding a slot."""
        pause = 0.25
        while (entry := calls.entry(job)).status == "pending":
            async with slots:
                entry = await self._try(job, calls)
                await self.set(entry)
            if entry.status == "pending":
                await asyncio.sleep(pause)
                pause = min(pause * 2, LONGEST_PAUSE)
        return entry

    async def _try(self, job: Job, calls: Calls) -> Entry:
        try:
            prepared = calls.prepare(job)
        except ToolError as error:
            return calls.entry(job).end("failed", error=self.mask(str(error)))
        verdict = await self.gate.admit(prepared.call, prepared.entry)
        if verdict.action != "allow":
            return stopped_by(verdict, prepared.entry)
        self.budget.check_time()
        marks = await asyncio.to_thread(self.provenance.of_result, prepared.call)
        # `until` counts its timeout from the first poll, across restarts.
        started = (job.step.until and prepared.entry.started_at) or time.time()
        entry = prepared.entry.change(status="running", marks=marks, started_at=started)
        await self.ledger.claim(entry)
        self._announce(entry)
        try:
            result = await self._call(replace(prepared, entry=entry), job, verdict.by_user)
            return self._after_success(entry, result, job, calls)
        except (RunStopped, ThreadBusy):
            raise
        except (Exception, SystemExit) as error:
            return self._after_error(entry, error, job)

    async def _call(self, prepared: Prepared, job: Job, approved: bool) -> Any:
        tool, args = prepared.call.tool, prepared.call.args
        limit = self.budget.limits.step_seconds
        seconds = min(job.step.timeout or limit, limit)
        with self.journal.span("tool.call", step=job.key, tool=tool.name, args=_brief(args)) as event:
            context = self.contexts.make(prepared, seconds, approved, event.id)

            async def invoke(args: dict[str, Any]) -> Any:
                return await tool.run(args, context)

            traced: Any = traceable(run_type="tool", name=tool.name)(invoke) if tracing_is_enabled() else invoke
            try:
                with self.budget.working():
                    async with asyncio.timeout(seconds) as timer:
                        result = await traced(args)
            except BaseException as error:
                event.data["error"] = _describe(error)
                if isinstance(error, TimeoutError) and timer.expired():
                    setting = "the limit step_seconds" if seconds == limit else "its timeout"
                    raise TimeoutError(f"it ran past {setting} of {seconds:g} seconds") from None
                raise
            # Lone surrogates, as in a file name that is not UTF-8, cannot be stored.
            stored = json.dumps(result, ensure_ascii=False, default=str).encode(errors="replace")
            if len(stored) > (most := self.budget.limits.result_bytes):
                too_big = f"The result has {len(stored)} bytes, past the limit result_bytes={most}."
                if tool.effect == "read":
                    raise ToolError(too_big)
                # The effect has happened, so the step is done although its result is dropped.
                stored = json.dumps(too_big).encode()
            result = json.loads(stored)
            event.data["result"] = _brief(result)
            return result

    def _after_success(self, entry: Entry, result: Any, job: Job, calls: Calls) -> Entry:
        step = job.step
        is_fallback = job.key.endswith("/fallback")
        if step.until is None or is_fallback or calls.holds(step.until, job, **{step.id: result}):
            return entry.end("done", result=result, error=None, doubted=False)
        seconds = step.timeout or self.budget.limits.step_seconds
        if time.time() < (entry.started_at or 0) + seconds:
            return entry.change(status="pending")
        error = f'"{step.until}" did not hold within {seconds:g} seconds. The last result: {as_text(result)[:200]}'
        return entry.end("failed", error=self.mask(error))

    def _after_error(self, entry: Entry, error: BaseException, job: Job) -> Entry:
        message = self.mask(_describe(error))
        if isinstance(error, NeedsAnswer | NeedsApproval):
            ask = Ask(kind="question" if isinstance(error, NeedsAnswer) else "approval", reason=message, rule="tool")
            return entry.change(started_at=None).hold(ask)
        if isinstance(error, ToolRefused):
            self.journal.record("gate.decision", step=entry.key, action="deny", rule=entry.tool, reason=message)
            return entry.end("denied", error=message)
        entry = entry.change(error=message, failures=entry.failures + 1)
        if entry.effect != "read" and outcome_is_unknown(error):
            if entry.idempotent and entry.failures <= max(job.step.retries, IDEMPOTENT_RETRIES):
                return entry.change(status="pending", doubted=True)
            return entry.hold(Ask(kind="in_doubt", reason=f"It may or may not have happened ({message})."))
        if entry.failures <= job.step.retries and not entry.doubted:
            return entry.change(status="pending")
        return entry.end("failed")

    def _announce(self, entry: Entry) -> None:
        self.journal.record("step.status", step=entry.key, status=entry.status, error=entry.error)


def _describe(error: BaseException) -> str:
    text = str(error).encode(errors="replace").decode()
    return text if isinstance(error, ForethoughtError) else f"{type(error).__name__}: {text}".removesuffix(": ")


def _brief(value: Any) -> Any:
    """Big values are stored once, in the ledger."""
    text = as_text(value)
    return value if len(text) <= EVENT_EXCERPT else f"{text[:EVENT_EXCERPT]} ... ({len(text)} characters in all)"
