"""Serves the API, beside a worker of its own if it is to have one."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from forethought.server.api.app import api_app
from forethought.team.team import Team
from forethought.team.working import work

# Streams never end by themselves.
CLOSE_SECONDS = 3


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """uvicorn would end the process before the worker has drained."""
        yield


async def serve(team: Team, listener: socket.socket, url: str | None, works: bool, stop: asyncio.Event) -> None:
    config = uvicorn.Config(
        api_app(team, url), log_level="warning", access_log=False, ws="none", timeout_graceful_shutdown=CLOSE_SECONDS
    )
    server = _Server(config)
    async with asyncio.TaskGroup() as group:
        group.create_task(server.serve([listener]))
        if works:
            group.create_task(work(team, stop))
        await stop.wait()
        server.should_exit = True
