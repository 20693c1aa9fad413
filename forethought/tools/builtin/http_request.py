"""`http_request`: any request to a web API, with a secret that only its own host is sent."""

from collections.abc import Mapping
from typing import Any

from forethought.config.services import Secret
from forethought.config.settings import Settings
from forethought.config.sources import credential
from forethought.errors import ToolError, ToolRefused
from forethought.state.references import as_text
from forethought.state.shapes import TEXT, Schema, object_of
from forethought.system.addresses import origin_of
from forethought.tools.base import StepContext, Tool
from forethought.tools.foreign_schemas import as_declared
from forethought.tools.http import Request, readable_text

METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"]
_MAPPING: Schema = {"type": "object"}


def http_request(settings: Settings) -> Tool:
    async def run(arguments: dict[str, Any], context: StepContext) -> Any:
        url, method, body = as_text(arguments["url"]), arguments.get("method") or "GET", arguments.get("body")
        given = as_declared(arguments, parameters).get("headers") or {}
        if method not in METHODS or not isinstance(given, Mapping):
            raise ToolError(f"The method is one of {', '.join(METHODS)}, and the headers map names to values.")
        headers = {} if body is None else {"Content-Type": _content_type(body)}
        headers |= {name: as_text(value) for name, value in given.items()}
        secrets: tuple[str, ...] = ()
        if name := arguments.get("secret"):
            secret = _secret_for(url, name, for_hosts)
            secrets = (await credential(settings, secret.variable),)
            usual = "Bearer " if secret.header.lower() == "authorization" else ""
            # Last, so that it replaces a header of that name in any letter case.
            headers.pop(secret.header, None)
            headers[secret.header] = f"{usual if secret.prefix is None else secret.prefix}{secrets[0]}"
        request = Request(method, url, headers, b"" if body is None else as_text(body).encode(), secrets)
        answer = await request.send(context, context.approved)
        shown = {name: value for name, value in answer.response.headers.items() if name != "set-cookie"}
        reply = {"status": answer.response.status_code, "headers": shown, "text": readable_text(answer)}
        if answer.flaw:
            context.cut["text"] = answer.flaw
        return request.masked(reply | {"json": answer.json()})

    methods = {"type": "string", "enum": METHODS, "default": "GET"}
    fields = {"url": TEXT, "method": methods, "headers": _MAPPING, "body": {}}
    if for_hosts := {name: secret for name, secret in settings.secrets.items() if secret.host}:
        hosts = ", ".join(f"{name} for {secret.host}" for name, secret in for_hosts.items())
        fields["secret"] = {"type": "string", "enum": list(for_hosts), "description": hosts}
    parameters = object_of(fields, ["url"])
    gives = object_of({"status": {"type": "integer"}, "headers": _MAPPING, "text": TEXT, "json": {}})
    description = "Send a request to a web API. For a plain GET, use fetch_url."
    return Tool("http_request", description, parameters, run, "external", gives, source="outside", builtin=True)


def _content_type(body: Any) -> str:
    is_json = not isinstance(body, str) or body.lstrip().startswith(("{", "["))
    return "application/json" if is_json else "text/plain; charset=utf-8"


def _secret_for(url: str, name: str, secrets: Mapping[str, Secret]) -> Secret:
    if name not in secrets:
        raise ToolError(f'There is no secret "{name}". Name it under `secrets` in config.yaml.')
    host = secrets[name].host
    bound = origin_of(host if "://" in host else f"https://{host}")
    if bound is None or origin_of(url) != bound:
        raise ToolRefused(f'The secret "{name}" is sent only to {bound or host}.')
    return secrets[name]
