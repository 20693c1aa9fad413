"""An MCP server for the tests. Its arguments are a transport and, for HTTP, the descriptor of a listening socket."""

import asyncio
import os
import socket
import sys
from pathlib import Path

import uvicorn
from fastmcp import FastMCP
from fastmcp.exceptions import ToolError
from fastmcp.server.auth.providers.in_memory import InMemoryOAuthProvider
from fastmcp.server.dependencies import get_http_headers
from mcp.server.auth.settings import ClientRegistrationOptions
from pydantic import BaseModel
from starlette.responses import Response

READS = {"readOnlyHint": True}


class Order(BaseModel):
    city: str
    total: float


def shop(auth=None):
    server = FastMCP("shop", auth=auth)

    @server.tool(name="get-order", annotations=READS)
    def get_order(order_id: str) -> Order:
        """Look up an order."""
        if order_id == "Z0":
            raise ToolError("There is no order Z0.")
        return Order(city="Ghent", total=12.5)

    @server.tool(annotations=READS)
    def double(number: int) -> int:
        return 2 * number

    @server.tool(annotations=READS)
    def whoami() -> dict:
        key = get_http_headers().get("x-key")
        return {"pid": os.getpid(), "key": key, "variables": sorted(os.environ), "shop": os.environ.get("SHOP")}

    @server.tool
    def refund(order_id: str) -> str:
        with Path("refunds").open("a") as file:
            print(order_id, file=file)
        return "refunded"

    async def hang() -> str:
        await asyncio.Event().wait()

    def crash() -> str:
        print(f"the disk is full; key {os.environ.get('SHOP')}", file=sys.stderr, flush=True)
        os._exit(1)

    for function in (hang, crash):
        server.tool(function, name=f"{function.__name__}_writing")
        server.tool(function, name=f"{function.__name__}_reading", annotations=READS)
    return server


def limited(app):
    """Refuses a long request."""

    async def limited(scope, receive, send):
        is_long = int(dict(scope.get("headers", [])).get(b"content-length", 0)) > 5000
        await (Response(status_code=429) if is_long else app)(scope, receive, send)

    return limited


if __name__ == "__main__":
    if sys.argv[1] == "stdio":
        shop().run(show_banner=False, log_level="ERROR")
    else:
        listener = socket.socket(fileno=int(sys.argv[2]))
        login = InMemoryOAuthProvider(
            base_url=f"http://127.0.0.1:{listener.getsockname()[1]}",
            client_registration_options=ClientRegistrationOptions(enabled=True),
        )
        app = shop(login).http_app() if sys.argv[1] == "oauth" else shop().http_app(transport=sys.argv[1])
        uvicorn.Server(uvicorn.Config(limited(app), log_level="error")).run([listener])
