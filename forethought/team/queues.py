"""What tells workers that a thread has work. The run's record is the truth, so a job may be lost or repeated."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import Protocol

from forethought.background.worker import drain, end
from forethought.config.settings import PoolSettings

# Takes a user and a thread. It raises nothing.
Advance = Callable[[str, str], Awaitable[None]]


class Queue(Protocol):
    async def put(self, user: str, thread: str, is_under_way: bool = False) -> None:
        """What belongs to a run that is under way goes before runs that have not begun."""

    async def threads(self) -> set[str]:
        """Those that have a job which a live worker has, or is to take."""

    async def work(self, advance: Advance, pool: PoolSettings, stop: asyncio.Event) -> None:
        """Does jobs until `stop`, and then lets those that it has go on for a while."""

    async def close(self) -> None: ...


class LocalQueue:
    """Without PostgreSQL, the server's own process does the work."""

    def __init__(self) -> None:
        self._new: asyncio.Queue[tuple[str, str]] = asyncio.Queue()
        self._jobs: dict[asyncio.Task[None], str] = {}

    async def put(self, user: str, thread: str, is_under_way: bool = False) -> None:
        self._new.put_nowait((user, thread))

    async def threads(self) -> set[str]:
        return set(self._jobs.values())

    async def work(self, advance: Advance, pool: PoolSettings, stop: asyncio.Event) -> None:
        room = asyncio.Semaphore(pool.runs)
        turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

        async def do(user: str, thread: str) -> None:
            async with turns[thread], room:
                if not stop.is_set():
                    await advance(user, thread)
            if list(self._jobs.values()).count(thread) == 1:
                del turns[thread]

        async def take() -> None:
            while True:
                user, thread = await self._new.get()
                self._jobs[job := asyncio.create_task(do(user, thread))] = thread
                job.add_done_callback(self._jobs.pop)

        taking = asyncio.create_task(take())
        try:
            await stop.wait()
            await drain(self._jobs, pool.drain_seconds)
        finally:
            await end([taking, *self._jobs])

    async def close(self) -> None:
        """It holds nothing."""
