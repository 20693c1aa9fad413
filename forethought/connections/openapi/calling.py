"""An approved operation as a tool: writes its request as the document says, and reads the reply."""

import asyncio
import json
import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote

from forethought.config.settings import Settings
from forethought.config.sources import read_variables
from forethought.connections.openapi.arguments import FORM, MULTIPART, form_field
from forethought.errors import ToolError
from forethought.state.operations import Credential, Operation, Parameter
from forethought.state.references import as_text
from forethought.tools.base import StepContext, Tool
from forethought.tools.foreign_schemas import as_declared
from forethought.tools.http import Request, basic_authorization, readable_text

# Unlike a 302 or a 303, which often follow a success, these say that the request belongs elsewhere.
MOVED = (301, 307, 308)

Given = list[tuple[Parameter, Any]]

Escape = Callable[[str], str]
_SEPARATORS = {"spaceDelimited": "%20", "tabDelimited": "%09", "pipeDelimited": "%7C"}


def tool_of(name: str, api: str, operation: Operation, settings: Settings) -> Tool:
    async def run(arguments: dict[str, Any], context: StepContext) -> Any:
        request = build_request(operation, arguments, await asyncio.to_thread(read_variables, settings))
        answer = await request.send(context)
        if answer.response.status_code in MOVED:
            to = answer.response.headers.get("location", "no address")
            moved = f"{request.method} {request.url} answered {answer.status}, which leads to {to}"
            raise ToolError(request.masked(f"{moved}. If the API has moved, import it again with --base-url."))
        context.remarks.extend(request.masked(answer.paging))
        if (data := answer.json()) is not None:
            return request.masked(data)
        if answer.flaw:
            context.cut[""] = answer.flaw
        place = {"location": answer.response.headers["location"]} if "location" in answer.response.headers else {}
        return request.masked(readable_text(answer) or {"status": answer.response.status_code, **place})

    described = (name, operation.description, operation.arguments)
    return Tool(*described, run, operation.effect, operation.result, source="outside", origin=api, is_remote=True)


def build_request(operation: Operation, arguments: dict[str, Any], variables: Mapping[str, str]) -> Request:
    if not operation.base_url:
        raise ToolError("The API's document names no server. Import it again, and give its server.")
    values = as_declared(arguments, operation.arguments)
    given = [(parameter, values[name]) for name, parameter in operation.parameters.items() if name in values]
    credentials = _chosen(operation.security, variables)
    secrets = [variables[one.variable] for one in credentials]
    given += [_carrier(one, secret) for one, secret in zip(credentials, secrets, strict=True)]

    def within(*places: str) -> Given:
        return [(parameter, value) for parameter, value in given if parameter.place in places and value is not None]

    headers = {"Accept": "application/json, */*;q=0.8"}
    headers |= {one.name: as_segment(one, value, str) for one, value in within("header")}
    if cookies := [pair for one, value in within("cookie") for pair in as_pairs(one, value, _cookie_text)]:
        headers["Cookie"] = "; ".join(cookies)
    content_type, body = _body(operation, [pair for pair in given if pair[0].place in ("field", "file", "body")])
    url = operation.base_url + _path(operation.path, within("path"))
    if query := _form(within("query")):
        url += f"{'&' if '?' in url else '?'}{query}"
    names = " or ".join(" and ".join(one.variable for one in option) for option in operation.security)
    advice = f"Its credentials are read from {names}." if names else ""
    hidden = (*secrets, *(basic_authorization(secret).split()[1] for secret in secrets))
    return Request(operation.method, url, headers | content_type, body, hidden, advice)


def _chosen(options: list[list[Credential]], variables: Mapping[str, str]) -> list[Credential]:
    """With none set, the call goes without: a server on a desk often asks for less than its document."""
    for option in options:
        if all(one.variable in variables for one in option):
            return option
    if unset := [
        one.variable for option in options for one in option if one.is_named and one.variable not in variables
    ]:
        raise ToolError(f"The variable {unset[0]} is not set. Put it in the environment or in the home's .env.")
    return max(([one for one in option if one.variable in variables] for option in options), key=len, default=[])


def _carrier(credential: Credential, secret: str) -> tuple[Parameter, str]:
    if credential.place == "bearer" or credential.place == "basic":
        value = f"Bearer {secret}" if credential.place == "bearer" else basic_authorization(secret)
        return Parameter(name="Authorization", place="header"), value
    return Parameter(name=credential.name, place=credential.place), secret


def _cookie_text(text: str) -> str:
    return quote(text, safe="=+/:")


def _path(template: str, given: Given) -> str:
    segments = {one.name: as_segment(one, value, escaped) for one, value in given}

    def filled(found: re.Match[str]) -> str:
        # Such a value would send the request to another operation than the one that was approved.
        if segments.get(found[1], "") in ("", ".", ".."):
            raise ToolError(f'"{found[1]}" is a part of the address, and cannot be empty, "." or "..".')
        return segments[found[1]]

    return re.sub(r"\{(.+?)\}", filled, template.partition("#")[0])


def _form(given: Given) -> str:
    return "&".join(pair for one, value in given if value is not None for pair in as_pairs(one, value, escaped))


def _body(operation: Operation, given: Given) -> tuple[dict[str, str], bytes]:
    if not given and not operation.needs_body:
        return {}, b""
    media_type = "application/octet-stream" if "*" in operation.media_type else operation.media_type
    is_whole = bool(given) and given[0][0].place == "body"
    content = given[0][1] if is_whole else {one.name: value for one, value in given}
    if "json" in media_type:
        return {"Content-Type": media_type}, json.dumps(content, ensure_ascii=False).encode()
    if not isinstance(content, dict) or not media_type.startswith((FORM, MULTIPART)):
        return {"Content-Type": media_type}, as_text(content).encode()
    if is_whole:
        given = [(form_field(name, isinstance(value, dict), {}), value) for name, value in content.items()]
    if media_type.startswith(FORM):
        return {"Content-Type": media_type}, _form(given).encode()
    return _multipart(given)


def _multipart(given: Given) -> tuple[dict[str, str], bytes]:
    import httpx

    def part(parameter: Parameter, item: Any) -> tuple[str | None, bytes, str | None]:
        file_name = parameter.name if parameter.place == "file" else None
        return file_name, scalar(item).encode(), "application/json" if isinstance(item, dict | list) else None

    parts = [
        (one.name, part(one, item))
        for one, value in given
        for item in (value if isinstance(value, list) else [value])
        if item is not None
    ]
    written = httpx.Request("POST", "/", files=parts)
    return {"Content-Type": written.headers.get("Content-Type", MULTIPART)}, written.read()


def escaped(text: str) -> str:
    return quote(text, safe="", errors="replace")


def scalar(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def as_pairs(parameter: Parameter, value: Any, escape: Escape) -> list[str]:
    """Each is `name=value`."""
    name = escape(parameter.name)
    if parameter.style == "deepObject":
        return _in_brackets(name, value, escape)
    parts = _parts(parameter, value, escape)
    if not parameter.explode:
        return [f"{name}={_SEPARATORS.get(parameter.style, ',').join(parts)}"]
    return parts if isinstance(value, dict) and parameter.style != "json" else [f"{name}={part}" for part in parts]


def as_segment(parameter: Parameter, value: Any, escape: Escape) -> str:
    if parameter.style == "matrix":
        return "".join(f";{pair}" for pair in as_pairs(parameter, value, escape))
    parts = _parts(parameter, value, escape)
    if parameter.style == "label":
        return "." + ("." if parameter.explode else ",").join(parts)
    return _SEPARATORS.get(parameter.style, ",").join(parts)


def _in_brackets(name: str, value: Any, escape: Escape) -> list[str]:
    """OpenAPI defines one level of an object. Servers that use this style read deeper ones, and lists, alike."""
    if not isinstance(value, dict | list):
        return [f"{name}={escape(scalar(value))}"]
    entries = value.items() if isinstance(value, dict) else enumerate(value)
    return [pair for key, inner in entries for pair in _in_brackets(f"{name}%5B{escape(str(key))}%5D", inner, escape)]


def _parts(parameter: Parameter, value: Any, escape: Escape) -> list[str]:
    if parameter.style == "json":
        return [escape(json.dumps(value, separators=(",", ":")))]
    if isinstance(value, dict):
        return [f"{escape(key)}{'=' if parameter.explode else ','}{escape(scalar(one))}" for key, one in value.items()]
    return [escape(scalar(item)) for item in (value if isinstance(value, list) else [value])]
