"""Tools in words, for a model."""

import json
from collections.abc import Iterator

from forethought.prompts import ToolSpec
from forethought.state.shapes import Schema, fields_of, items_of, types_of, without_null

_SHORT = {"string": "str", "integer": "int", "boolean": "bool", "array": "list"}


def described(tool: ToolSpec) -> str:
    """With the fields of its result, which a plan's references name."""
    return f"{tool.description}\nResult: {_result(tool.result)}" if types_of(tool.result) else tool.description


def signature(tool: ToolSpec) -> str:
    """All of it on one line."""
    gives = f" -> {_result(tool.result)}" if types_of(tool.result) else ""
    description = " ".join(" ".join([tool.description, "; ".join(_notes(tool.parameters))]).split())
    return f"{tool.name}({_parameters(tool.parameters)}){gives}  {description}".rstrip()


def _notes(schema: Schema) -> Iterator[str]:
    for name, inner in (fields_of(schema) or fields_of(items_of(schema))).items():
        if text := inner.get("description"):
            yield f"{name}: {text}"
        yield from _notes(inner)


def _parameters(schema: Schema) -> str:
    required = schema.get("required", [])
    return ", ".join(f"{name}{'' if name in required else '?'}: {_type(p)}" for name, p in fields_of(schema).items())


def _type(schema: Schema) -> str:
    if choices := without_null(schema).get("enum"):
        return "|".join(json.dumps(choice, ensure_ascii=False) for choice in choices)
    if fields_of(schema):
        return f"{{{_parameters(without_null(schema))}}}"
    if items := items_of(schema):
        return f"[{_type(items)}]"
    return "|".join(_SHORT.get(kind, kind) for kind in sorted(types_of(schema))) or "any"


def _result(schema: Schema | None) -> str:
    if fields := fields_of(schema):
        nested = {name for name, inner in fields.items() if fields_of(inner) or "array" in types_of(inner)}
        return "{" + ", ".join(f"{n}: {_result(fields[n])}" if n in nested else n for n in fields) + "}"
    return f"[{_result(items_of(schema))}]" if "array" in types_of(schema) else _type(schema or {})
