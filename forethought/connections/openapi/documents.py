"""Gets an API's description from a file or a URL."""

import asyncio
import re
from pathlib import Path
from typing import Any

from forethought.config.documents import parse_document, read_text
from forethought.errors import InputError, ToolError
from forethought.tools.http import send

MOST_BYTES = 30_000_000
MOST_LEVELS = 100


def is_url(spec: str) -> bool:
    return spec.lower().startswith(("http://", "https://"))


async def load_document(spec: str) -> dict[str, Any]:
    try:
        text = await _download(spec) if is_url(spec) else await asyncio.to_thread(read_text, Path(spec), MOST_BYTES)
    except ToolError as error:
        raise InputError(str(error)) from None
    if text.lstrip().startswith("<"):
        raise InputError(f"{spec} is a web page. Give the JSON or YAML document that it shows.")
    is_json = text.lstrip().startswith("{") and not spec.lower().endswith((".yaml", ".yml"))
    document = await asyncio.to_thread(parse_document, text, spec, is_json, MOST_LEVELS, MOST_BYTES)
    version = document.get("openapi", document.get("swagger")) if isinstance(document, dict) else None
    if version is None:
        raise InputError(f"{spec} is not an OpenAPI document: it has no `openapi` or `swagger` field.")
    if not re.match(r"[23]\b", str(version)):
        raise InputError(f"{spec} has the version {version}. OpenAPI 3.0, 3.1 and Swagger 2 can be imported.")
    return dict(document)


async def _download(url: str) -> str:
    answer = await send("GET", url, approved=True, limit=MOST_BYTES)
    if answer.response.is_error:
        raise InputError(f"{url} answered {answer.status}.")
    return answer.text


def other_files(node: Any) -> set[str]:
    """The files that references lead to, which are not read."""
    if isinstance(node, list):
        return set().union(*map(other_files, node))
    if not isinstance(node, dict):
        return set()
    file = node["$ref"].partition("#")[0] if isinstance(node.get("$ref"), str) else ""
    return other_files(list(node.values())) | ({file} if file else set())
