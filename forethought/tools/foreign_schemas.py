"""Other people's JSON schemas, in the small and plain form that the planner and the plan check can rely on."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.validators import extend, validator_for
from referencing import Registry

from forethought.state.shapes import Schema, fields_of, items_of, target_of, types_of
from forethought.text.display import short_text

MOST_LEVELS = 5
# A schema with more parts than this is shown to fewer levels.
MOST_PARTS = 150
MOST_HOPS = 20
NOTE_CHARACTERS = 200
_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")


def follow(node: Any, root: Any) -> dict[str, Any]:
    """What a `$ref` within the document points to, under the keys that stand beside it. {} if it leads nowhere."""
    for _ in range(MOST_HOPS):
        if not isinstance(node, dict):
            return {}
        if not isinstance(node.get("$ref"), str):
            return node
        node = target_of(node["$ref"], root) | {key: value for key, value in node.items() if key != "$ref"}
    return {}


def simplified(schema: Any, root: Any = None, without: str = "") -> Schema:
    """What cannot be kept is left open, so no value is refused that the original allows.

    Fields that have the flag `without`, such as readOnly, are dropped.
    """
    document = schema if root is None else root
    for levels in range(MOST_LEVELS, 1, -1):
        with suppress(_TooLarge):
            return _Walk(document, without, count(), MOST_PARTS).plain(schema, levels, ())
    with suppress(_TooLarge):
        return _Walk(document, without, count(), MOST_PARTS * 20).plain(schema, 1, ())
    return {}


def result_schema(schema: Schema) -> Schema | None:
    return schema if fields_of(schema) or items_of(schema) or types_of(schema) - {"object"} else None


def as_declared(arguments: dict[str, Any], schema: Schema) -> dict[str, Any]:
    """A plan's parameters are text, so text is read as JSON where another type is wanted. A null leaves a value out."""
    fields, values = fields_of(schema), {}
    for name, value in arguments.items():
        wanted = types_of(fields.get(name))
        if isinstance(value, str) and wanted and "string" not in wanted:
            with suppress(ValueError, RecursionError):
                value = json.loads(value)
        if value is not None or Draft202012Validator(fields.get(name, {})).is_valid(None):
            values[name] = value
    return values


def fault_in(value: Any, schema: Schema) -> str | None:
    """By the schema as it came. Its patterns are JavaScript's, and are not checked. Nor is an unreadable part."""
    with suppress(Exception):
        checker = extend(validator_for(schema, Draft202012Validator), {"pattern": lambda *given: ()})  # type: ignore[no-untyped-call]
        for error in checker(schema, registry=Registry()).iter_errors(value):
            return f"{error.json_path}: {error.message[:200]}"
    return None


class _TooLarge(Exception):
    pass


@dataclass(frozen=True)
class _Walk:
    root: Any
    without: str
    parts: Iterator[int]
    most_parts: int

    def plain(self, given: Any, levels: int, inside: tuple[Any, ...]) -> Schema:
        schema = self._merged(given, levels, inside)
        if "required" in schema:
            schema["required"] = [name for name in schema["required"] if name in schema.get("properties", {})]
        is_nullable = any(follow(given, self.root).get(flag) is True for flag in ("nullable", "x-nullable"))
        return _or_null(schema) if is_nullable else schema

    def _merged(self, given: Any, levels: int, inside: tuple[Any, ...]) -> Schema:
        if next(self.parts) > self.most_parts or len(inside) > MOST_HOPS * 2:
            raise _TooLarge
        node = follow(given, self.root)
        reference = given.get("$ref") if isinstance(given, dict) else None
        schema = _own_keywords(node)
        if reference and reference in inside:
            return schema
        inside = (*inside, reference)
        if levels:
            schema |= self._contents(node, levels - 1, inside)
        for part in listed(node.get("allOf")):
            schema = _joined(schema, self._merged(part, levels, inside))
        if options := [self.plain(one, levels, inside) for one in listed(node.get("anyOf") or node.get("oneOf"))]:
            schema = _with_options(schema, options)
        return schema

    def _contents(self, node: dict[str, Any], levels: int, inside: tuple[Any, ...]) -> Schema:
        contents: Schema = {}
        if isinstance(fields := node.get("properties"), dict):
            kept = {name: one for name, one in fields.items() if follow(one, self.root).get(self.without) is not True}
            contents["properties"] = {str(name): self.plain(one, levels, inside) for name, one in kept.items()}
        if node.get("additionalProperties") not in (None, False):
            contents["additionalProperties"] = True
        if required := [name for name in listed(node.get("required")) if isinstance(name, str)]:
            contents["required"] = required
        if isinstance(node.get("items"), dict) and "prefixItems" not in node:
            contents["items"] = self.plain(node["items"], levels, inside)
        return contents


def _own_keywords(node: dict[str, Any]) -> Schema:
    implied = "object" if "properties" in node else "array" if "items" in node else None
    declared = node.get("type", implied)
    kinds = declared if isinstance(declared, list) else [declared]
    schema: Schema = {}
    if kinds and all(kind in _TYPES for kind in kinds):
        schema["type"] = kinds[0] if len(kinds) == 1 else kinds
    if choices := [node["const"]] if "const" in node else listed(node.get("enum")):
        schema["enum"] = choices
    schema |= {key: node[key] for key in ("minimum", "maximum") if type(node.get(key)) in (int, float)}
    if "default" in node:
        schema["default"] = node["default"]
    if note := short_text(node.get("description"), NOTE_CHARACTERS):
        schema["description"] = note
    return schema


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _joined(first: Schema, second: Schema) -> Schema:
    joined = second | first
    if "properties" in joined:
        joined["properties"] = first.get("properties", {}) | second.get("properties", {})
    if "required" in joined:
        joined["required"] = list(dict.fromkeys([*first.get("required", []), *second.get("required", [])]))
    return joined


def _with_options(schema: Schema, options: list[Schema]) -> Schema:
    if len(options) == 1:
        return _joined(schema, options[0])
    if "properties" in schema:
        # Fields in common, and some that only one option has: all are offered, and those of the options are optional.
        more: Schema = {name: {} for option in options for name in fields_of(option)}
        return schema | {"properties": more | schema["properties"]}
    if not all("type" in option or "anyOf" in option for option in options):
        return schema
    return {key: value for key, value in schema.items() if key != "type"} | {"anyOf": options}


def _or_null(schema: Schema) -> Schema:
    notes: Schema = {key: schema[key] for key in ("description", "default") if key in schema}
    rest = {key: value for key, value in schema.items() if key not in notes}
    return {"anyOf": [*rest.get("anyOf", [rest]), {"type": "null"}], **notes} if types_of(schema) else schema
