"""Reads the operations of an OpenAPI 3 or Swagger 2 document, and the credentials that each takes."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urljoin, urlsplit

from forethought.config.services import Registry
from forethought.connections.openapi.arguments import Arguments, preferred_media_type
from forethought.connections.openapi.documents import is_url
from forethought.errors import InputError
from forethought.state.operations import Credential, Operation
from forethought.state.shapes import Schema, object_of
from forethought.text.display import did_you_mean, short_text
from forethought.tools.foreign_schemas import follow, listed, result_schema, simplified

METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")
DESCRIPTION_CHARACTERS = 300

Node = dict[str, Any]

# The user may name these for a document that leaves its security out.
_UNDECLARED = {"bearer": {"type": "http", "scheme": "bearer"}, "basic": {"type": "basic"}}


def read_operations(document: Node, api: str, registry: Registry) -> list[Operation]:
    reader = _Reader(document, registry, Security(document, api, registry.credentials))
    return list(reader.operations())


class Security:
    def __init__(self, document: dict[str, Any], api: str, variables: Mapping[str, str]) -> None:
        components = follow(document.get("components"), document)
        declared = follow(components.get("securitySchemes") or document.get("securityDefinitions"), document)
        self._schemes = _UNDECLARED | {str(name): follow(scheme, document) for name, scheme in declared.items()}
        self._always = [name for name in variables if name not in declared]
        self._usual = document.get("security")
        self._api = api
        self._variables = variables
        for name in variables.keys() - self._schemes.keys():
            hint = did_you_mean(name, self._schemes) or f" Name one of: {', '.join(self._schemes)}."
            raise InputError(f'The API has no security scheme "{name}".{hint}')

    def of(self, operation: dict[str, Any]) -> list[list[Credential]]:
        options = [list(one) for one in listed(operation.get("security", self._usual)) if isinstance(one, dict)]
        known = [[name for name in [*option, *self._always] if name in self._schemes] for option in options or [[]]]
        return [list(map(self._credential, names)) for names in known if names]

    def _credential(self, name: str) -> Credential:
        # With the prefix, a document cannot choose its title so as to be sent one of the user's other keys.
        usual = re.sub(r"\W+", "_", f"OPENAPI_{self._api}_{name}", flags=re.ASCII).upper()
        scheme = self._schemes[name]
        found = {"variable": self._variables.get(name, usual), "is_named": name in self._variables, "place": "bearer"}
        if scheme.get("type") == "apiKey" and scheme.get("in") in ("header", "query", "cookie"):
            found |= {"place": scheme["in"], "name": str(scheme.get("name"))}
        elif "basic" in (scheme.get("type"), str(scheme.get("scheme")).lower()):
            found["place"] = "basic"
        return Credential.model_validate(found)


@dataclass(frozen=True)
class _Reader:
    document: Node
    registry: Registry
    security: Security

    def operations(self) -> Iterator[Operation]:
        for path, given in self._part(self.document.get("paths")).items():
            item = self._part(given) if str(path).startswith("/") else {}
            for method, operation in item.items():
                if str(method).lower() in METHODS and isinstance(operation, dict):
                    yield self._operation(method.upper(), path, item, operation)

    def _operation(self, method: str, path: str, item: Node, operation: Node) -> Operation:
        security = self.security.of(operation)
        taken_care_of = {(one.place, one.name.lower()) for option in security for one in option if one.is_named}
        arguments = Arguments(self.document, path, item, operation, taken_care_of)
        texts = [short_text(operation.get(key), DESCRIPTION_CHARACTERS) for key in ("summary", "description")]
        description = texts[1] if texts[1].startswith(texts[0]) else f"{texts[0].rstrip('.')}. {texts[1]}"
        return Operation(
            id=str(operation.get("operationId") or ""),
            method=method,
            path=path,
            base_url=(self.registry.base_url or self._server(item, operation)).rstrip("/"),
            description=short_text(description, DESCRIPTION_CHARACTERS) or f"{method} {path}",
            deprecated=operation.get("deprecated") is True,
            arguments=object_of(arguments.fields, arguments.required),
            result=self._result(operation),
            parameters=arguments.parameters,
            media_type=arguments.media_type,
            needs_body=arguments.needs_body,
            security=security,
        )

    def _server(self, item: Node, operation: Node) -> str:
        """Empty if the document is a file that names no host."""
        document, home = self.document, self.registry.spec if is_url(self.registry.spec) else ""
        if "swagger" in document:
            schemes = listed(operation.get("schemes") or document.get("schemes")) or [urlsplit(home).scheme or "https"]
            host = (
                f"{'https' if 'https' in schemes else schemes[0]}://{document['host']}" if document.get("host") else ""
            )
            url = f"{host}{document.get('basePath') or '/'}"
        else:
            servers = listed(operation.get("servers") or item.get("servers") or document.get("servers"))
            server = self._part(servers[0] if servers else {})
            variables = self._part(server.get("variables"))
            defaults = {name: str(self._part(one).get("default", "")) for name, one in variables.items()}
            url = re.sub(r"\{(.*?)\}", lambda found: defaults.get(found[1], found[0]), str(server.get("url") or "/"))
        return whole if is_url(whole := urljoin(home, url)) and "{" not in whole else ""

    def _result(self, operation: Node) -> Schema | None:
        """Known only if every success that has a body has the same one."""
        schemas = []
        for status, given in self._part(operation.get("responses")).items():
            response = self._part(given)
            content = self._part(response.get("content"))
            if "json" in (media_type := preferred_media_type(content)):
                response = self._part(content[media_type])
            if str(status).startswith("2") and "schema" in response:
                schemas.append(simplified(response["schema"], self.document, without="writeOnly"))
        return result_schema(schemas[0]) if schemas and all(one == schemas[0] for one in schemas) else None

    def _part(self, node: Any) -> Node:
        return follow(node, self.document)
