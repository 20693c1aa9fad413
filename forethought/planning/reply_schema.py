"""The schema that the planner fills. It is typed per tool, so a wrong tool or argument cannot be written."""

from collections.abc import Collection

from forethought.state.shapes import Schema, fields_of, object_of, types_of
from forethought.tools.base import Tool

LONGEST_OUTLINE = 10
_TEXT: Schema = {"type": "string"}
_REFERENCE: Schema = {"type": "string", "pattern": r"^\$\{[A-Za-z0-9_]+(\.[A-Za-z0-9_]+|\[([0-9]+|\*)\])*\}$"}


def decision_schema(actions: Collection[str]) -> Schema:
    """Asked for the request without its condition, a small model copies it whole."""
    return object_of({"check": _TEXT, "therefore": _TEXT, "action": {"type": "string", "enum": [*actions, "none"]}})


def first_schema(tools: Collection[Tool], may_answer: bool) -> Schema:
    """The order matters to a small model. Saying what it needs keeps it going, and listing the tools lets it stop."""
    names = {"type": "string", "enum": [tool.name for tool in tools]}
    outline = {"type": "array", "items": names, "minItems": 1, "maxItems": LONGEST_OUTLINE}
    return object_of({"needs": _TEXT, "do": _TEXT, "next": _choice(tools, may_answer, {"tools": outline})})


def later_schema(tools: Collection[Tool], may_answer: bool) -> Schema:
    """Unless it first says what the results mean, a small model writes its last plan again."""
    return object_of({"thought": _TEXT, "next": _choice(tools, may_answer, {})})


def _choice(tools: Collection[Tool], may_answer: bool, first: dict[str, Schema]) -> Schema:
    steps = {"type": "array", "items": {"anyOf": list(map(_call, tools))}, "minItems": 1}
    plan = object_of({**first, "steps": steps, "open": {"type": "boolean"}}, [*first, "steps"])
    return {"anyOf": [plan] * bool(tools) + [object_of({"answer": _TEXT})] * (may_answer or not tools)}


def _call(tool: Tool) -> Schema:
    name = {"type": "string", "enum": [tool.name]}
    return object_of({"tool": name, "args": _arguments(tool), "id": _TEXT}, ["tool", "args"])


def _arguments(tool: Tool) -> Schema:
    required = tool.parameters.get("required", [])
    properties = {}
    for name, schema in fields_of(tool.parameters).items():
        # Descriptions and defaults are in the prompt already.
        bare = {key: value for key, value in schema.items() if key not in ("description", "default", "title")}
        options = [option for option in bare.get("anyOf", [bare]) if option.get("type") != "null"]
        # The built-in tools' options take no references, which keeps within providers' caps on union types.
        if _TEXT not in options and types_of(schema) and (name in required or not tool.builtin):
            options.append(_REFERENCE)
        properties[name] = options[0] if len(options) == 1 else {"anyOf": options}
    return object_of(properties, required)
