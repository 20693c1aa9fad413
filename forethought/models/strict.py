"""Rewrites a schema to fit OpenAI's or Anthropic's constrained decoding, and turns the reply back."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from forethought.models.shapes import branches, has_type, is_free, simplify
from forethought.state.shapes import Schema

ANTHROPIC_OPTIONAL = 24
ANTHROPIC_UNIONS = 16
OPENAI_PROPERTIES = 5000
OPENAI_ENUM_VALUES = 1000
OPENAI_DEPTH = 10
OPENAI_CHARACTERS = 120_000
OPENAI_SHORT_ENUM = 250
OPENAI_LONG_ENUM_CHARACTERS = 15_000
# Lookarounds and backreferences, which constrained decoding cannot follow.
_BEYOND_A_GRAMMAR = re.compile(r"\(\?<?[=!]|\\[1-9]")


def for_openai(schema: Schema) -> Schema | None:
    """None if the schema is past OpenAI's limits."""
    strict = _close(simplify(schema), all_required=True)
    nodes = list(_walk(strict))
    names = [name for node, _ in nodes for name in node.get("properties", ())]
    enums = [list(map(str, node["enum"])) for node, _ in nodes if "enum" in node]
    literals = "".join(names) + "".join(map("".join, enums))
    fits = (
        len(names) <= OPENAI_PROPERTIES
        and sum(map(len, enums)) <= OPENAI_ENUM_VALUES
        and max(depth for _, depth in nodes) <= OPENAI_DEPTH
        and len(literals) <= OPENAI_CHARACTERS
        and all(len(enum) <= OPENAI_SHORT_ENUM or len("".join(enum)) <= OPENAI_LONG_ENUM_CHARACTERS for enum in enums)
        and not {'"', "\n"} & set(literals)
    )
    return strict if fits and "properties" in strict else None


def for_anthropic(schema: Schema) -> Schema | None:
    """None if the schema is past Anthropic's limits."""
    strict = _close(simplify(schema), all_required=False)
    nodes = [node for node, _ in _walk(strict)]
    optional = sum(len(node["properties"]) - len(node["required"]) for node in nodes if "properties" in node)
    unions = sum("anyOf" in node for node in nodes)
    return strict if optional <= ANTHROPIC_OPTIONAL and unions <= ANTHROPIC_UNIONS and "properties" in strict else None


def restore(reply: Any, schema: Schema) -> Any:
    """The reply as the original schema would have it: no nulls for what was left out, and JSON text decoded."""
    return _restore(reply, simplify(schema))


def _close(schema: Schema, all_required: bool) -> Schema:
    if "anyOf" in schema:
        return schema | {"anyOf": [_close(branch, all_required) for branch in schema["anyOf"]]}
    if is_free(schema):
        what = "A JSON object" if "type" in schema else "Any JSON value"
        return {"type": "string", "description": f"{schema.get('description', '')} {what}, written as text.".strip()}
    if "items" in schema:
        return schema | {"items": _close(schema["items"], all_required)}
    if "properties" not in schema:
        return {key: part for key, part in schema.items() if key != "pattern" or not _BEYOND_A_GRAMMAR.search(part)}
    properties = {name: _close(part, all_required) for name, part in schema["properties"].items()}
    required = schema["required"]
    if all_required:
        properties = {name: part if name in required else _nullable(part) for name, part in properties.items()}
        required = list(properties)
    return schema | {"properties": properties, "required": required, "additionalProperties": False}


def _nullable(schema: Schema) -> Schema:
    if any(branch["type"] == "null" for branch in branches(schema)):
        return schema
    return (schema if "anyOf" in schema else {}) | {"anyOf": [*branches(schema), {"type": "null"}]}


def _walk(schema: Schema, depth: int = 0) -> Iterator[tuple[Schema, int]]:
    depth += "properties" in schema or "items" in schema
    yield schema, depth
    items = [schema["items"]] if "items" in schema else []
    for part in [*schema.get("anyOf", ()), *schema.get("properties", {}).values(), *items]:
        yield from _walk(part, depth)


def _restore(value: Any, schema: Schema) -> Any:
    for branch in branches(schema):
        if isinstance(value, str) and is_free(branch):
            with suppress(ValueError):
                if has_type(decoded := json.loads(value), branch):
                    return decoded
        elif isinstance(value, list) and "items" in branch:
            return [_restore(item, branch["items"]) for item in value]
        elif isinstance(value, dict) and _is_written_to(value, branch):
            given = {name: part for name, part in value.items() if part is not None or name in branch["required"]}
            return {name: _restore(part, branch["properties"][name]) for name, part in given.items()}
    return value


def _is_written_to(value: dict[str, Any], branch: Schema) -> bool:
    if "properties" not in branch or not set(branch["required"]) <= value.keys() <= branch["properties"].keys():
        return False
    return all(part is None or part in branch["properties"][name].get("enum", [part]) for name, part in value.items())
