"""Reduces a JSON schema to the few shapes that the reply formats deal in."""

from typing import Any

from forethought.state.shapes import Schema, target_of

_JSON_TYPES = {
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
    type(None): "null",
}


def simplify(schema: Schema) -> Schema:
    """Each node becomes a flat `anyOf`, or has one `type`, or has neither and takes any value.

    References are written out, up to where they recur. Bounds are dropped: the caller checks the reply anyway.
    """
    return _simplify(schema, schema, ())


def branches(schema: Schema) -> list[Schema]:
    found: list[Schema] = schema.get("anyOf", [schema])
    return found


def is_free(schema: Schema) -> bool:
    """Whether this branch takes any value, or an object with keys of the writer's choice."""
    return "type" not in schema or (schema["type"] == "object" and "properties" not in schema)


def has_type(value: Any, schema: Schema) -> bool:
    found = _JSON_TYPES[type(value)]
    return schema.get("type", found) == found or (found, schema["type"]) == ("integer", "number")


def _simplify(node: Any, root: Schema, seen: tuple[str, ...]) -> Schema:
    if not isinstance(node, dict):
        return {}
    note = {"description": node["description"]} if node.get("description") else {}
    if "$ref" in node:
        reference = node["$ref"]
        return note if reference in seen else _simplify(target_of(reference, root), root, (*seen, reference)) | note
    if len(node.get("allOf", ())) == 1 and "properties" not in node:
        return _simplify(node["allOf"][0], root, seen) | note
    if choices := _choices(node):
        flat = [branch for choice in choices for branch in branches(_simplify(choice, root, seen))]
        return (flat[0] if len(flat) == 1 else {"anyOf": flat}) | note
    if values := _values(node):
        return {"type": _JSON_TYPES[type(values[0])], "enum": values} | note
    kind = node.get("type", "object" if "properties" in node else None)
    simple: Schema = {"type": kind} if kind else {}
    if kind == "object" and _has_fixed_keys(node):
        simple["properties"] = {name: _simplify(part, root, seen) for name, part in node.get("properties", {}).items()}
        simple["required"] = [name for name in node.get("required", ()) if name in simple["properties"]]
    elif kind == "array":
        simple["items"] = _simplify(node.get("items"), root, seen)
        if node.get("minItems"):
            simple["minItems"] = 1
    elif kind == "string" and "pattern" in node:
        simple["pattern"] = node["pattern"]
    return simple | note


def _choices(node: Schema) -> list[Any]:
    kinds = list(dict.fromkeys(type(value) for value in _values(node)))
    if len(kinds) > 1:
        return [{"enum": [value for value in _values(node) if type(value) is kind]} for kind in kinds]
    if isinstance(node.get("type"), list) and not kinds:
        return [node | {"type": kind, "description": None} for kind in node["type"]]
    return [] if "properties" in node else node.get("anyOf") or node.get("oneOf") or []


def _values(node: Schema) -> list[Any]:
    values = [node["const"]] if "const" in node else node.get("enum", [])
    return [value for value in values if isinstance(value, str | int | float | None)]


def _has_fixed_keys(node: Schema) -> bool:
    others = node.get("additionalProperties")
    return bool(node.get("properties")) or others is False or ("properties" in node and others is None)
