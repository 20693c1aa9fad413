"""Errors as replies. Each has a `detail` that names the cause."""

from collections.abc import Mapping

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import JSONResponse

from forethought.config.loading import as_told
from forethought.config.settings import Settings
from forethought.errors import ForethoughtError, InputError, NotFound, QuotaExceeded, ThreadBusy
from forethought.system.threads import in_thread

RETRY_SECONDS = 5
_STATUSES: dict[type[Exception], int] = {NotFound: 404, ThreadBusy: 409, InputError: 422, QuotaExceeded: 429}


class Problem(BaseModel):
    detail: str


DESCRIBED: dict[int | str, dict[str, object]] = {
    status: {"model": Problem, "description": meaning}
    for status, meaning in {
        400: "The body cannot be read.",
        401: "The token is missing or not valid.",
        404: "You have no such thing.",
        409: "The thread is busy.",
        413: "The request is too large.",
        422: "Something in the request is wrong.",
        429: "You are past your rate or a quota.",
        503: "The database or another service does not answer, or the server's settings are faulty.",
    }.items()
}


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    later = {"Retry-After": str(RETRY_SECONDS)} if status in (429, 503) else {}
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status, {**later, **(headers or {})})


async def reply_to(settings: Settings, request: Request, error: ForethoughtError) -> JSONResponse:
    told = await in_thread(as_told, error, settings)
    return problem(next((status for kind, status in _STATUSES.items() if isinstance(told, kind)), 503), str(told))


async def reply_to_invalid(request: Request, error: RequestValidationError) -> JSONResponse:
    return problem(422, " ".join(f"{'.'.join(map(str, one['loc']))}: {one['msg']}." for one in error.errors()))
