"""The schema that the planner fills. It is typed per tool, so a wrong tool or argument cannot be written."""

from collections.abc import Collection

from forethought.planning.approach import Approach
from forethought.planning.ordering import only_looks
from forethought.state.shapes import Schema, fields_of, object_of, types_of
from forethought.tools.base import Tool

LONGEST_OUTLINE = 10
_TEXT: Schema = {"type": "string"}
_REFERENCE: Schema = {"type": "string", "pattern": r"^\$\{[A-Za-z0-9_]+(\.[A-Za-z0-9_]+|\[([0-9]+|\*)\])*\}$"}
_FEW_TEXTS: Schema = {"type": "array", "items": _TEXT, "maxItems": 3}
_UNCERTAINTY: dict[str, Schema] = {"requires": _FEW_TEXTS, "outcomes": _FEW_TEXTS, "chance": {"type": "number"}}


def decision_schema(actions: Collection[str]) -> Schema:
    """Asked for the request without its condition, a small model copies it whole."""
    return object_of({"check": _TEXT, "therefore": _TEXT, "action": {"type": "string", "enum": [*actions, "none"]}})


def condition_schema() -> Schema:
    return object_of({"condition": _TEXT, "is_true": {"type": "boolean"}})


def first_schema(tools: Collection[Tool], may_answer: bool, approach: Approach) -> Schema:
    """The order matters to a small model. Saying what it needs keeps it going, and listing the tools lets it stop."""
    names = {"type": "string", "enum": [tool.name for tool in tools]}
    outline = {"type": "array", "items": names, "minItems": 1, "maxItems": LONGEST_OUTLINE}
    return object_of({"needs": _TEXT, "do": _TEXT, "next": _choice(tools, may_answer, {"tools": outline}, approach)})


def later_schema(tools: Collection[Tool], may_answer: bool, approach: Approach) -> Schema:
    """Unless it first says what the results mean, a small model writes its last plan again."""
    return object_of({"thought": _TEXT, "next": _choice(tools, may_answer, {}, approach)})


def _choice(tools: Collection[Tool], may_answer: bool, first: dict[str, Schema], approach: Approach) -> Schema:
    steps = {"type": "array", "items": {"anyOf": [_call(tool, approach) for tool in tools]}, "minItems": 1}
    steps |= {"maxItems": 1} if approach.one_step else {}
    plan = object_of({**first, "steps": steps, "open": {"type": "boolean"}}, [*first, "steps"])
    strategy = object_of({"strategy": {"type": "string", "enum": list(approach.strategies)}})
    answer = object_of({"answer": _TEXT})
    offers = [(plan, tools), (answer, may_answer or not tools), (strategy, approach.strategies)]
    return {"anyOf": [schema for schema, is_offered in offers if is_offered]}


def _call(tool: Tool, approach: Approach) -> Schema:
    name = {"type": "string", "enum": [tool.name]}
    # Left to choose, a small model never gives them. They matter most for an effect.
    doubts = _UNCERTAINTY if approach.with_uncertainty and not only_looks(tool) else {}
    fields = {"tool": name, "args": _arguments(tool), **doubts, "id": _TEXT}
    fields |= {"if_failed": {"type": "boolean"}} if approach.with_fallbacks else {}
    return object_of(fields, ["tool", "args", *(name for name in doubts if name != "outcomes")])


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
