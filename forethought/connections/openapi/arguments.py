"""Turns an operation's parameters and body into the flat arguments of a tool."""

import re
from collections.abc import Collection, Iterable
from typing import Any

from forethought.state.operations import Parameter, Place
from forethought.state.shapes import Schema, fields_of, types_of, without_null
from forethought.text.display import short_text
from forethought.tools.foreign_schemas import NOTE_CHARACTERS, follow, listed, simplified

FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
_PLACES: tuple[Place, ...] = ("path", "query", "header", "cookie")
# OpenAPI says that parameters with these names are ignored.
_OWN_HEADERS = {("header", "accept"), ("header", "content-type"), ("header", "authorization")}
_SWAGGER_STYLES = {"ssv": "spaceDelimited", "tsv": "tabDelimited", "pipes": "pipeDelimited"}

Node = dict[str, Any]


def preferred_media_type(offered: Iterable[Any]) -> str:
    def rank(name: str) -> list[bool]:
        return [name.startswith("application/json"), "json" in name, name.startswith(FORM), name.startswith(MULTIPART)]

    return max(map(str, offered), key=rank, default="")


def form_field(name: str, is_object: bool, encoding: Node) -> Parameter:
    """An object in a form is JSON text, unless the document gives it a style."""
    style = str(encoding.get("style") or ("json" if is_object and "explode" not in encoding else "form"))
    return Parameter(name=name, place="field", style=style, explode=bool(encoding.get("explode", style == "form")))


class Arguments:
    def __init__(self, document: Node, path: str, item: Node, operation: Node, left_out: Collection[Any]) -> None:
        self.fields: dict[str, Schema] = {}
        self.required: list[str] = []
        self.parameters: dict[str, Parameter] = {}
        self.media_type = ""
        self.needs_body = False
        self._document = document
        given = [follow(one, document) for one in listed(item.get("parameters")) + listed(operation.get("parameters"))]
        # The operation's own replace the path's, and those replace what the path's braces imply.
        implied = [{"in": "path", "name": name, "type": "string"} for name in re.findall(r"\{(.+?)\}", path)]
        declared = {(str(one.get("in")), str(one.get("name"))): one for one in implied + given}
        for place in _PLACES:
            for (where, name), one in declared.items():
                if where == place and (place, name.lower()) not in {*_OWN_HEADERS, *left_out}:
                    self._add_parameter(one, place)
        consumes = listed(operation.get("consumes", document.get("consumes")))
        self._add_swagger_body(list(declared.values()), consumes)
        body = follow(operation.get("requestBody"), document)
        if content := follow(body.get("content"), document):
            media_type = preferred_media_type(content)
            self._add_body(follow(content[media_type], document), media_type, body.get("required") is True)

    def _add_parameter(self, given: Node, place: Place) -> None:
        if "swagger" in self._document:
            packing = str(given.get("collectionFormat"))
            usual, explode = _SWAGGER_STYLES.get(packing), packing == "multi"
        else:
            usual, explode = (
                None,
                given.get("style", "form") in ("form", "deepObject") and place not in ("path", "header"),
            )
        style = str(given.get("style") or usual or ("simple" if place in ("path", "header") else "form"))
        holder = given
        if content := follow(given.get("content"), self._document):
            holder, style = follow(next(iter(content.values())), self._document), "json"
        # Swagger writes a parameter's type in the parameter itself.
        schema = simplified(holder.get("schema", holder), self._document)
        if note := short_text(given.get("description"), NOTE_CHARACTERS):
            schema["description"] = note
        parameter = Parameter(name=str(given["name"]), place=place, style=style, explode=given.get("explode", explode))
        self._add(parameter, schema, place == "path" or given.get("required") is True)

    def _add_swagger_body(self, parameters: list[Node], consumes: list[Any]) -> None:
        for one in parameters:
            if one.get("in") == "body":
                self._add_body(one, preferred_media_type(consumes) or "application/json", one.get("required") is True)
            elif one.get("in") == "formData" and "name" in one:
                self._add_parameter(one, "file" if one.get("type") == "file" else "field")
                has_file = any(other.place == "file" for other in self.parameters.values())
                self.media_type = MULTIPART if has_file or (MULTIPART in consumes and FORM not in consumes) else FORM

    def _add_body(self, holder: Node, media_type: str, is_required: bool) -> None:
        self.media_type, self.needs_body = "application/json" if media_type == "*/*" else media_type, is_required
        schema = simplified(holder.get("schema"), self._document, without="readOnly")
        whole = without_null(schema)
        has_fields = "json" in self.media_type or self.media_type.startswith((FORM, MULTIPART))
        if not has_fields or not fields_of(whole) or whole.get("additionalProperties"):
            self._add(Parameter(name="body", place="body"), schema if has_fields else {"type": "string"}, is_required)
            return
        originals = follow(follow(holder.get("schema"), self._document).get("properties"), self._document)
        encodings = follow(holder.get("encoding"), self._document)
        for name, field in fields_of(whole).items():
            parameter = Parameter(name=name, place="field")
            if media_type.startswith(MULTIPART) and self._is_file(originals.get(name)):
                parameter = Parameter(name=name, place="file")
            elif media_type.startswith(FORM):
                parameter = form_field(name, "object" in types_of(field), follow(encodings.get(name), self._document))
            self._add(parameter, field, is_required and name in whole.get("required", []))

    def _is_file(self, given: Any) -> bool:
        schema = follow(given, self._document)
        # Version 3.1 writes a list of files as a list of anything.
        if schema.get("items") == {}:
            return True
        schema = follow(schema.get("items", schema), self._document)
        return schema.get("format") == "binary" or "contentMediaType" in schema

    def _add(self, parameter: Parameter, schema: Schema, is_required: bool) -> None:
        argument = parameter.name
        while argument in self.fields:
            argument = f"{parameter.place if parameter.place in _PLACES else 'body'}_{argument}"
        self.fields[argument], self.parameters[argument] = schema, parameter
        self.required += [argument] * is_required
