"""The client for one server's entry, over stdio, streamable HTTP or SSE."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO
from urllib.parse import urlsplit

from fastmcp import Client
from fastmcp.client.auth import OAuth
from fastmcp.client.transports import SSETransport, StdioTransport, StreamableHttpTransport

from forethought.config.mcp import McpServer, OAuthClient
from forethought.connections.mcp.tokens import TokenStore
from forethought.errors import ToolError

# The step's own limit on its result comes first.
MESSAGE_BYTES = 100_000_000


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
