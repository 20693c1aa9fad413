"""One MCP server: kept open, and opened again when it has gone. All of it runs on the hub's event loop."""

import asyncio
import os
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO
from urllib.parse import urlsplit

import mcp_types
from fastmcp import Client
from fastmcp.client.auth import OAuth
from fastmcp.client.transports import SSETransport, StdioTransport, StreamableHttpTransport
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError, SessionNotFoundError

from forethought.config.mcp import McpServer, OAuthClient
from forethought.connections.mcp.tokens import TokenStore
from forethought.errors import OutcomeUnknown, ToolError
from forethought.state.placeholders import without_secrets

LIST_SECONDS = 60
PING_SECONDS = 10
LOGIN_SECONDS = 300
STDERR_SHOWN = 1000
STDERR_KEPT = 1_000_000
# The client makes these errors up, for a gateway's 504 or a reply that it cannot read, so the server may have acted.
# Only their wording tells them from a server's own.
_MADE_UP = (
    *("Server returned an error response", "server answered a request with 202", "Unexpected content type"),
    *("Failed to parse JSON response", "Failed to parse SSE message", "SSE stream ", "HTTP request failed"),
    "Server response contains undecodable text",
)

# The step's own limit on its result comes first.
MESSAGE_BYTES = 100_000_000


class Connection:
    def __init__(self, name: str, server: McpServer, home: Path, scope: str) -> None:
        self.name = name
        self.server = server
        self.scope = scope
        self.used_at = time.monotonic()
        # How many are about to use it, or are doing so.
        self.users = 0
        # They stay known while the server is down, so that a call can bring it back.
        self.tools: list[mcp_types.Tool] = []
        self.error: str | None = None
        self._home = home
        self._client: Client[Any] | None = None
        self._stderr = tempfile.TemporaryFile("a+", prefix="forethought-mcp-")  # noqa: SIM115
        self._opening = asyncio.Lock()
        self._calls = 0
        self._next_look = 0.0

    async def refresh(self) -> None:
        """Learn its tools, or why they cannot be had."""
        if (started := time.monotonic()) < self._next_look:
            return
        try:
            await self._open(list_again=True)
            self._next_look = time.monotonic() + LIST_SECONDS
        except ToolError:
            # A server that is slow to fail does not hold up every run.
            self._next_look = started + 10 * (time.monotonic() - started)

    def look_again(self) -> None:
        if not self.error:
            self._next_look = 0

    async def call(self, tool: str, arguments: dict[str, Any]) -> mcp_types.CallToolResult:
        client = await self._open()
        self._calls += 1
        try:
            result: mcp_types.CallToolResult = await client.call_tool_mcp(tool, arguments)
            return result
        except Exception as error:
            if _is_an_answer(error):
                raise ToolError(self._masked(f'The MCP server "{self.name}" answered: {error}')) from None
            raise OutcomeUnknown(self._failure("gave no usable reply", error)) from None
        finally:
            self._calls -= 1
            self.used_at = time.monotonic()

    async def log_in(self, notify: Callable[[str], None]) -> None:
        async with self._opening:
            await self._start(LOGIN_SECONDS, notify)
            # This client could open a browser again, so runs get another.
            await self._stop()
            self._next_look = 0

    @property
    def is_busy(self) -> bool:
        return bool(self.users or self._calls) or self._opening.locked()

    async def close(self) -> None:
        await self._stop()
        self._stderr.close()

    async def _open(self, list_again: bool = False) -> Client[Any]:
        async with self._opening:
            # An effect that was sent to a server which died while idle would be in doubt for nothing.
            if self._client and (self._calls or await self._is_alive(self._client, list_again)):
                return self._client
            return await self._start(self.server.startup_seconds)

    async def _is_alive(self, client: Client[Any], list_again: bool) -> bool:
        if os.fstat(self._stderr.fileno()).st_size > STDERR_KEPT:
            self._stderr.truncate(0)
        try:
            async with asyncio.timeout(PING_SECONDS):
                if list_again:
                    self.tools = await _tools_of(client)
                else:
                    await client.ping()
        except Exception as error:
            # The latest protocol has no ping, and a server that says so is alive.
            return _is_unknown_method(error)
        return True

    async def _start(self, seconds: float, on_login: Callable[[str], None] | None = None) -> Client[Any]:
        await self._stop()
        self._stderr.truncate(0)
        try:
            self._client = client = new_client(self.name, self.server, self._home, self._stderr, on_login)
            async with asyncio.timeout(seconds):
                await client.__aenter__()  # type: ignore[no-untyped-call]
                self.tools = await _tools_of(client)
        except Exception as error:
            await self._stop()
            is_slow = isinstance(error, TimeoutError)
            cause = ToolError(f"It took more than startupSeconds={seconds:g}.") if is_slow else error
            self.error = self._failure("did not start" if self.server.command else "cannot be reached", cause)
        else:
            self.error = None
            return client
        # Raised outside the handler: a timeout among its causes would put a call in doubt that was never sent.
        raise ToolError(self.error)

    async def _stop(self) -> None:
        client, self._client = self._client, None
        if client:
            with suppress(Exception):
                await client.close()  # type: ignore[no-untyped-call]

    def _failure(self, what: str, error: BaseException) -> str:
        size = os.fstat(self._stderr.fileno()).st_size
        # More is read than shown, since half a secret would not be masked.
        tail = os.pread(self._stderr.fileno(), 2 * STDERR_SHOWN, max(size - 2 * STDERR_SHOWN, 0))
        stderr = self._masked(tail.decode(errors="replace")).strip()[-STDERR_SHOWN:]
        message = self._masked(f'The MCP server "{self.name}" {what}: {_cause(error)}')
        return f"{message.rstrip('.')}. Its last output: {stderr}" if stderr else message

    def _masked(self, text: str) -> str:
        headers = [value.rpartition(" ")[2] for value in self.server.headers.values()]
        query = (self.server.url or "").partition("?")[2]
        return str(without_secrets(text, [*self.server.env.values(), *headers, query]))


async def _tools_of(client: Client[Any]) -> list[mcp_types.Tool]:
    try:
        listed = await client.list_tools(cache_mode="refresh")
    except MCPError as error:
        if not _is_unknown_method(error):
            raise
        # A server may have only resources or prompts.
        return []
    # A list that changes between its pages may name a tool twice.
    return list({tool.name: tool for tool in listed}.values())


def _is_unknown_method(error: Exception) -> bool:
    return isinstance(error, MCPError) and error.code == mcp_types.METHOD_NOT_FOUND


def _is_an_answer(error: Exception) -> bool:
    is_lost = isinstance(error, ConnectionClosedError | RequestTimeoutError) or str(error).startswith(_MADE_UP)
    return isinstance(error, SessionNotFoundError) or (isinstance(error, MCPError) and not is_lost)


def _cause(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):
        return _cause(error.exceptions[0])
    if isinstance(error, RuntimeError) and error.__cause__:
        return _cause(error.__cause__)
    return str(error).partition("\n")[0][:300] or type(error).__name__


class _Login(OAuth):
    """Uses and refreshes stored tokens. Only `tools login` opens a browser, since nobody may be watching a run."""

    def __init__(self, name: str, client: OAuthClient, home: Path, notify: Callable[[str], None] | None) -> None:
        store = TokenStore(home)
        super().__init__(client_name="Forethought", token_storage=store, **client.model_dump(exclude_defaults=True))
        self._name = name
        self._notify = notify

    async def redirect_handler(self, authorization_url: str) -> None:
        if self._notify is None:
            raise ToolError(f"It needs a login. Run: forethought tools login {self._name}")
        self._notify(f"Log in to {self._name} at {authorization_url}")
        await super().redirect_handler(authorization_url)


def new_client(
    name: str, server: McpServer, home: Path, stderr: TextIO, on_login: Callable[[str], None] | None
) -> Client[Any]:
    async def ignore(message: object) -> None:
        pass

    transport: Any
    if server.command:
        # The server gets only PATH, HOME and the like, and the variables that its entry names.
        transport = StdioTransport(server.command, server.args, server.env, server.cwd, False, stderr)
    else:
        url, uses_oauth = server.url or "", server.auth or server.oauth
        auth = _Login(name, server.oauth or OAuthClient(), home, on_login) if uses_oauth else None
        if server.type == "sse" or (server.type is None and urlsplit(url).path.rstrip("/").endswith("/sse")):
            transport = SSETransport(url, server.headers, auth)
        else:
            transport = StreamableHttpTransport(url, server.headers, auth, max_sse_event_size=MESSAGE_BYTES)
    return Client(transport, log_handler=ignore, progress_handler=None)
