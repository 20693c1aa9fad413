"""Makes the client of one server: its transport, its login, and what a refusal over HTTP means."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from functools import partial
from pathlib import Path
from typing import Any, TextIO
from urllib.parse import urlsplit

import httpx2
import mcp_types
from fastmcp import Client
from fastmcp.client.auth import OAuth
from fastmcp.client.auth.oauth import TokenStorageAdapter
from fastmcp.client.transports import SSETransport, StdioTransport, StreamableHttpTransport
from mcp.shared._per_request_error import PerRequestError

from forethought.config.mcp import McpServer, OAuthClient
from forethought.connections.mcp.tokens import TokenStore
from forethought.system.addresses import address_kind
from forethought.text.display import one_line
from forethought.text.headers import retry_after

# The step's own limit on its result comes first.
MESSAGE_BYTES = 100_000_000
# These come before the server acts.
REFUSALS = (401, 403, 429)


class Refusal(PerRequestError):
    """The server has not acted. The library hands this to the caller, and stays connected."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class ServerClient(Client[Any]):
    def __init__(self, transport: Any, **options: Any) -> None:
        super().__init__(transport, **options)
        self.has_met = asyncio.Event()
        # The library takes a pattern that Python cannot read for a failed call. `results` checks a result.
        self._session_kwargs["validate_tool_results"] = False  # type: ignore[typeddict-unknown-key]


class _Login(OAuth):
    """Uses and refreshes stored tokens. Only `tools login` opens a browser, since nobody may be watching a run."""

    def __init__(self, name: str, client: OAuthClient, home: Path, notify: Callable[[str], None] | None) -> None:
        store = TokenStore(home)
        super().__init__(client_name="Forethought", token_storage=store, **client.model_dump(exclude_defaults=True))
        self._name = name
        self._notify = notify

    async def redirect_handler(self, authorization_url: str) -> None:
        if self._notify is None:
            raise Refusal(f"It needs a login. Run: forethought tools login {self._name}")
        self._notify(f"Log in to {self._name} at {authorization_url}")
        await super().redirect_handler(authorization_url)


class _HttpClient(httpx2.AsyncClient):
    """The library drops a reply's status, and then cannot tell a refusal from a reply that was lost."""

    def __init__(self, advise: Callable[[httpx2.Response], str], **options: Any) -> None:
        options.setdefault("timeout", httpx2.Timeout(30, read=None))
        # As the library's own client does, so that the headers reach no other host.
        options["follow_redirects"] = False
        super().__init__(**options)
        self._advise = advise

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        response = await super().send(request, **options)
        if response.status_code in REFUSALS and request.method == "POST" and b'"jsonrpc"' in request.content:
            async with aclosing(response):
                said = (await anext(response.aiter_text(), "")).strip()
            reason = f" It said: {one_line(said, 300)}" if said and not said.startswith("<") else ""
            raise Refusal(self._advise(response) + reason, retry_after(response.headers))
        return response


def advice_on(name: str, server: McpServer, response: httpx2.Response) -> str:
    said, log_in = f"HTTP {response.status_code} {response.reason_phrase}.", f"forethought tools login {name}"
    if response.status_code == 429:
        seconds = retry_after(response.headers)
        return f"{said} Try again {'later' if seconds is None else f'in {seconds:.0f} seconds'}."
    if response.status_code == 403:
        return f"{said} Its credential may not do that. Use one with more rights in its `headers`, or run: {log_in}"
    return f"{said} Check the token in its `headers`." if server.headers else f"{said} It needs a login. Run: {log_in}"


async def new_client(
    name: str,
    server: McpServer,
    home: Path,
    stderr: TextIO,
    on_login: Callable[[str], None] | None,
    on_question: Callable[[mcp_types.ElicitRequestParams], Awaitable[mcp_types.ElicitResult]],
    on_message: Callable[[Any], Awaitable[None]],
) -> ServerClient:
    async def ignore(message: object) -> None:
        pass

    async def ask(message: str, kind: object, params: mcp_types.ElicitRequestParams, context: object) -> Any:
        return await on_question(params)

    async def roots(context: object) -> list[str]:
        await client.has_met.wait()
        usual = _usual_roots(server, client.server_info.name if client.server_info else "")
        return [Path(root).as_uri() for root in (usual if server.roots is None else server.roots)]

    transport: Any
    if server.command:
        # The server gets only PATH, HOME and the like, and the variables that its entry names.
        transport = StdioTransport(server.command, server.args, server.env, server.cwd, False, stderr)
    else:
        url, http = server.url or "", partial(_HttpClient, partial(advice_on, name, server))
        uses_oauth = server.auth or server.oauth or on_login or await _has_logged_in(server, home)
        auth = _Login(name, server.oauth or OAuthClient(), home, on_login) if uses_oauth else None
        if server.type == "sse" or (server.type is None and urlsplit(url).path.rstrip("/").endswith("/sse")):
            transport = SSETransport(url, server.headers, auth, httpx_client_factory=http)
        else:
            transport = StreamableHttpTransport(url, server.headers, auth, http, max_sse_event_size=MESSAGE_BYTES)
    client = ServerClient(
        transport, roots=roots, log_handler=ignore, elicitation_handler=ask, message_handler=on_message
    )
    return client


def _usual_roots(server: McpServer, known_as: str) -> list[str]:
    if server.url:
        is_here = address_kind(urlsplit(server.url).hostname or "") == "private"
        return [server.workspace] if is_here and server.workspace else []
    # The reference server for files would take these in place of the folders that it was started with.
    names_no_folder = server.args and re.search(r"server-filesystem(@[\w.]+|/dist/index\.js)?$", server.args[-1])
    return [server.workspace] if known_as != "secure-filesystem-server" or names_no_folder else []


async def _has_logged_in(server: McpServer, home: Path) -> bool:
    if "authorization" in map(str.lower, server.headers):
        return False
    return await TokenStorageAdapter(TokenStore(home), (server.url or "").rstrip("/")).get_tokens() is not None
