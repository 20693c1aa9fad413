"""Model calls that follow an answer: taking facts from a turn, and summarising a thread. No answer waits for them."""

import asyncio
import logging
import threading
from collections import deque
from collections.abc import Awaitable, Callable

from forethought.errors import StorageUnavailable

# A loop that ends with its run, as `run_sync`'s does, is gone before a call is begun that would only be cancelled.
PAUSE_SECONDS = 0.05

Job = Callable[[], Awaitable[None]]


class Afterwork:
    """Does its jobs in order, on whichever event loop is alive. One whose loop ends first is left for the next."""

    def __init__(self) -> None:
        self._jobs: deque[Job] = deque()
        self._working = threading.Lock()
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def pending(self) -> int:
        return len(self._jobs)

    def add(self, jobs: list[Job]) -> None:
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
            try:
                await job()
            except StorageUnavailable as error:
                logging.getLogger("forethought").warning("No notes were taken on a turn. %s", error)
            except Exception:
                logging.getLogger("forethought").exception("Taking notes on a turn failed.")
            if job in self._jobs:
                self._jobs.remove(job)
