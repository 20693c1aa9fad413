"""Errors as replies. Each has a `detail` that names the cause."""

import logging
from collections.abc import Mapping

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import JSONResponse

from forethought.errors import InputError, NotFound, QuotaExceeded, ThreadBusy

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
        503: "The database or another service does not answer.",
    }.items()
}


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    later = {"Retry-After": str(RETRY_SECONDS)} if status in (429, 503) else {}
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status, {**later, **(headers or {})})


async def reply_to(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        return problem(422, " ".join(f"{'.'.join(map(str, one['loc']))}: {one['msg']}." for one in error.errors()))
    if status := next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), None):
        return problem(status, str(error))
    # A driver's message names hosts and users.
    logging.getLogger("forethought.server").warning("%s", error)
    return problem(503, "The database or another service does not answer. The server's log has the cause.")
