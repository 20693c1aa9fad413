"""Calls the agent and shows what it gives. The answer goes to stdout, and all else to stderr."""

import json
import os
import sys
from collections.abc import Callable, Coroutine, Sequence
from contextlib import closing
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypeVar

from forethought.errors import InputError
from forethought.text.display import printable

if TYPE_CHECKING:
    from pydantic import BaseModel

    from forethought import Agent
    from forethought.state.run import Pending, Result


T = TypeVar("T")
Item = TypeVar("Item", bound="BaseModel")


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def log_to_stderr(usual_level: str | None = None) -> None:
    """FORETHOUGHT_LOG_LEVEL says how much. With neither that nor a usual level, nothing is logged."""
    if level := os.environ.get("FORETHOUGHT_LOG_LEVEL", "").strip().upper() or usual_level:
        import logging

        if level not in logging.getLevelNamesMapping():
            raise InputError("FORETHOUGHT_LOG_LEVEL should be debug, info, warning or error.")
        handler, logger = logging.StreamHandler(), logging.getLogger("forethought")
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(level)


def show(text: str) -> None:
    print(printable(text) if sys.stdout.isatty() else text, flush=True)


def show_json(value: Any) -> None:
    print(json.dumps(value, indent=2), flush=True)


def show_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        show("   ".join(map(str.ljust, row, widths)).rstrip())


def describe(pending: "Pending", diff: str | None = None) -> str:
    if pending.kind == "question":
        return f"{pending.step} asks: {pending.reason}"
    state = "is in doubt" if pending.kind == "in_doubt" else f"needs approval ({pending.rule})"
    args = [f"    {name}: {value}".replace("\n", "\n      ") for name, value in pending.args.items()]
    origins = [f"  {sentence}" for sentence in pending.origins]
    changes = [f"  {line}" for line in diff.removesuffix("\n").split("\n")] if diff else []
    return "\n".join([f"{pending.step} {state}: {pending.reason}", f"  {pending.tool}", *args, *origins, *changes])


def show_result(
    result: "Result", as_json: bool, diff_of: "Callable[[Pending], str | None]" = lambda pending: None
) -> int:
    """Gives the exit status."""
    from forethought.state.outcomes import note_lines
    from forethought.state.results import ways_on
    from forethought.state.run import LOW_CONFIDENCE

    if as_json:
        show_json(result.model_dump(mode="json"))
    elif result.answer is not None:
        (say if result.halt else show)(result.answer)
        for line in note_lines(result.notes):
            say(line)
        if not result.halt and result.confidence is not None and result.confidence < LOW_CONFIDENCE:
            say(" ".join([f"Confidence is {result.confidence:.0%}.", *result.confidence_reasons]))
    for pending in result.pending:
        say(describe(pending, diff_of(pending)))
    if result.status != "planned":
        for line in ways_on(result):
            say(line)
    if result.halt and result.halt.kind == "settings":
        return 2
    return {"done": 0, "planned": 0, "waiting": 3}.get(result.status, 1)


def call(work: Callable[["Agent"], Coroutine[Any, Any, T]], model: str | None = None, **options: Any) -> T:
    import asyncio

    from forethought import Agent

    with closing(Agent(model, notify=say, **options)) as agent:
        return asyncio.run(work(agent))


def show_items(items: Sequence[Item], as_json: bool, row: Callable[[Item], list[str]], if_none: str) -> None:
    if as_json:
        show_json([item.model_dump(mode="json") for item in items])
    elif items:
        show_table(list(map(row, items)))
    else:
        say(if_none)


def day(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds):%Y-%m-%d}"
