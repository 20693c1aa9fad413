"""The tool `plan`, whose one call is a round of steps that use each other's results."""

from collections.abc import Collection, Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from forethought.prompts import ToolSpec, render
from forethought.state.plan import free_id
from forethought.state.shapes import Schema

_TEXT: Schema = {"type": "string"}
_TEXTS: Schema = {"type": "array", "items": _TEXT}
_OBJECT: Schema = {"type": "object", "additionalProperties": True}
_CALL = {"tool": _TEXT, "args": _OBJECT, "inputs": _OBJECT}


class WrittenCall(BaseModel):
    model_config = ConfigDict(extra="forbid")

    tool: str
    args: dict[str, Any] | None = None
    inputs: dict[str, Any] | None = None


class WrittenStep(WrittenCall):
    id: str = Field(pattern=r"^\w[\w-]*$", max_length=80, coerce_numbers_to_str=True)
    after: list[str] | None = None
    for_each: str | list[Any] | None = None
    when: str | bool | None = None
    until: str | None = None
    fallback: WrittenCall | None = None
    chance: float | None = Field(default=None, ge=0, le=1)
    requires: list[str] | None = None
    outcomes: list[str] | None = None


class WrittenPlan(BaseModel):
    model_config = ConfigDict(extra="forbid")

    steps: list[WrittenStep] | None = None
    independent: bool | None = None
    complete: bool | None = None
    strategy: str | None = None


def plan_name(tools: Collection[str]) -> str:
    return free_id("plan", tools)


def plan_spec(name: str, strategies: Mapping[str, str], steps: bool, fallbacks: bool, chances: bool) -> ToolSpec:
    """The schema is flat and small, since every provider must take it. The check holds each step to its tool's."""
    step = {"id": _TEXT, **_CALL, "for_each": _TEXT, "when": _TEXT, "until": _TEXT, "after": _TEXTS}
    step |= {"fallback": _object(_CALL, "tool")} if fallbacks else {}
    step |= {"requires": _TEXTS, "outcomes": _TEXTS, "chance": {"type": "number"}} if chances else {}
    fields: dict[str, Schema] = {}
    if steps:
        fields["steps"] = {"type": "array", "items": _object(step, "id", "tool")}
        fields |= {"independent": {"type": "boolean"}, "complete": {"type": "boolean"}}
    if strategies:
        fields["strategy"] = {"type": "string", "enum": list(strategies)}
    description = render("plan_tool", strategies=strategies, steps=steps, fallbacks=fallbacks, chances=chances)
    return ToolSpec(name, description.messages[0].text, _object(fields, *["strategy"] * (not steps)))


def _object(properties: dict[str, Schema], *required: str) -> Schema:
    return {"type": "object", "properties": properties, "required": list(required)}
