"""Work that must not hold up the event loop or its caller: on threads, or afterwards."""

import asyncio
import contextvars
import logging
import threading
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, ParamSpec, TypeVar

from forethought.errors import StorageUnavailable

P = ParamSpec("P")
T = TypeVar("T")

Result = TypeVar("Result")

STOP_POLL_SECONDS = 0.05
STOP_POLLS = 20

# A loop that ends with its run, as `run_sync`'s does, is gone before a call is begun that would only be cancelled.
PAUSE_SECONDS = 0.05

BackgroundJob = Callable[[], Awaitable[None]]


async def in_thread(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Run blocking work to its end even when cancelled, so that no write lands after the clean-up."""
    # Not `asyncio.to_thread`, which would need a task of its own.
    in_context = partial(contextvars.copy_context().run, work, *args, **kwargs)
    return await to_the_end(asyncio.get_running_loop().run_in_executor(None, in_context))


async def to_the_end(work: Awaitable[T]) -> T:
    """However often the caller is cancelled, it learns of that only once the work has ended."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        while not task.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([task])
        await asyncio.gather(task, return_exceptions=True)
        raise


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


class LoopThread:
    """An event loop on a thread of its own, started when it is first needed. What it holds outlives any caller."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._starting = threading.Lock()
        self._running: tuple[asyncio.AbstractEventLoop, threading.Thread] | None = None

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        with self._starting:
            if self._running is None:
                loop = asyncio.new_event_loop()
                self._running = loop, threading.Thread(target=loop.run_forever, name=self._name, daemon=True)
                self._running[1].start()
            return asyncio.run_coroutine_threadsafe(work, self._running[0])

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Blocks. Ctrl-C cancels the work."""
        outcome = self.submit(work)
        try:
            return outcome.result()
        finally:
            outcome.cancel()

    def close(self) -> None:
        async def wind_down() -> None:
            left = asyncio.all_tasks() - {asyncio.current_task()}
            for task in left:
                task.cancel()
            await asyncio.gather(*left, return_exceptions=True)

        if self._running:
            self.run(wind_down())
            (loop, thread), self._running = self._running, None
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()


class Afterwards:
    """Short blocking work that its caller does not wait for. The process does, before it exits.

    Those of one name know of each other's work, in whichever part of the process they were made.
    """

    def __init__(self, name: str) -> None:
        self._name = f"forethought-afterwards {name}"

    def start(self, work: Callable[[], None]) -> None:
        def run() -> None:
            with _logging_failure():
                work()

        threading.Thread(target=contextvars.copy_context().run, args=(run,), name=self._name, daemon=False).start()

    def wait(self) -> None:
        for thread in self._under_way():
            thread.join()

    async def catch_up(self) -> None:
        if self._under_way():
            await in_thread(self.wait)

    def _under_way(self) -> list[threading.Thread]:
        return [thread for thread in threading.enumerate() if thread.name == self._name and thread.is_alive()]


class BackgroundJobs:
    """The model calls that follow an answer, which no caller waits for.

    They are made in order, on whichever event loop is alive. One whose loop ends first is left for the next.
    """

    def __init__(self) -> None:
        self._jobs: deque[BackgroundJob] = deque()
        self._working = threading.Lock()
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def pending(self) -> int:
        return len(self._jobs)

    def add(self, jobs: list[BackgroundJob]) -> None:
        if jobs:
            self._jobs.extend(jobs)
            task = asyncio.create_task(self._after_a_pause())
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def settle(self) -> None:
        while self._jobs:
            if not self._working.acquire(blocking=False):
                await asyncio.sleep(PAUSE_SECONDS)
                continue
            try:
                await self._do_next()
            finally:
                self._working.release()

    def drop(self) -> None:
        self._jobs.clear()
        for task in list(self._tasks):
            if not task.get_loop().is_closed():
                task.get_loop().call_soon_threadsafe(task.cancel)

    async def _after_a_pause(self) -> None:
        await asyncio.sleep(PAUSE_SECONDS)
        await self.settle()

    async def _do_next(self) -> None:
        for job in list(self._jobs)[:1]:
            with _logging_failure():
                await job()
            if job in self._jobs:
                self._jobs.remove(job)


@contextmanager
def _logging_failure() -> Iterator[None]:
    try:
        yield
    except StorageUnavailable as error:
        logging.getLogger("forethought").warning("No notes were taken on a turn. %s", error)
    except Exception:
        logging.getLogger("forethought").exception("Taking notes on a turn failed.")
