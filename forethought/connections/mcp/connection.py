"""One MCP server: kept open, and opened again when it has gone. All of it runs on the hub's event loop."""

import asyncio
import os
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import httpx2
import mcp_types
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError, SessionNotFoundError

from forethought.config.mcp import McpServer
from forethought.connections.mcp.calls import OpenCalls
from forethought.connections.mcp.client import REFUSALS, Refusal, ServerClient, advice_on, new_client
from forethought.errors import OutcomeUnknown, ToolError, TryLater
from forethought.state.placeholders import without_secrets
from forethought.tools.base import StepContext

T = TypeVar("T")
Work = Callable[[ServerClient], Awaitable[T]]

LIST_SECONDS = 60
PING_SECONDS = 10
EXTRAS_SECONDS = 3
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

_LIST_CHANGED = (mcp_types.ToolListChangedNotification, mcp_types.PromptListChangedNotification)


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
        self.prompts: list[mcp_types.Prompt] = []
        self.instructions = ""
        self.has_resources = False
        # The tools that it has stopped listing, which a run may have called already.
        self.withdrawn: dict[str, mcp_types.Tool] = {}
        # How often it has said that its lists have changed, and how often it had when they were last read.
        self.changes = self.listed_after = 0
        self.error: str | None = None
        self._home = home
        self._client: ServerClient | None = None
        self._listening: asyncio.Task[None] | None = None
        self._stderr = tempfile.TemporaryFile("a+", prefix="forethought-mcp-")  # noqa: SIM115
        self._opening = asyncio.Lock()
        self.calls = OpenCalls(name)
        self._next_look = 0.0

    async def refresh(self) -> None:
        """Learn its tools, or why they cannot be had."""
        if (started := time.monotonic()) < self._next_look:
            return
        try:
            self.listed_after = self.changes
            await self._open(list_again=True)
            self._next_look = time.monotonic() + LIST_SECONDS if self.listed_after == self.changes else 0
        except ToolError:
            # A server that is slow to fail does not hold up every run.
            self._next_look = started + 10 * (time.monotonic() - started)

    def look_again(self) -> None:
        if not self.error:
            self._next_look = 0

    async def call(self, work: Work[T], context: StepContext, may_repeat: bool) -> T:
        """For a step. If the server has asked a question, this goes on with the call that waits for the answer."""
        key = context.idempotency_key
        if not self.calls.has(key, even_ended=not may_repeat):
            client = await self._open()
            # In the latest protocol a server asks by ending the call, and expects it to be made again.
            if context.was_asked and not may_repeat and client.initialize_result is not None:
                raise OutcomeUnknown(f'The call to the MCP server "{self.name}" was closed while it waited for you')
            self.calls.start(key, context.thread_id, self._diagnosed(work, client))
        try:
            result: T = await self.calls.outcome(key, context.answers)
            return result
        finally:
            self.used_at = time.monotonic()

    async def ask(self, work: Work[T]) -> T:
        """Outside a step, so with no limit but the server's own for starting."""
        client = await self._open()
        try:
            return await asyncio.wait_for(self._diagnosed(work, client), self.server.startup_seconds)
        except TimeoutError as error:
            raise ToolError(self._failure("did not answer", error)) from None

    async def _diagnosed(self, work: Work[T], client: ServerClient) -> T:
        try:
            return await work(client)
        except Exception as error:
            if not _is_an_answer(error):
                raise OutcomeUnknown(self._failure("gave no usable reply", error)) from None
            data = found if isinstance(found := getattr(error, "data", None), dict) else {}
            pages = [f"Open {one.get('url')} first." for one in data.get("elicitations") or [] if isinstance(one, dict)]
            message = self._masked(" ".join([f'The MCP server "{self.name}" answered: {error}', *pages]))
            seconds = error.retry_after if isinstance(error, Refusal) else None
            raise (ToolError(message) if seconds is None else TryLater(message, seconds)) from None

    async def log_in(self, notify: Callable[[str], None]) -> None:
        async with self._opening:
            await self._start(LOGIN_SECONDS, notify)
            # This client could open a browser again, so runs get another.
            await self._stop()
            self._next_look = 0

    @property
    def is_busy(self) -> bool:
        return bool(self.users) or self._opening.locked()

    async def close(self) -> None:
        self.calls.end(lambda thread, waited: True)
        await self._stop()
        self._stderr.close()

    async def _open(self, list_again: bool = False) -> ServerClient:
        async with self._opening:
            # An effect that was sent to a server which died while idle would be in doubt for nothing.
            is_in_use = self.calls.any_unfinished
            looks = list_again or not is_in_use
            if self._client and ((looks and await self._is_alive(self._client, list_again)) or is_in_use):
                return self._client
            return await self._start(self.server.startup_seconds)

    async def _is_alive(self, client: ServerClient, list_again: bool) -> bool:
        if os.fstat(self._stderr.fileno()).st_size > STDERR_KEPT:
            self._stderr.truncate(0)
        try:
            async with asyncio.timeout(PING_SECONDS):
                if list_again:
                    await self._list_tools(client)
                else:
                    await client.ping()
        except Exception as error:
            # The latest protocol has no ping, and a server that says so is alive. So is one that refuses.
            return _is_unknown_method(error) or (isinstance(error, Refusal) and not list_again)
        if list_again:
            await self._list_the_rest(client)
        return True

    async def _start(self, seconds: float, on_login: Callable[[str], None] | None = None) -> ServerClient:
        await self._stop()
        self._stderr.truncate(0)
        try:
            handlers = on_login, self.calls.ask, self._on_message
            self._client = client = await new_client(self.name, self.server, self._home, self._stderr, *handlers)
            async with asyncio.timeout(seconds):
                await client.__aenter__()  # type: ignore[no-untyped-call]
                client.has_met.set()
                self._listening = asyncio.create_task(self._listen(client))
                await self._list_tools(client)
        except Exception as error:
            await self._stop()
            is_slow = isinstance(error, TimeoutError)
            cause = ToolError(f"It took more than startupSeconds={seconds:g}.") if is_slow else error
            self.error = self._failure("did not start" if self.server.command else "cannot be reached", cause)
        else:
            self.error = None
            await self._list_the_rest(client)
            return client
        # Raised outside the handler: a timeout among its causes would put a call in doubt that was never sent.
        raise ToolError(self.error)

    async def _list_tools(self, client: ServerClient) -> None:
        # A list that changes between its pages may name a tool twice.
        tools = {tool.name: tool for tool in await unless_unknown(client.list_tools(cache_mode="refresh"))}
        known = self.withdrawn | {tool.name: tool for tool in self.tools}
        self.tools, self.withdrawn = list(tools.values()), {n: tool for n, tool in known.items() if n not in tools}

    async def _list_the_rest(self, client: ServerClient) -> None:
        """Some frameworks declare these for every server, and a fault in them must not cost a server its tools."""
        with suppress(Exception):
            self.instructions, able = client.instructions or "", client.server_capabilities
            async with asyncio.timeout(EXTRAS_SECONDS):
                with suppress(MCPError):
                    self.prompts = await client.list_prompts() if able and able.prompts else []
                if able and able.resources:
                    first = await client.list_resources_mcp()
                    self.has_resources = bool(first.resources or await client.list_resource_templates())

    async def _on_message(self, message: Any) -> None:
        if isinstance(message, _LIST_CHANGED):
            self._note_change()

    async def _listen(self, client: ServerClient) -> None:
        """In the latest protocol, a server tells of changes only if it is asked to."""
        with suppress(Exception):
            async with client.listen(tools_list_changed=True, prompts_list_changed=True) as changes:
                async for _ in changes:
                    self._note_change()

    def _note_change(self) -> None:
        self.changes += 1
        self._next_look = 0

    async def _stop(self) -> None:
        client, self._client = self._client, None
        if self._listening:
            self._listening.cancel()
        if client:
            with suppress(Exception):
                await client.close()  # type: ignore[no-untyped-call]

    def _failure(self, what: str, error: BaseException) -> str:
        size = os.fstat(self._stderr.fileno()).st_size
        # More is read than shown, since half a secret would not be masked.
        tail = os.pread(self._stderr.fileno(), 2 * STDERR_SHOWN, max(size - 2 * STDERR_SHOWN, 0))
        stderr = self._masked(tail.decode(errors="replace")).strip()[-STDERR_SHOWN:]
        message = self._masked(f'The MCP server "{self.name}" {what}: {self._cause(error)}')
        return f"{message.rstrip('.')}. Its last output: {stderr}" if stderr else message

    def _cause(self, error: BaseException) -> str:
        if isinstance(error, BaseExceptionGroup):
            return self._cause(error.exceptions[0])
        if isinstance(error, RuntimeError) and error.__cause__:
            return self._cause(error.__cause__)
        if isinstance(error, httpx2.HTTPStatusError) and error.response.status_code in REFUSALS:
            return advice_on(self.name, self.server, error.response)
        return str(error).partition("\n")[0][:600] or type(error).__name__

    def _masked(self, text: str) -> str:
        headers = [value.rpartition(" ")[2] for value in self.server.headers.values()]
        query = (self.server.url or "").partition("?")[2]
        return str(without_secrets(text, [*self.server.env.values(), *headers, query]))


async def unless_unknown(listing: Awaitable[list[T]]) -> list[T]:
    """A server need not have every kind of list."""
    try:
        return await listing
    except MCPError as error:
        if not _is_unknown_method(error):
            raise
        return []


def _is_unknown_method(error: Exception) -> bool:
    return isinstance(error, MCPError) and error.code == mcp_types.METHOD_NOT_FOUND


def _is_an_answer(error: Exception) -> bool:
    is_lost = isinstance(error, ConnectionClosedError | RequestTimeoutError) or str(error).startswith(_MADE_UP)
    return isinstance(error, SessionNotFoundError | Refusal) or (isinstance(error, MCPError) and not is_lost)
