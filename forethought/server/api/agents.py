"""The MCP and A2A endpoints, each acting for the member whose token came with the call."""

from a2a.server.request_handlers import DefaultRequestHandler
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH
from fastmcp.server.dependencies import get_http_request
from fastmcp.server.http import StarletteWithLifespan
from starlette.requests import Request
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from forethought.server.a2a import a2a_routes
from forethought.server.api.access import member_in
from forethought.server.mcp import mcp_server

MCP_PATH, A2A_PATH = "/mcp", "/a2a"


def mcp_endpoint() -> StarletteWithLifespan:
    """It keeps no session, so any server can take any call, and no member can join another's."""
    server = mcp_server(lambda: member_in(get_http_request()))
    return server.http_app(MCP_PATH, stateless_http=True, host_origin_protection=False)


class A2aEndpoint:
    """Each member's tasks are kept apart."""

    def __init__(self, url: str | None) -> None:
        self._url = url
        self._routers: dict[str, Router] = {}
        self._handlers: list[DefaultRequestHandler] = []
        self.routes = [
            Route(A2A_PATH, self, methods=["POST"], name="a2a"),
            Route(AGENT_CARD_WELL_KNOWN_PATH, self, methods=["GET"], name="a2a_card"),
        ]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        member = member_in(request := Request(scope))
        if member.user not in self._routers:
            url = (self._url or str(request.base_url)).rstrip("/") + A2A_PATH
            routes, handler = a2a_routes(member, url, A2A_PATH, needs_token=True, owner=member.user)
            self._routers[member.user] = Router(routes)
            self._handlers.append(handler)
        await self._routers[member.user](scope, receive, send)

    async def close(self) -> None:
        for handler in self._handlers:
            await handler.aclose()
