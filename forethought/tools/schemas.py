"""JSON schemas in the plain form that planners are shown, and values that JSON can hold."""

import json
import types
import typing
from functools import reduce
from operator import or_
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import typing_extensions
from pydantic import PydanticUserError, TypeAdapter
from pydantic_core import to_json

from forethought.state.shapes import target_of

HOLDS_SCHEMAS_BY_NAME = ("properties", "patternProperties", "dependentSchemas")
HOLDS_DATA = ("default", "const", "enum", "examples", "required")
# A discriminator's mapping points into $defs.
DROPPED = ("title", "$defs", "definitions", "$ref", "$schema", "discriminator")


def plain_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """The schema without titles or references. Where a type holds itself, the inner one is left open."""

    def expand(node: Any, open_references: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [expand(item, open_references) for item in node]
        if not isinstance(node, dict):
            return node
        plain: dict[str, Any] = {}
        if reference := node.get("$ref"):
            target = target_of(reference, schema)
            if reference not in open_references:
                plain = expand(target, (*open_references, reference))
            elif "type" in target:
                plain = {"type": target["type"]}
        for key, value in node.items():
            if key in HOLDS_SCHEMAS_BY_NAME:
                plain[key] = {name: expand(inner, open_references) for name, inner in value.items()}
            elif key not in DROPPED:
                plain[key] = value if key in HOLDS_DATA else expand(value, open_references)
        return plain

    expanded: dict[str, Any] = expand(schema, ())
    return expanded


def result_schema_of(annotation: Any) -> dict[str, Any] | None:
    """The schema of a return annotation, or None if it says nothing that a plan could be checked against."""
    try:
        schema = plain_schema(TypeAdapter(readable_by_pydantic(annotation)).json_schema(mode="serialization"))
    except (PydanticUserError, NameError):
        return None
    says_nothing: tuple[object, ...] = (
        {},
        {"type": "null"},
        {"type": "object"},
        {"type": "object", "additionalProperties": True},
    )
    return None if schema in says_nothing else schema


def readable_by_pydantic(annotation: Any, enclosing: tuple[Any, ...] = ()) -> Any:
    """The same type with each `typing.TypedDict` rebuilt, because pydantic refuses those before Python 3.12."""
    if annotation in enclosing:
        return dict[str, Any]
    if typing.is_typeddict(annotation):
        return _rebuilt_typed_dict(annotation, (*enclosing, annotation))
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return Annotated[(readable_by_pydantic(arguments[0], enclosing), *arguments[1:])]
    rebuilt = tuple(readable_by_pydantic(argument, enclosing) for argument in arguments)
    if rebuilt == arguments:
        return annotation
    if origin is types.UnionType:
        return reduce(or_, rebuilt)
    return origin[rebuilt if len(rebuilt) > 1 else rebuilt[0]]


def _rebuilt_typed_dict(original: Any, enclosing: tuple[Any, ...]) -> Any:
    fields = {}
    for name, hint in get_type_hints(original, localns={original.__name__: original}, include_extras=True).items():
        field = readable_by_pydantic(hint, enclosing)
        is_marked = get_origin(field) in (typing.Required, typing.NotRequired)
        fields[name] = field if is_marked or name in original.__required_keys__ else typing.NotRequired[field]
    build: Any = typing_extensions.TypedDict
    return build(original.__name__, fields)


def as_json_value(value: Any) -> Any:
    """The value as JSON holds it. This never fails, since the tool that gave it may have had its effect."""
    try:
        return json.loads(to_json(value, inf_nan_mode="null", fallback=_plain_form))
    except ValueError:
        pass
    try:
        return json.loads(to_json(value, inf_nan_mode="null", bytes_mode="base64", fallback=str))
    except ValueError:
        return repr(value)


def _plain_form(value: Any) -> Any:
    # NumPy's numbers and arrays, and pandas' tables.
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "columns") and hasattr(value, "to_dict"):
        return value.to_dict("records")
    return str(value)
