"""The model call of a `think` step."""

from functools import partial
from typing import Any

from forethought.errors import ToolError, UnreadableReply
from forethought.models.cascade import Models
from forethought.models.prompt import render
from forethought.state.plan import free_id
from forethought.state.references import as_text
from forethought.state.shapes import TEXT, Schema, fields_of, object_of
from forethought.tools.foreign_schemas import fault_in, simplified

TRIES = 2


async def think(models: Models, parent: str, task: str, data: str, schema: Schema | None = None) -> Any:
    """`parent` is the id of the step's event."""
    models, fields = models.for_thinking, fields_of(simplified(schema))
    missing = free_id("missing", fields)
    prompt = partial(render, "execution/think", task=task, data=data, schema=schema and as_text(schema), way=missing)
    # A summary of an excerpt would pass for a summary of the whole.
    if (tokens := prompt(problem="").tokens) > (room := await models.prompt_tokens()):
        raise ToolError(f"The data is about {tokens} tokens, and the model takes {room}. Give it in parts.")
    if schema is None:
        return await models.write(prompt(problem=""), parent)
    # With every field required, a model that finds no value could only make one up.
    asked, problem = object_of(fields | {missing: TEXT}, []), None
    for _ in range(TRIES):
        try:
            reply = await models.fill(prompt(problem=problem), asked, parent)
        except UnreadableReply as error:
            raise ToolError(str(error)) from None
        reason = reply.pop(missing, None)
        problem = fault_in(reply, schema)
        if reason and (problem or fields.keys() - reply.keys()):
            raise ToolError(f"The data lacks what the task needs: {as_text(reason)}")
        if not problem:
            return reply
    raise ToolError(f"The model's fields do not fit the schema, at {problem}.")
