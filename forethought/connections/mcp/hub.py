"""Holds a process's MCP connections on an event loop of their own, so that they outlive any run and its loop."""

import asyncio
import logging
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any, TypeVar

from forethought.config.mcp import McpServer
from forethought.connections.mcp.connection import Connection

T = TypeVar("T")


class Hub:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._connections: dict[tuple[str, str], Connection] = {}
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="forethought-mcp", daemon=True)
        self._thread.start()
        # Failures are reported as steps' errors. With no handler, Python would print their tracebacks too.
        for name in ("mcp", "client", "fastmcp.client"):
            logging.getLogger(name).handlers = [logging.NullHandler()]
            logging.getLogger(name).propagate = False

    def connect(self, servers: Mapping[str, McpServer]) -> list[Connection]:
        """Starts those that are not running, side by side, and stops those that are no longer listed. It blocks."""

        async def connect() -> list[Connection]:
            wanted = [self._connection(name, server) for name, server in servers.items()]
            await _all(one.refresh() if one in wanted else one.rest() for one in self._connections.values())
            return wanted

        return self._submit(connect()).result()

    async def log_in(self, name: str, server: McpServer, notify: Callable[[str], None]) -> None:
        await self._connection(name, server).log_in(notify)

    def _connection(self, name: str, server: McpServer) -> Connection:
        key = (name, server.model_dump_json())
        if key not in self._connections:
            self._connections[key] = Connection(name, server, self._home)
        return self._connections[key]

    async def run(self, work: Coroutine[Any, Any, T]) -> T:
        """From any other loop. Cancelling this cancels the work, and the server is told."""
        return await asyncio.wrap_future(self._submit(work))

    def close(self) -> None:
        async def close() -> None:
            await _all(connection.close() for connection in self._connections.values())
            left = asyncio.all_tasks() - {asyncio.current_task()}
            for task in left:
                task.cancel()
            await asyncio.gather(*left, return_exceptions=True)

        self._submit(close()).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)


async def _all(work: Iterable[Awaitable[None]]) -> None:
    await asyncio.gather(*work)
