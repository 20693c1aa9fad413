"""The step that asks the model, with no tools, for text or for typed fields."""

from typing import Annotated, Any

from jsonschema import Draft202012Validator, SchemaError
from pydantic import BeforeValidator

from forethought.errors import ToolError
from forethought.state.references import as_text
from forethought.state.shapes import TEXT, fields_of, object_of
from forethought.tools.base import StepContext
from forethought.tools.functions import tool

# Its result, where it is given no schema.
THOUGHT = object_of({"text": TEXT})


@tool(effect="read")
async def think(
    context: StepContext,
    task: str,
    data: Annotated[str, BeforeValidator(as_text)] = "",
    schema: dict[str, Any] | None = None,
) -> Any:
    """Have the model summarise, extract or write text from earlier results. With a JSON schema, it gives its fields."""
    if context.think is None:
        raise ToolError("think needs a model, and this run has none. Choose one.")
    if schema is None:
        return {"text": await context.think(task, data)}
    if problem := schema_problem(schema):
        raise ToolError(problem)
    return await context.think(task, data, schema)


def schema_problem(schema: dict[str, Any]) -> str | None:
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        return f"schema is no JSON schema, at {error.json_path}: {error.message[:200]}."
    if schema.get("type", "object") != "object" or not fields_of(schema):
        return 'schema must name the fields, as in {"type": "object", "properties": {"total": {"type": "number"}}}.'
    return None
