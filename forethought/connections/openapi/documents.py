"""Gets an API's description from a file or a URL, with the files beside it that it refers to."""

import asyncio
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from forethought.config.documents import parse_document, read_text
from forethought.errors import InputError, ToolError
from forethought.system.addresses import origin_of
from forethought.tools.http import send

MOST_BYTES = 30_000_000
MOST_FILES = 5000
MOST_LEVELS = 100
# Where the other files are put, so that every reference is one within the document.
_FILES = "x-forethought-files"


def is_url(spec: str) -> bool:
    return spec.lower().startswith(("http://", "https://"))


async def load_document(spec: str) -> dict[str, Any]:
    text, place = await _text_of(spec)
    document = await asyncio.to_thread(_parse, text, spec)
    version = document.get("openapi", document.get("swagger")) if isinstance(document, dict) else None
    if version is None:
        raise InputError(f"{spec} is not an OpenAPI document: it has no `openapi` or `swagger` field.")
    if not re.match(r"[23]\b", str(version)):
        raise InputError(f"{spec} has the version {version}. OpenAPI 3.0, 3.1 and Swagger 2 can be imported.")
    return await _bundled(place, document, len(text))


def other_files(node: Any) -> set[str]:
    """The files that its references lead to. After loading, those are the ones that were not read."""
    if isinstance(node, list):
        return set().union(*map(other_files, node))
    if not isinstance(node, dict):
        return set()
    file = node["$ref"].partition("#")[0] if isinstance(node.get("$ref"), str) else ""
    return other_files(list(node.values())) | ({file} if file else set())


async def _bundled(spec: str, document: dict[str, Any], size: int) -> dict[str, Any]:
    files, unread, missing = {spec: document}, [spec], set[str]()
    while unread:
        for place in await asyncio.to_thread(_places_in, files[source := unread.pop()], source, spec):
            if place in files or place in missing:
                continue
            try:
                text, _ = await _text_of(place)
            except InputError:
                missing.add(place)
                continue
            if (size := size + len(text)) > MOST_BYTES or len(files) > MOST_FILES:
                raise InputError(f"With its other files, {spec} is past {MOST_BYTES:,} bytes or {MOST_FILES} files.")
            files[place] = await asyncio.to_thread(_parse, text, place)
            unread.append(place)
    roots = {place: f"#/{_FILES}/{number}" for number, place in enumerate(list(files)[1:])} | {spec: "#"}

    def within(source: str, reference: str) -> str:
        file, _, pointer = reference.partition("#")
        root = roots.get(_place_of(file, source, spec) or "")
        return reference if root is None else root + pointer

    def joined() -> dict[str, Any]:
        first, *others = (_relinked(one, partial(within, place)) for place, one in files.items())
        return dict(first) | {_FILES: others}

    return await asyncio.to_thread(joined) if len(files) > 1 else document


def _places_in(node: Any, source: str, spec: str) -> list[str]:
    return sorted(filter(None, (_place_of(file, source, spec) for file in other_files(node))))


def _place_of(file: str, source: str, spec: str) -> str | None:
    """None if it is not on the document's server, or in its folder or below: a document may be a stranger's."""
    if not file:
        return source
    try:
        if is_url(spec):
            place, name = urljoin(source, file), urlsplit(file).path
            is_beside = origin_of(place) == origin_of(spec)
        else:
            place = name = str((Path(source).parent / unquote(file)).resolve())
            is_beside = not urlsplit(file).scheme and Path(place).is_relative_to(Path(spec).parent)
    except (ValueError, RuntimeError):
        return None
    return place if is_beside and name.lower().endswith((".json", ".yaml", ".yml")) else None


def _relinked(node: Any, change: Callable[[str], str]) -> Any:
    if isinstance(node, list):
        return [_relinked(item, change) for item in node]
    if not isinstance(node, dict):
        return node
    link = {"$ref": change(node["$ref"])} if isinstance(node.get("$ref"), str) else {}
    return {key: _relinked(inner, change) for key, inner in node.items()} | link


async def _text_of(place: str) -> tuple[str, str]:
    """With the place that it was found at, after any redirect."""
    if is_url(place):
        try:
            answer = await send("GET", place, approved=True, limit=MOST_BYTES)
        except ToolError as error:
            raise InputError(str(error)) from None
        if answer.response.is_error:
            raise InputError(f"{place} answered {answer.status}.")
        text, found = answer.text, str(answer.url)
    else:
        text, found = await asyncio.to_thread(read_text, Path(place), MOST_BYTES), place
    if text.lstrip().startswith("<"):
        raise InputError(f"{place} is a web page. Give the JSON or YAML document that it shows.")
    return text, found


def _parse(text: str, place: str) -> Any:
    is_json = text.lstrip().startswith("{") and not place.lower().endswith((".yaml", ".yml"))
    return parse_document(text, place, is_json, MOST_LEVELS, MOST_BYTES)
