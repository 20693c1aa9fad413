"""The answer goes to stdout, and all else to stderr."""

import json
import shlex
import sys
from typing import TYPE_CHECKING, Any

from forethought.display import printable

if TYPE_CHECKING:
    from forethought.state.run import Pending, Result


def one_line(value: Any, width: int = 100) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    text = printable(" ".join(text[: width * 4].split()))
    return text if len(text) <= width else f"{text[: width - 1]}…"


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def show(text: str) -> None:
    print(printable(text) if sys.stdout.isatty() else text, flush=True)


def show_json(value: Any) -> None:
    print(json.dumps(value, indent=2), flush=True)


def show_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        show("   ".join(map(str.ljust, row, widths)).rstrip())


def describe(pending: "Pending") -> str:
    if pending.kind == "question":
        return f"{pending.step} asks: {pending.reason}"
    state = "is in doubt" if pending.kind == "in_doubt" else f"needs approval ({pending.rule})"
    args = [f"    {name}: {value}".replace("\n", "\n      ") for name, value in pending.args.items()]
    return "\n".join([f"{pending.step} {state}: {pending.reason}", f"  {pending.tool}", *args])


def show_result(result: "Result", as_json: bool) -> int:
    """Gives the exit status."""
    if as_json:
        show_json(result.model_dump(mode="json"))
    elif result.answer is not None:
        (say if result.halt else show)(result.answer)
    for pending in result.pending:
        say(describe(pending))
    if result.status != "planned":
        for line in _ways_on(result):
            say(line)
    if result.halt and result.halt.kind == "settings":
        return 2
    return {"done": 0, "planned": 0, "waiting": 3}.get(result.status, 1)


def resume_command(thread: str) -> str:
    return f"forethought resume {shlex.quote(thread)}"


def _ways_on(result: "Result") -> list[str]:
    resume = resume_command(result.thread_id)
    lines = []
    if steps := [f"--step {shlex.quote(ask.step)}" for ask in result.pending if ask.kind == "approval"]:
        lines.append(f"To approve (or --reject): {resume} --approve {' '.join(steps)}")
    for ask in result.pending:
        step = f"--step {shlex.quote(ask.step)}"
        if ask.kind == "question":
            lines.append(f"To answer: {resume} --answer TEXT {step}")
        elif ask.kind == "in_doubt":
            lines.append(f"If it happened: {resume} --answer RESULT {step}")
            lines.append(f"To run it again (or --reject to give it up): {resume} --approve {step}")
    if not lines and result.halt and result.halt.resumable:
        lines.append(f"To go on: {resume}")
    return lines
