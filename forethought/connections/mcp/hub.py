"""Pools a process's MCP connections on an event loop of their own, so that they outlive any run and its loop."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, TypeVar

from forethought.config.mcp import McpServer
from forethought.config.settings import PoolSettings
from forethought.connections.mcp.connection import Connection, Work
from forethought.system.threads import LoopThread
from forethought.tools.base import StepContext

SWEEP_SECONDS = 1

T = TypeVar("T")


class Hub:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._connections: dict[tuple[str, str, str], Connection] = {}
        self._pool = PoolSettings()
        self._loop = LoopThread("forethought-mcp")
        self._loop.submit(self._sweep())
        # Failures are reported as steps' errors. With no handler, Python would print their tracebacks too.
        for name in ("mcp", "client", "fastmcp.client"):
            logging.getLogger(name).handlers = [logging.NullHandler()]
            logging.getLogger(name).propagate = False

    def connect(self, servers: Mapping[str, McpServer], scope: str, pool: PoolSettings) -> list[Connection]:
        """Starts those that are not running, side by side. Runs share only what has no `scope`. It blocks."""

        async def connect() -> list[Connection]:
            self._pool = pool
            wanted = [self._connection(name, server, scope) for name, server in servers.items()]
            async with self._using(wanted):
                await _all(one.refresh() for one in wanted)
            return wanted

        return self._loop.run(connect())

    def look_again(self) -> None:
        for one in list(self._connections.values()):
            one.look_again()

    def end_calls(self, thread_id: str) -> None:
        """Those of the thread that wait for an answer. It blocks."""

        async def end() -> None:
            for one in self._connections.values():
                one.calls.end(lambda thread, waited: thread == thread_id and waited > 0)

        self._loop.run(end())

    def release(self, scope: str) -> None:
        """Blocks."""

        async def release() -> None:
            await self._drop([one for one in self._connections.values() if one.scope == scope])

        self._loop.run(release())

    async def call(self, known: Connection, work: Work[T], context: StepContext, may_repeat: bool) -> T:
        """From any other loop."""
        return await self.run(self._on(known, lambda connection: connection.call(work, context, may_repeat)))

    def ask(self, known: Connection, work: Work[T]) -> T:
        """Blocks."""
        return self._loop.run(self._on(known, lambda connection: connection.ask(work)))

    async def _on(self, known: Connection, use: Callable[[Connection], Awaitable[T]]) -> T:
        """A connection that has left the pool since its tools were listed is opened again."""
        connection = self._connection(known.name, known.server, known.scope)
        async with self._using([connection]):
            return await use(connection)

    async def log_in(self, name: str, server: McpServer, notify: Callable[[str], None]) -> None:
        await self._connection(name, server, "").log_in(notify)

    def _connection(self, name: str, server: McpServer, scope: str) -> Connection:
        key = (scope, name, server.model_dump_json())
        if key not in self._connections:
            self._connections[key] = Connection(name, server, self._home, scope)
        self._connections[key].used_at = time.monotonic()
        return self._connections[key]

    @asynccontextmanager
    async def _using(self, connections: list[Connection]) -> AsyncIterator[None]:
        """Makes room for them, and keeps them from being closed to make room for others."""
        for one in connections:
            one.users += 1
        try:
            await self._trim()
            yield
        finally:
            for one in connections:
                one.users -= 1

    async def _trim(self) -> None:
        """Closes the idle ones, and past the limit those that were used longest ago. A call is never cut short."""
        spare = [one for one in self._connections.values() if not one.is_busy]
        spare.sort(key=lambda one: one.used_at)
        idle = sum(time.monotonic() - one.used_at > self._pool.idle_seconds for one in spare)
        await self._drop(spare[: max(idle, len(self._connections) - self._pool.connections)])

    async def _drop(self, connections: list[Connection]) -> None:
        self._connections = {key: one for key, one in self._connections.items() if one not in connections}
        if connections:
            await asyncio.shield(_all(one.close() for one in connections))

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            await self._trim()
            for one in self._connections.values():
                one.calls.end(lambda thread, waited: waited > self._pool.idle_seconds)

    async def run(self, work: Coroutine[Any, Any, T]) -> T:
        """From any other loop. Cancelling this cancels the work, and the server is told."""
        return await asyncio.wrap_future(self._loop.submit(work))

    def close(self) -> None:
        async def close() -> None:
            await _all(connection.close() for connection in self._connections.values())

        self._loop.run(close())
        self._loop.close()


async def _all(work: Iterable[Awaitable[None]]) -> None:
    await asyncio.gather(*work)
