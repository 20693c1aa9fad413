"""Calls one tool within its time limit, and makes its result fit to store."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from langsmith import traceable
from langsmith.utils import tracing_is_enabled

from forethought.errors import ForethoughtError, OutcomeUnknown, ToolError
from forethought.state.limits import Limits
from forethought.state.plan import Step
from forethought.state.references import as_text
from forethought.tools.base import StepContext
from forethought.tools.calls import Call

EVENT_EXCERPT = 2000
# Pydantic cannot read back a row that is nested much deeper.
RESULT_DEPTH = 100


@dataclass(frozen=True)
class Given:
    result: Any
    size: int
    # Why a field of it is not whole.
    cut: dict[str, str]


def seconds_for(step: Step, limits: Limits) -> float:
    return min(step.timeout or limits.step_seconds, limits.step_seconds)


async def dispatch(call: Call, context: StepContext, seconds: float, limits: Limits) -> Given:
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
    return replace(given, cut=context.cut | given.cut)


def kept_of_effect(result: Any, limits: Limits) -> Given:
    """The effect has happened, so its step is done even if its result must be dropped."""
    try:
        return _storable(result, limits.result_bytes)
    except ToolError as unfit:
        return Given(str(unfit), 0, {"": str(unfit)})


def _storable(result: Any, most_bytes: int) -> Given:
    level = [result]
    for _ in range(RESULT_DEPTH + 1):
        nests = [value.values() if isinstance(value, dict) else value for value in level if _has_parts(value)]
        level = [inner for nest in nests for inner in nest]
    if level:
        raise ToolError(f"The result is nested more than {RESULT_DEPTH} levels deep.")
    try:
        # Lone surrogates, as in a file name that is not UTF-8, cannot be stored.
        stored = json.dumps(result, ensure_ascii=False, default=str).encode(errors="replace")
    except (TypeError, ValueError) as error:
        raise ToolError(f"The result cannot be stored as JSON: {error}.") from None
    if len(stored) > most_bytes:
        raise ToolError(f"The result has {len(stored)} bytes, past the limit result_bytes={most_bytes}.")
    # NaN and infinity are stored as null, and later steps must see the same with or without a restart.
    return Given(json.loads(stored, parse_constant=lambda _: None), len(stored), {})


def _has_parts(value: Any) -> bool:
    return isinstance(value, dict | list | tuple)


def describe(error: BaseException) -> str:
    text = str(error).encode(errors="replace").decode()
    return text if isinstance(error, ForethoughtError) else f"{type(error).__name__}: {text}".removesuffix(": ")


def brief(value: Any, mask: Callable[[Any], Any], size: int = EVENT_EXCERPT) -> Any:
    """Big values are stored once, in the ledger. Masking comes first, since half a secret is not recognised."""
    text = as_text(value)
    if len(text) <= size:
        return value
    return f"{mask(text[: size + EVENT_EXCERPT])[:size]} ... ({len(text)} characters in all)"
