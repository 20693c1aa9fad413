"""Takes one step's call through the gate and its tool to an outcome: done, failed, denied, waiting or in doubt."""

import hashlib
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from forethought.context import RunContext
from forethought.errors import (
    NeedsAnswer,
    NeedsApproval,
    RunStopped,
    StorageUnavailable,
    ThreadBusy,
    ToolError,
    ToolRefused,
    TryLater,
)
from forethought.events.budget import limit_reached
from forethought.execution.dispatch import CallTracker, describe, dispatch, seconds_for
from forethought.execution.hooks import Hooks
from forethought.execution.resolver import Job, Resolver
from forethought.execution.snapshots import Snapshots
from forethought.execution.thinking import think
from forethought.execution.versions import FileChanged, FileVersions
from forethought.state.ledger import MAY_GO_ON, QUICK_SECONDS, Ask, Entry, cut_short
from forethought.state.plan import Mark, Step
from forethought.state.references import as_text, texts_in
from forethought.state.rules import Rule
from forethought.state.transcript import Image
from forethought.system.threads import in_thread
from forethought.tools.base import StepContext
from forethought.tools.builtin.commands import RunCommands
from forethought.tools.calls import WRITERS, Call, PreparedCall, RedirectAsks, Verdict, marks_of_arguments, stopped_by
from forethought.tools.outcome import never_connected, outcome_is_unknown

# How often an idempotent call whose outcome is unknown is made again before a person is asked.
IDEMPOTENT_RETRIES = 2
# A step fails at once if its service asks for a longer pause.
LONGEST_WAIT = 300
PROGRESS_CHARACTERS = 200
_NOT_THE_TOOLS = (RunStopped, ThreadBusy, StorageUnavailable)


class Gate(Protocol):
    """Decides whether a call may run."""

    async def admit(self, call: Call, entry: Entry, edit_comes_first: bool = False) -> Verdict: ...
    async def forbids(self, call: Call, entry: Entry) -> Verdict | None: ...
    async def by_forks(self, call: Call, entry: Entry) -> Verdict | None: ...
    async def admit_redirect(self, call: Call, entry: Entry, url: str) -> None: ...
    def grant_for(self, call: Call) -> Rule: ...


class Provenance(Protocol):
    """Tells which marks a call's result carries."""

    def of_files(self) -> set[Mark]: ...
    def of_call(self, call: Call) -> frozenset[Mark]: ...
    async def of_files_read(self, call: Call) -> set[Mark]: ...
    async def writes_untrusted(self, call: Call) -> bool: ...
    def is_marked(self, path: Path) -> bool: ...


class Secrets(Protocol):
    """Puts masked text back into a call, and takes it out of an error."""

    async def restored(self, prepared: PreparedCall) -> PreparedCall: ...
    def in_error(self, text: str) -> str: ...


class Media(Protocol):
    """Reads images, PDFs and speech, from their name, media type and bytes."""

    async def read(self, name: str, media_type: str, content: bytes) -> str: ...
    async def take(self, name: str, media_type: str, content: bytes) -> tuple[str, list[Image]]: ...


class StepRunner:
    def __init__(
        self,
        context: RunContext,
        gate: Gate,
        provenance: Provenance,
        secrets: Secrets,
        media: Media,
        run_subtask: Callable[[PreparedCall, Step, str], Awaitable[Entry]],
    ) -> None:
        """`run_subtask` is given the id of the event under which the sub-task runs."""
        self.context, self.gate = context, gate
        self.ledger, self.journal, self.budget = context.recorder.ledger, context.journal, context.budget
        self.versions = FileVersions(
            context.workspace, context.lease, context.run.id, context.entries, provenance.is_marked
        )
        # Whoever serves the run puts its own here.
        self.commands = RunCommands()
        self.snapshots = Snapshots(context, provenance.writes_untrusted, lambda: bool(self.commands.running))
        self.hooks = Hooks(
            context, provenance.of_files, lambda: self.snapshots.around_hook(), lambda: self.commands.stop()
        )
        # The graph's, for a LangChain tool that takes its state.
        self.messages: Sequence[Any] = ()
        self._provenance, self._secrets = provenance, secrets
        self._media, self._run_subtask = media, run_subtask
        # By tool's origin.
        self._not_before: dict[str, float] = {}
        for entry in self.ledger.entries.values():
            self._note_wait(entry)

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
        if crashed_at:
            await self.snapshots.recover(crashed_at)
        self.journal.record_lost(rows)
        await self.set(*rows)

    async def prepare(self, job: Job, resolver: Resolver) -> PreparedCall:
        if _looks_at_stored_rows((prepared := resolver.prepare(job)).call):
            await self.context.recorder.flush()
        return await self._secrets.restored(prepared)

    async def stopped(self, verdict: Verdict, prepared: PreparedCall) -> Entry:
        """The row of a call that the gate did not allow. An approval will hold for its file as that is now."""
        entry = stopped_by(verdict, prepared.entry)
        if entry.ask and "untrusted" in marks_of_arguments(prepared.call):
            origins = await in_thread(prepared.origins, self.context.recipe.request)
            entry = entry.change(ask=entry.ask.model_copy(update={"origins": self.journal.mask(origins)}))
        if entry.ask and prepared.call.is_builtin(*WRITERS):
            return entry.change(file=await in_thread(self.versions.now, prepared.call))
        return entry

    async def try_once(self, job: Job, resolver: Resolver) -> None:
        """The row is left pending if there is to be another try."""
        tracker = CallTracker(self.context.lease, self.budget.limits, self.journal.mask)
        model_calls = self.budget.model_calls
        # The snapshot after a call waits for its row, so that a kill meanwhile does not put the effect in doubt.
        async with AsyncExitStack() as afterwards:
            async with tracker:
                entry = tracker.ending(await self._try(job, resolver, tracker, afterwards))
                # Stored together, so that no stop between the two makes the failure look final.
                fallback = job.fallback if entry.status == "failed" and not entry.doubted else None
                if has_thought := self.budget.model_calls > model_calls:
                    self.context.recorder.save_soon()
                if _is_cheap_to_repeat(entry) and not has_thought:
                    await self.ledger.save_soon(entry)
                    self._announce(entry)
                else:
                    await self.set(entry, *([fallback.blank_entry()] if fallback else []))
            await self.hooks.after(entry)

    def step_context(
        self, prepared: PreparedCall, seconds: float, approved: bool, event_id: str, **more: Any
    ) -> StepContext:
        """What a tool is told, and lent, for one call. `more` has further fields of it."""
        run, settings, entry, command = self.context.run, self.context.settings, prepared.entry, prepared.command
        return StepContext(
            thread_id=run.thread_id,
            run_id=run.id,
            step_id=entry.key,
            idempotency_key=hashlib.sha256(f"{run.id} {entry.key} {entry.fingerprint}".encode()).hexdigest()[:32],
            deadline=time.time() + seconds,
            workspace=self.context.workspace,
            approved=approved,
            sandbox=settings.sandbox,
            auto=run.recipe.auto,
            result_bytes=settings.limits.result_bytes,
            script=command.script if command else None,
            variables=command.variables if command else {},
            record_edit=partial(self.versions.record, prepared),
            think=partial(think, self.context.models, event_id, entry.round > 0),
            read_media=self._media.read,
            take_media=self._media.take,
            progress=partial(self._progress, entry.key),
            answers=entry.answers,
            was_asked=bool(entry.asking),
            messages=self.messages,
            judge_redirect=partial(self.gate.admit_redirect, prepared.call, entry),
            **more,
        )

    def not_before(self, job: Job) -> float:
        """When its service will take the call. What that has told one step holds for the others too."""
        row, origin = self.ledger.entries.get(job.key), self.context.tools[job.tool].origin
        return max(row.not_before if row else 0, self._not_before.get(origin, 0))

    def _note_wait(self, entry: Entry) -> None:
        if entry.not_before and (tool := self.context.tools.get(entry.tool)) and tool.origin:
            self._not_before[tool.origin] = max(entry.not_before, self._not_before.get(tool.origin, 0))

    def _progress(self, key: str, done: float, total: float | None, message: str) -> None:
        said = self.journal.mask(message)[:PROGRESS_CHARACTERS]
        self.journal.announce("tool.progress", step=key, done=done, total=total, message=said)

    async def _try(self, job: Job, resolver: Resolver, tracker: CallTracker, afterwards: AsyncExitStack) -> Entry:
        try:
            prepared = await self.prepare(job, resolver)
        except ToolError as error:
            return resolver.entry(job).end("failed", error=str(error))
        call = prepared.call
        if (wait := self.not_before(job) - time.time()) > LONGEST_WAIT:
            cause = f"It was not sent: its service has asked for a pause, which lasts {wait:.0f} more seconds."
            return prepared.entry.end("failed", error=cause)
        verdict = await self.gate.admit(call, prepared.entry)
        if verdict.action != "allow":
            return await self.stopped(verdict, prepared)
        if blocked := await self.hooks.before(prepared):
            return blocked
        self._start_step(prepared)
        try:
            left_out = await afterwards.enter_async_context(
                self.snapshots.around(call, seconds_for(job.step, self.budget.limits), self.hooks.follow(call))
            )
        except ToolRefused as refusal:
            return self._after_error(prepared, refusal, job)
        # `until` counts its timeout from the first poll, across restarts, and a sub-task from when it was handed over.
        started = ((job.step.until or prepared.entry.awaits == "workers") and prepared.entry.started_at) or time.time()
        marks = self._provenance.of_call(call)
        entry = prepared.entry.change(
            status="running", marks=sorted(marks), started_at=started, copied=False, lost_at=None
        )
        if call.tool.effect != "read" and not (call.tool.idempotent or call.tool.is_subtask):
            entry = entry.change(underway=tracker.begin())
        await self.ledger.claim(entry)
        # Two copies of a turn may pass their gates at the same moment. Each then sees the other's claim.
        if forked := await self.gate.by_forks(call, entry):
            return await self.stopped(forked, prepared)
        self._announce(entry)
        if call.tool.is_subtask:
            return await self._subtask(replace(prepared, entry=entry), job)
        if call.is_builtin("read_file"):
            entry = entry.change(file=await in_thread(self.versions.now, call))
        elif call.is_builtin("write_file"):
            await in_thread(self.versions.note_new_folders, call)
        if left_out and call.is_builtin(*WRITERS) and await in_thread(self.versions.is_own, call):
            left_out = ()
        entry = await self._call(replace(prepared, entry=entry), job, resolver, verdict.by_user, tracker, left_out)
        if call.is_builtin("write_file") and entry.status == "done":
            entry = entry.change(file=await in_thread(self.versions.now, call))
        # Files are looked at after the call, since a step beside this one may have marked them meanwhile.
        of_files = await self._provenance.of_files_read(call)
        return entry.change(marks=sorted({*entry.marks, *of_files})) if of_files else entry

    def _start_step(self, prepared: PreparedCall) -> None:
        self.budget.check_time()
        if self.ledger.stored_bytes >= (most := self.budget.limits.stored_bytes):
            raise limit_reached("stored_bytes", most)
        if not prepared.entry.started_at and not prepared.call.tool.is_subtask:
            self.budget.start_step()

    async def _call(
        self,
        prepared: PreparedCall,
        job: Job,
        resolver: Resolver,
        approved: bool,
        tracker: CallTracker,
        left_out: Sequence[Path],
    ) -> Entry:
        call, entry, limits = prepared.call, prepared.entry, self.budget.limits
        seconds = seconds_for(job.step, limits)
        # The `try` is inside the span, so that a listener's error is never taken for the tool's.
        with self.journal.span("tool.call", step=job.key, tool=job.tool, args=self.journal.brief(entry.args)) as event:
            context = self.step_context(
                prepared, seconds, approved, event.id, runs_on=tracker.runs_on, left_out=left_out
            )
            try:
                with self.budget.working():
                    given = await dispatch(call, context, seconds, limits)
                event.data["result"] = self.journal.brief(given.result)
                event.data |= {"remarks": self.journal.brief(given.remarks)} if given.remarks else {}
                beside = {"size": given.size, "cut": given.cut, "remarks": given.remarks, "images": context.images}
                beside["marks"] = sorted({*entry.marks, *context.marks})
                return self._after_success(entry.change(**beside, asking=""), given.result, job, resolver)
            except BaseException as error:
                event.data["error"] = self.journal.brief(describe(error))
                if isinstance(error, _NOT_THE_TOOLS) or not isinstance(error, Exception | SystemExit):
                    raise
                return self._after_error(prepared, error, job)

    async def _subtask(self, prepared: PreparedCall, job: Job) -> Entry:
        args = self.journal.brief(prepared.call.args)
        with self.journal.span("tool.call", step=job.key, tool=job.tool, args=args) as event, self.budget.working():
            entry = await self._run_subtask(prepared, job.step, event.id)
            event.data |= {"error": entry.error} if entry.error else {"result": self.journal.brief(entry.result)}
        await self.snapshots.watch_background()
        if entry.status != "failed":
            return entry
        entry = entry.change(failures=entry.failures + 1)
        may_retry = entry.failures <= job.step.retries and not entry.doubted
        return entry.change(status="pending") if may_retry else entry.end("failed")

    def _after_success(self, entry: Entry, result: Any, job: Job, resolver: Resolver) -> Entry:
        step = job.step
        until, values = None if job.is_fallback else step.until, {**job.own_values, step.id: result}
        if until is None or resolver.holds(until, replace(job, own_values=values)):
            return entry.end("done", result=result, error=None, doubted=False, untouched=False)
        seconds = step.timeout or self.budget.limits.step_seconds
        if time.time() < (entry.started_at or 0) + seconds:
            return entry.change(status="pending")
        last = as_text(self.journal.brief(result, 200))
        return entry.end("failed", error=f'"{step.until}" did not hold within {seconds:g} seconds. Last result: {last}')

    def _after_error(self, prepared: PreparedCall, error: BaseException, job: Job) -> Entry:
        entry, message = prepared.entry.change(asking=""), describe(error)
        if isinstance(error, NeedsAnswer) and error.key:
            # The call is open, so if the run ends here, nobody knows how much of it was done.
            asking = entry.change(asking=error.key, doubted=entry.effect != "read")
            return asking.hold(Ask(kind="question", reason=message, rule="tool"))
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
        if isinstance(error, TryLater):
            self._note_wait(entry := entry.change(not_before=time.time() + error.seconds))
            if error.seconds > LONGEST_WAIT:
                return entry.end("failed")
        if entry.failures <= job.step.retries and not entry.doubted:
            return entry.change(status="pending")
        return entry.end("failed")

    def _masked(self, entry: Entry) -> Entry:
        ask = entry.ask and entry.ask.model_copy(update={"reason": self.journal.mask(entry.ask.reason)})
        return entry.change(error=entry.error and self._secrets.in_error(entry.error), ask=ask)

    def _announce(self, entry: Entry) -> None:
        error = entry.error and self.journal.brief(entry.error)
        self.journal.record("step.status", step=entry.key, status=entry.status, error=error)


def _looks_at_stored_rows(call: Call) -> bool:
    """`read_result` does, and so does the search for what a placeholder stands for."""
    return (call.tool.builtin and call.tool.is_hidden) or any("masked" in text.lower() for text in texts_in(call.args))


def _is_cheap_to_repeat(entry: Entry) -> bool:
    """Whether it is a quick read that went well at once, and that no person has had to do with."""
    is_plain = entry.effect == "read" and entry.status == "done" and not (entry.failures or entry.answers)
    return is_plain and not entry.approved and (entry.ended_at or 0) - (entry.started_at or 0) < QUICK_SECONDS
