"""Sub-tasks, phases and sub-recipes, as the planner and the gate see them. The executor runs them as children."""

from dataclasses import replace
from typing import Any

from forethought.errors import ToolError
from forethought.state.recipe import PHASE, SUBTASK, SubRecipe
from forethought.state.shapes import TEXT, object_of
from forethought.text.display import short_text
from forethought.tools.base import StepContext, Tool
from forethought.tools.foreign_schemas import result_schema, simplified

DESCRIPTION_CHARACTERS = 300

_ANSWER = object_of({"answer": TEXT})


def subtask_tool() -> Tool:
    takes = object_of({"task": TEXT, "data": TEXT, "tools": {"type": "array", "items": TEXT}}, ["task"])
    description = "Hand a whole task to a sub-agent. It knows only task and data, and has your tools or those listed."
    return Tool(SUBTASK, description, takes, _never, "external", _ANSWER, True, builtin=True, is_subtask=True)


def phase_tool() -> Tool:
    names = {"type": "array", "items": TEXT}
    fields = {"task": TEXT, "done_when": TEXT, "earlier": {"type": "object"}, "tools": names}
    takes = object_of(fields, ["task", "done_when", "earlier"])
    gives = object_of({"answer": TEXT, "confidence": {"type": "number"}, "tools": names})
    changes: dict[str, Any] = {"parameters": takes, "result_schema": gives, "is_hidden": True}
    return replace(subtask_tool(), name=PHASE, description="Plan and run one phase of a goal.", **changes)


def sub_recipe_tool(sub: SubRecipe) -> Tool:
    gives = result_schema(simplified(sub.response_schema)) if sub.response_schema else _ANSWER
    description = short_text(sub.description, DESCRIPTION_CHARACTERS)
    return Tool(sub.name, description, sub.parameters, _never, "external", gives, idempotent=True, is_subtask=True)


async def _never(arguments: dict[str, Any], context: StepContext) -> Any:
    raise ToolError("A sub-task runs only as a step of a plan.")
