"""Blocking work on threads of its own."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

Result = TypeVar("Result")

STOP_POLL_SECONDS = 0.05
STOP_POLLS = 20


async def run_in_daemon_thread(
    work: Callable[[], Result],
    stop: Callable[[], None] | None = None,
    runs_on: Callable[[Future[Result]], None] = lambda work: None,
) -> Result:
    """Unlike the default executor, this has no cap on threads, and abandoned work never delays the exit.

    On cancellation `stop` is called until the work ends, for a second at most. Work that has no `stop` is handed to
    `runs_on`.
    """
    outcome: Future[Result] = Future()

    def run() -> None:
        if not outcome.set_running_or_notify_cancel():
            return
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    loop = asyncio.get_running_loop()
    ended = asyncio.Event()
    # asyncio.wrap_future would replace a TimeoutError with a copy, and hang on a StopIteration.
    outcome.add_done_callback(lambda _: _wake(loop, ended))
    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    try:
        await ended.wait()
    except asyncio.CancelledError:
        if not outcome.cancel():
            if stop:
                await _stop_work(stop, outcome.done)
            else:
                runs_on(outcome)
        raise
    return outcome.result()


def _wake(loop: asyncio.AbstractEventLoop, ended: asyncio.Event) -> None:
    # Abandoned work may outlive its loop.
    with suppress(RuntimeError):
        loop.call_soon_threadsafe(ended.set)


async def _stop_work(stop: Callable[[], None], has_ended: Callable[[], bool]) -> None:
    for _ in range(STOP_POLLS):
        if has_ended():
            return
        stop()
        await asyncio.sleep(STOP_POLL_SECONDS)
