"""The OpenAPI page: Swagger UI, from this server alone, once a token has been given."""

from collections.abc import Mapping
from importlib.resources import files
from typing import Literal

from fastapi import APIRouter
from starlette.responses import FileResponse, HTMLResponse

DOCS_PATH = "/docs"

router = APIRouter(include_in_schema=False)


def docs_page(status: int = 200, headers: Mapping[str, str] | None = None) -> HTMLResponse:
    page = (files(__package__) / "docs_page.html").read_text(encoding="utf-8")
    return HTMLResponse(page, status, {"X-Frame-Options": "DENY", **(headers or {})})


@router.get(DOCS_PATH)
def page() -> HTMLResponse:
    return docs_page()


@router.get(DOCS_PATH + "/{name}")
def asset(name: Literal["swagger-ui-bundle.js", "swagger-ui.css"]) -> FileResponse:
    return FileResponse(str(files("fastapi_offline") / "static" / name))
