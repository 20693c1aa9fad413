"""Puts the API together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from typing import Literal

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
from forethought.storage.duties import Duties
from forethought.team.team import Team


class Health(BaseModel):
    status: Literal["ok"] = "ok"


def api_app(team: Team, url: str | None = None) -> FastAPI:
    """`url` is where callers reach it, for the A2A card."""
    mcp, a2a, duties = mcp_endpoint(), A2aEndpoint(url), Duties(team.database)
    metrics = Metrics(duties)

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
        duties.workers_alive()
        return Health()

    app.include_router(guarded)
    app.include_router(docs_page.router)
    app.router.routes += [Route(MCP_PATH, mcp, name="mcp"), *a2a.routes]
    # The last one added is the first to see a request.
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=team.settings.team.request_bytes)
    app.add_middleware(Access, team=team)
    app.add_middleware(timed, metrics=metrics)
    return app
