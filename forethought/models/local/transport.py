"""HTTP over the server's socket. Each request starts the server if it has gone, and keeps it until the reply ends."""

import asyncio
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack
from typing import Any

import httpx2

from forethought.models.local.server import LocalServer


class Transport(httpx2.HTTPTransport):
    def __init__(self, server: LocalServer) -> None:
        super().__init__(uds=str(server.folder.socket), trust_env=False)
        self._server = server

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        with ExitStack() as reservation:
            reservation.enter_context(self._server.reserve(threading.Event()))
            response = super().handle_request(request)
            response.stream = _ReservedStream(response.stream, reservation.pop_all())
            return response


class AsyncTransport(httpx2.AsyncHTTPTransport):
    def __init__(self, server: LocalServer) -> None:
        super().__init__(uds=str(server.folder.socket), trust_env=False)
        self._server = server

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        abandoned = threading.Event()
        with ExitStack() as reservation:
            try:
                reservation.enter_context(await asyncio.to_thread(self._server.reserve, abandoned))
            finally:
                abandoned.set()
            response = await super().handle_async_request(request)
            response.stream = _ReservedStream(response.stream, reservation.pop_all())
            return response


class _ReservedStream(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    def __init__(self, stream: Any, reservation: ExitStack) -> None:
        self._stream = stream
        self._reservation = reservation

    def __iter__(self) -> Iterator[bytes]:
        yield from self._stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            yield chunk

    def close(self) -> None:
        with self._reservation:
            self._stream.close()

    async def aclose(self) -> None:
        with self._reservation:
            await self._stream.aclose()
