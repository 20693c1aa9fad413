"""The agent as an A2A server: its card, its routes, and who may call them."""

import hmac
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version

import psutil
from a2a import types
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore
from starlette.applications import Starlette
from starlette.requests import HTTPConnection, Request
from starlette.responses import PlainTextResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from forethought import Agent
from forethought.server.a2a_tasks import TaskExecutor
from forethought.system.addresses import is_loopback
from forethought.system.threads import in_thread

MOST_BYTES = 2_000_000


def a2a_routes(
    agent: Agent, url: str, path: str, needs_token: bool, owner: str = ""
) -> tuple[list[Route], DefaultRequestHandler]:
    card = _card(agent.settings.callers.scope, url, needs_token)
    handler = DefaultRequestHandler(TaskExecutor(agent, owner), InMemoryTaskStore(), card)
    return [*create_agent_card_routes(card), *create_jsonrpc_routes(handler, path, enable_v0_3_compat=True)], handler


def a2a_app(agent: Agent, url: str, token: str, on_ready: Callable[[], None]) -> ASGIApp:
    routes, handler = a2a_routes(agent, url, "/", bool(token))

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        on_ready()
        yield
        await handler.aclose()
        # uvicorn ends the process after a SIGTERM, before any `finally` of ours.
        agent.close()

    app = Starlette(routes=routes, lifespan=lifespan, max_body_size=MOST_BYTES)

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        refusal = await _refusal(Request(scope), token) if scope["type"] == "http" else None
        await (refusal or app)(scope, receive, send)

    return guarded


async def _refusal(request: Request, token: str) -> PlainTextResponse | None:
    # With no token, these keep out a web page that is open in the user's browser.
    if not token and ("origin" in request.headers or not is_loopback(request.url.hostname or "")):
        return PlainTextResponse("Only programs on this machine may call.", 403)
    if request.method == "GET":
        return None
    if not token and not await in_thread(is_own_user, request):
        return PlainTextResponse("With no token set, only programs of the user who runs this server may call.", 403)
    if token and not hmac.compare_digest(request.headers.get("authorization", "").encode(), f"Bearer {token}".encode()):
        return PlainTextResponse("A bearer token is needed.", 401, {"WWW-Authenticate": "Bearer"})
    return None


def _card(scope: str, url: str, needs_token: bool) -> types.AgentCard:
    does = scope or "Plans a task, checks the plan, and runs it with its tools."
    bearer = types.SecurityScheme(http_auth_security_scheme=types.HTTPAuthSecurityScheme(scheme="bearer"))
    return types.AgentCard(
        name="Forethought",
        description=does,
        version=version("forethought"),
        supported_interfaces=[
            # Only with the second does the card have the fields that a client of 0.3 needs.
            types.AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version=protocol)
            for protocol in ("1.0", "0.3")
        ],
        capabilities=types.AgentCapabilities(streaming=True),
        security_schemes={"bearer": bearer} if needs_token else {},
        security_requirements=[types.SecurityRequirement(schemes={"bearer": types.StringList()})] * needs_token,
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=[types.AgentSkill(id="task", name="Do a task", description=does, tags=["planning"])],
    )


def is_own_user(connection: HTTPConnection) -> bool:
    """Whether a process of the user who runs this server holds that end. It blocks."""
    # A proxy speaks for someone else, and uvicorn takes the client's address from this header.
    if "x-forwarded-for" in connection.headers or not connection.client:
        return False
    ends, user = (tuple(connection.client), tuple(connection.scope["server"])), psutil.Process().username()
    # The newest first, as a caller mostly is.
    for pid in reversed(psutil.pids()):
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            sockets = process.net_connections("tcp") if process.username() == user else []
            if any((_plain(one.laddr), _plain(one.raddr)) == ends for one in sockets):
                return True
    return False


def _plain(end: tuple[str, int] | tuple[()]) -> tuple[str, int] | None:
    """A socket of both families writes an IPv4 address as an IPv6 one."""
    return (end[0].removeprefix("::ffff:"), end[1]) if end else None
