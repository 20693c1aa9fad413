"""Sees a turn through on the command line, asking about what is pending if there is a terminal, and the chat's loop."""

import asyncio
import json
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Coroutine
from contextlib import redirect_stdout, suppress
from functools import partial
from subprocess import DEVNULL
from typing import Any

from forethought import Agent
from forethought.cli.output import describe, say, show_result
from forethought.cli.progress import Progress
from forethought.cli.steering import Steerer
from forethought.errors import ForethoughtError, InputError
from forethought.state.event import new_id
from forethought.state.ledger import Decision
from forethought.state.memories import CHAT_COMMANDS_HELP
from forethought.state.results import resume_command
from forethought.state.run import Pending, Result

Work = Callable[..., Coroutine[Any, Any, Result]]

_CHOICES = {
    "approval": "[y]es, [n]o, [a]llow for this thread, [e]dit, [l]ater",
    "in_doubt": "it [h]appened, [r]un it again, [g]ive it up, [l]ater",
}

_HELP = (
    "What you type during a run steers it. "
    "/resume goes on with an unfinished run, /cancel ends it, /new starts a thread, and /exit or Ctrl-D leaves."
)


def see_through(
    agent: Agent,
    thread: str | None,
    work: Work,
    may_ask: bool,
    so_far: Result | None = None,
    steerer: Steerer | None = None,
) -> Result:
    result = _watch(thread, work, so_far, steerer)
    _hand_over_events(agent)
    while result.status == "waiting" and may_ask and sys.stdin.isatty() and sys.stderr.isatty():
        try:
            decisions = [
                decision for pending in result.pending if (decision := _ask(pending, diff_of(agent, result, pending)))
            ]
        except (EOFError, KeyboardInterrupt):
            break
        if not decisions:
            break
        try:
            result = _watch(thread, partial(agent.resume, result.thread_id, *decisions), result, steerer)
            _hand_over_events(agent)
        except InputError as error:
            say(str(error))
    return result


def conclude(agent: Agent, thread: str | None, work: Work, as_json: bool, so_far: Result | None = None) -> int:
    """Sees a command's one run through, and shows its result. Gives the exit status."""
    result = see_through(agent, thread, work, not as_json, so_far)
    status = show_result(result, as_json, partial(diff_of, agent, result))
    finish_notes(agent)
    return status


def _watch(thread: str | None, work: Work, so_far: Result | None, steerer: Steerer | None) -> Result:
    async def until_signalled(progress: Progress) -> Result:
        watched = partial(work, on_event=progress)
        task = asyncio.ensure_future(steerer.beside(watched, progress) if steerer else watched())
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        return await task

    progress = Progress(so_far)
    try:
        # What a user's tool prints must not end up in the answer.
        with redirect_stdout(sys.stderr), progress:
            return asyncio.run(until_signalled(progress))
    except (KeyboardInterrupt, asyncio.CancelledError):
        way_on = f" To go on: {resume_command(thread)}" if (thread := thread or progress.thread) else ""
        raise ForethoughtError(f"Interrupted.{way_on}") from None


def _hand_over_events(agent: Agent) -> None:
    """To a process of its own, so that no receiver holds this one up."""
    with suppress(ForethoughtError):
        if asyncio.run(agent.events.need_delivery()):
            # With -P, nothing is imported from the workspace.
            command = [sys.executable, "-P", "-m", "forethought", "events", "--deliver"]
            subprocess.Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True)


def finish_notes(agent: Agent) -> None:
    if agent.memory.pending:
        say("Taking notes. Ctrl-C skips that.")
        with suppress(KeyboardInterrupt):
            asyncio.run(agent.memory.settle())


def read_line(prompt: str) -> str:
    print(prompt, end="", file=sys.stderr, flush=True)
    return input().strip()


def diff_of(agent: Agent, result: Result, pending: Pending) -> str | None:
    return asyncio.run(agent.outputs.preview(result.thread_id, pending.step)) if pending.kind == "approval" else None


def _ask(pending: Pending, diff: str | None) -> Decision | None:
    say(describe(pending, diff))
    decide = partial(Decision, steps=[pending.step])
    if pending.kind == "question":
        return decide(action="answer", text=read_line("Your answer: "))
    while True:
        match pending.kind, read_line(f"{_CHOICES[pending.kind]}? ").lower()[:1]:
            case ("approval", "y") | ("in_doubt", "r"):
                return decide(action="approve")
            case ("approval", "n") | ("in_doubt", "g"):
                return decide(action="reject", text=read_line("Why (optional)? "))
            case ("approval", "a"):
                return decide(action="allow")
            case ("approval", "e"):
                try:
                    return decide(action="approve", args=read_args(read_line("Arguments to change, as JSON: ")))
                except InputError as error:
                    say(str(error))
            case ("in_doubt", "h"):
                return decide(action="answer", text=read_line("Its result (optional): "))
            case (_, "l"):
                return None


def read_args(text: str) -> dict[str, Any]:
    try:
        args = json.loads(text)
    except ValueError:
        args = None
    if not isinstance(args, dict):
        raise InputError('New arguments are a JSON object, such as {"path": "b.txt"}.')
    return args


def converse(agent: Agent, thread: str | None, yes: bool, auto: bool, review: bool) -> None:
    thread = thread or new_id()
    say(f"Thread {thread}. {_HELP}")
    # Lines from a pipe are one request each.
    steerer = Steerer(agent) if sys.stdin.isatty() and sys.stderr.isatty() else None

    def take_turn(work: Work, so_far: Result | None = None) -> None:
        show_result(result := see_through(agent, thread, work, True, so_far, steerer), as_json=False)
        for text in asyncio.run(steerer.take_unread(result)) if steerer else []:
            say(f"The run ended before it read this: {text}")

    while True:
        if agent.memory.pending:
            # While the user reads and types.
            threading.Thread(target=lambda: asyncio.run(agent.memory.settle()), daemon=True).start()
        try:
            if steerer and steerer.later:
                say(f"\n> {(line := steerer.later.pop(0))}")
            else:
                line = read_line("\n> ")
        except (EOFError, KeyboardInterrupt):
            return say("")
        try:
            match line:
                case "":
                    continue
                case "/exit" | "/quit":
                    return None
                case "/help":
                    say(f"{_HELP}\n{CHAT_COMMANDS_HELP}")
                case "/new":
                    say(f"Thread {(thread := new_id())}.")
                case "/cancel":
                    say(f"The run is {asyncio.run(agent.cancel(thread)).status}.")
                case "/resume":
                    take_turn(partial(agent.resume, thread), asyncio.run(agent.threads.result(thread)))
                case _ if reply := asyncio.run(agent.command(line)):
                    say(reply)
                case _:
                    take_turn(partial(agent.run, line, thread, yes=yes, auto=auto, review=review))
        except ForethoughtError as error:
            say(str(error))
