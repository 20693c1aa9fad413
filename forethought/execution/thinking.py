"""The model call of a `think` step."""

from functools import partial
from typing import Any

from forethought.errors import ToolError, UnreadableReply
from forethought.models.cascade import Models
from forethought.models.prompt import render
from forethought.state.plan import free_id
from forethought.state.references import as_text
from forethought.state.shapes import TEXT, Schema, fields_of, object_of
from forethought.system.threads import in_thread
from forethought.tools.foreign_schemas import simplified
from forethought.tools.misfits import UncheckableSchema, misfit

TRIES = 2
LACKING = "[data missing]"


async def think(
    models: Models, parent: str, may_replan: bool, task: str, data: str, schema: Schema | None = None
) -> Any:
    """`parent` is the id of the step's event. With `may_replan`, a model can go and fetch what the data lacks."""
    models, fields = models.for_thinking, fields_of(simplified(schema))
    missing = free_id("missing", fields) if schema else LACKING * may_replan
    prompt = partial(render, "execution/think", task=task, data=data, schema=schema and as_text(schema), way=missing)
    first = prompt(problem="")
    # A summary of an excerpt would pass for a summary of the whole.
    if (tokens := first.tokens) > (room := await models.prompt_tokens()):
        raise ToolError(f"The data is about {tokens} tokens, and the model takes {room}. Give it in parts.")
    if schema is None:
        text = await models.write(first, parent)
        if missing and text.startswith(missing):
            raise ToolError(f"The data lacks what the task needs:{text.removeprefix(missing)}")
        return text
    # With every field required, a model that finds no value could only make one up.
    asked, problem = object_of(fields | {missing: TEXT}, []), None
    for _ in range(TRIES):
        try:
            reply = await models.fill(prompt(problem=problem) if problem else first, asked, parent)
        except UnreadableReply as error:
            raise ToolError(str(error)) from None
        if reason := reply.pop(missing, None):
            raise ToolError(f"The data lacks what the task needs: {as_text(reason)}")
        try:
            problem = await in_thread(misfit, reply, schema)
        except UncheckableSchema as error:
            raise ToolError(f"The schema {error}") from None
        if not problem:
            return reply
    raise ToolError(f"The model's fields do not fit the schema, at {problem}.")
