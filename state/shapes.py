"""Questions about the JSON schemas of tools' arguments and results."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from forethought.state.references import EVERY, Part, as_text, plain_inside
from forethought.state.scalars import Spelled, boolean_in, number_in

Schema = dict[str, Any]

TEXT: Schema = {"type": "string"}
# The key that marks a text into which a reference may go.
MAY_BE_JSON = "x-may-be-json"


def _options(schema: Schema) -> list[Schema]:
    options = schema.get("anyOf") or schema.get("oneOf")
    return [inner for option in options for inner in _options(option)] if options else [schema]


def types_of(schema: Schema | None) -> set[str]:
    """The JSON types that a schema admits, null aside. Empty when it does not say."""
    declared: list[Any] = [option.get("type") for option in _options(schema or {})]
    if not all(declared):
        return set()
    return {name for kind in declared for name in (kind if isinstance(kind, list) else [kind])} - {"null"}


def without_null(schema: Schema | None) -> Schema:
    """The one shape that an optional value has, or {} when there are several."""
    options = [option for option in _options(schema or {}) if option.get("type") != "null"]
    return options[0] if len(options) == 1 else {}


def fields_of(schema: Schema | None) -> dict[str, Schema]:
    fields: dict[str, Schema] = without_null(schema).get("properties", {})
    return fields


def field_of(schema: Schema | None, name: str) -> Schema:
    field = fields_of(schema).get(name, without_null(schema).get("additionalProperties"))
    return field if isinstance(field, dict) else {}


def items_of(schema: Schema | None) -> Schema:
    items = without_null(schema).get("items")
    return items if isinstance(items, dict) else {}


def shape_at(schema: Schema | None, path: tuple[Part, ...]) -> Schema | None:
    """The schema of what a path leads to: {} if that is unknown, and None if there can be nothing there."""
    types = types_of(schema)
    if not path:
        return schema or {}
    if not types or without_null(schema).get(MAY_BE_JSON):
        return {}
    part, rest = path[0], path[1:]
    if not isinstance(part, str):
        inner = shape_at(items_of(schema), rest) if "array" in types else None
        return {"type": "array", "items": inner} if part == EVERY and inner is not None else inner
    fields = fields_of(schema)
    if part in fields:
        return shape_at(fields[part], rest)
    return {} if "object" in types and (not fields or without_null(schema).get("additionalProperties")) else None


def paths_in(schema: Schema | None, prefix: tuple[Part, ...] = ()) -> Iterator[tuple[Part, ...]]:
    """The path of every field, at any depth. A list is crossed by `[*]`."""
    for name, inner in fields_of(schema).items():
        yield (*prefix, name)
        yield from paths_in(inner, (*prefix, name))
    if items := items_of(schema):
        yield from paths_in(items, (*prefix, EVERY))


def object_of(properties: dict[str, Schema], required: list[str] | None = None) -> Schema:
    required = list(properties) if required is None else required
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def shape_of(value: Any) -> Schema:
    """The schema of one value. A list is taken to be like its first item."""
    if isinstance(value, dict):
        fields = {name: shape_of(inner) for name, inner in value.items()}
        return {"type": "object", "properties": fields}
    if isinstance(value, list):
        return {"type": "array", "items": shape_of(value[0]) if value else {}}
    names = {bool: "boolean", int: "integer", float: "number", str: "string"}
    return {"type": names[type(value)]} if type(value) in names else {}


def fits(given: Schema | None, wanted: Schema | None) -> bool:
    """Whether a referenced value may serve. Where text is wanted anything does, as JSON."""
    given_types, wanted_types = types_of(given), types_of(wanted)
    if not given_types or not wanted_types or "string" in wanted_types:
        return True
    numbers = {"integer", "number"}
    return bool(given_types & wanted_types or (given_types & numbers and wanted_types & numbers))


def conform(value: Any, wanted: Schema | None) -> Any:
    """A value as a tool takes it: text where it wants text, and a number or a boolean where text spells one."""
    kinds = types_of(wanted) if wanted else set()
    if kinds == {"string"} and value is not None:
        return as_text(plain_inside(value))
    if isinstance(value, dict):
        return {name: conform(inner, wanted and field_of(wanted, name)) for name, inner in value.items()}
    if isinstance(value, list):
        items = items_of(wanted)
        return [conform(item, items) for item in value]
    takes_numbers = not kinds.isdisjoint({"integer", "number"})
    if isinstance(value, Spelled):
        return str(value) if "string" in kinds and not (takes_numbers or "boolean" in kinds) else value.value
    if isinstance(value, str) and "string" not in kinds:
        if takes_numbers and (number := number_in(value)) is not None:
            return number
        if "boolean" in kinds and (boolean := boolean_in(value)) is not None:
            return boolean
    return value


def target_of(reference: str, root: Any) -> Schema:
    """What a `$ref` points to within its document. {} if it leads nowhere, to an anchor, or to another file."""
    with suppress(LookupError, TypeError, ValueError):
        for part in reference.split("/")[1:]:
            key = unquote(part).replace("~1", "/").replace("~0", "~")
            root = root[int(key)] if isinstance(root, list) else root[key]
        return root if reference.partition("/")[0] == "#" and isinstance(root, dict) else {}
    return {}
