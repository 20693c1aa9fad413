"""Puts the API together, and serves it beside a worker of its own if it is to have one."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from importlib.metadata import version
from typing import Literal

import uvicorn
from fastapi import APIRouter, Depends, FastAPI, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from forethought.errors import ForethoughtError
from forethought.server.api import docs_page, events, memories, recipes, runs, schedules, threads
from forethought.server.api.access import HEALTH_PATH, Access
from forethought.server.api.agents import MCP_PATH, A2aEndpoint, mcp_endpoint
from forethought.server.api.errors import DESCRIBED, reply_to, reply_to_invalid
from forethought.server.api.metrics import Metrics, timed
from forethought.team import Team, work

# Streams never end by themselves.
CLOSE_SECONDS = 3


class Health(BaseModel):
    status: Literal["ok"] = "ok"


def api_app(team: Team, url: str | None = None) -> FastAPI:
    """`url` is where callers reach it, for the A2A card."""
    mcp, a2a, pending = mcp_endpoint(), A2aEndpoint(url), team.pending
    metrics = Metrics(team)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with mcp.lifespan(app):
            yield
        await a2a.close()

    app = FastAPI(
        title="Forethought",
        version=version("forethought"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        lifespan=lifespan,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={
            ForethoughtError: partial(reply_to, team.settings),
            RequestValidationError: reply_to_invalid,
        },
    )
    # `Access` checks the token. This only says so in the OpenAPI document.
    guarded = APIRouter(dependencies=[Depends(HTTPBearer())], responses=DESCRIBED)
    for part in (runs, threads, events, recipes, schedules, memories):
        guarded.include_router(part.router, prefix="/v1")

    @guarded.get("/metrics", response_class=PlainTextResponse, tags=["server"])
    def read_metrics() -> Response:
        return Response(metrics.text(), media_type=CONTENT_TYPE_LATEST)

    @app.get(HEALTH_PATH, responses={503: DESCRIBED[503]}, tags=["server"])
    def read_health() -> Health:
        """Whether the database answers. It needs no token."""
        pending.workers_alive()
        return Health()

    app.include_router(guarded)
    app.include_router(docs_page.router)
    app.router.routes += [Route(MCP_PATH, mcp, name="mcp"), *a2a.routes]
    # The last one added is the first to see a request.
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=team.settings.team.request_bytes)
    app.add_middleware(Access, team=team)
    app.add_middleware(timed, metrics=metrics)
    return app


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
