"""Calls one tool within its time limit, makes its result fit to store, and records an outcome that comes late."""

import asyncio
import json
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from inspect import isasyncgen, isawaitable
from typing import Any, Self

from langsmith import traceable
from langsmith.utils import tracing_is_enabled
from sqlalchemy.exc import DatabaseError

from forethought.errors import ForethoughtError, OutcomeUnknown, ToolError
from forethought.state.event import new_id
from forethought.state.ledger import Entry, Underway
from forethought.state.limits import Limits
from forethought.state.plan import Step
from forethought.storage.other_runs import LateOutcome, note_outcome
from forethought.storage.threads import Lease
from forethought.system.processes import SILENCE_SECONDS, this_process
from forethought.system.threads import in_thread
from forethought.text.display import excerpt
from forethought.tools.base import StepContext
from forethought.tools.calls import Call

# Pydantic cannot read back a row that is nested much deeper.
RESULT_DEPTH = 100


@dataclass(frozen=True)
class ToolResult:
    result: Any
    size: int
    # Why a field of it is not whole.
    cut: dict[str, str]
    remarks: list[str] = field(default_factory=list)


def seconds_for(step: Step, limits: Limits) -> float:
    return min(step.timeout or limits.step_seconds, limits.step_seconds)


async def dispatch(call: Call, context: StepContext, seconds: float, limits: Limits) -> ToolResult:
    tool = call.tool

    async def invoke(args: dict[str, Any]) -> Any:
        return await tool.run(args, context)

    traced: Any = traceable(run_type="tool", name=tool.name)(invoke) if tracing_is_enabled() else invoke
    try:
        async with asyncio.timeout(seconds) as timer:
            result = await traced(call.args)
    except TimeoutError:
        if not timer.expired():
            raise
        setting = "the limit step_seconds" if seconds == limits.step_seconds else "its timeout"
        raise TimeoutError(f"it ran past {setting} of {seconds:g} seconds") from None
    except asyncio.CancelledError:
        # A task that the tool awaited was cancelled. Passed on, that would leave its dependents waiting for ever.
        if (task := asyncio.current_task()) and not task.cancelling():
            raise OutcomeUnknown("The tool's own work was cancelled.") from None
        raise
    given = _storable(result, limits.result_bytes) if tool.effect == "read" else kept_of_effect(result, limits)
    remarks = [excerpt(text, limits.result_bytes).encode(errors="replace").decode() for text in context.remarks]
    size = given.size + sum(map(len, remarks)) + sum(len(image.base64) for image in context.images)
    return ToolResult(given.result, size, context.cut | given.cut, remarks)


def kept_of_effect(result: Any, limits: Limits) -> ToolResult:
    """The effect has happened, so its step is done even if its result must be dropped."""
    try:
        return _storable(result, limits.result_bytes)
    except ToolError as unfit:
        return ToolResult(str(unfit), 0, {"": str(unfit)})


def _storable(result: Any, most_bytes: int) -> ToolResult:
    level = [result]
    for _ in range(RESULT_DEPTH + 1):
        nests = [value.values() if isinstance(value, dict) else value for value in level if _has_parts(value)]
        if not (level := [inner for nest in nests for inner in nest]):
            break
    else:
        raise ToolError(f"The result is nested more than {RESULT_DEPTH} levels deep.")
    try:
        # Lone surrogates, as in a file name that is not UTF-8, cannot be stored.
        stored = json.dumps(result, ensure_ascii=False, default=str).encode(errors="replace")
    except (TypeError, ValueError) as error:
        raise ToolError(f"The result cannot be stored as JSON: {error}.") from None
    if len(stored) > most_bytes:
        raise ToolError(f"The result has {len(stored)} bytes, past the limit result_bytes={most_bytes}.")
    # NaN and infinity are stored as null, and later steps must see the same with or without a restart.
    return ToolResult(json.loads(stored, parse_constant=lambda _: None), len(stored), {})


def _has_parts(value: Any) -> bool:
    return isinstance(value, dict | list | tuple)


def describe(error: BaseException) -> str:
    text = str(error).encode(errors="replace").decode()
    return text if isinstance(error, ForethoughtError) else f"{type(error).__name__}: {text}".removesuffix(": ")


class CallTracker:
    """Records how an effect's call ended where the ledger cannot: it outlived its step, or its run lost the thread.

    It spans one try. Until a call has an outcome on record, it counts as running for as long as its process lives.
    """

    def __init__(self, lease: Lease, limits: Limits, mask: Callable[[Any], Any]) -> None:
        self._lease = lease
        self._limits = limits
        self._mask = mask
        self._underway: Underway | None = None
        self._work: Future[Any] | None = None
        self._outcome = LateOutcome(error="It was stopped.")

    def begin(self) -> Underway:
        self._underway = Underway(call_id=new_id(), process=this_process(SILENCE_SECONDS))
        return self._underway

    def runs_on(self, work: Future[Any]) -> None:
        self._work = work

    def ending(self, entry: Entry) -> Entry:
        """The row as it is to be stored."""
        if entry.status == "done":
            self._outcome = LateOutcome(result=entry.result, cut=entry.cut)
        return entry if self._work or not entry.underway else entry.change(underway=None)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if self._underway and self._work:
            # If it has ended by now, the callback runs at once, and blocks.
            await in_thread(self._work.add_done_callback, lambda work: self._note(self._outcome_of(work)))
        elif self._underway and kind:
            await in_thread(self._note, self._outcome)

    def _outcome_of(self, work: Future[Any]) -> LateOutcome:
        if error := work.exception():
            return LateOutcome(error=self._mask(describe(error)))
        if isawaitable(work.result()) or isasyncgen(work.result()):
            return self._outcome
        given = kept_of_effect(work.result(), self._limits)
        return LateOutcome(result=given.result, cut=given.cut)

    def _note(self, outcome: LateOutcome) -> None:
        assert self._underway
        # The step then stays in doubt, for a person to settle.
        with suppress(ForethoughtError, DatabaseError):
            note_outcome(self._lease, self._underway.call_id, outcome)
