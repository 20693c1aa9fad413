"""The model call of a `think` step."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from jsonschema import Draft202012Validator, ValidationError
from jsonschema.exceptions import best_match
from jsonschema.validators import extend
from referencing import Registry
from referencing.exceptions import Unresolvable

from forethought.errors import ToolError, UnreadableReply
from forethought.models.cascade import Models
from forethought.models.prompt import render
from forethought.state.plan import free_id
from forethought.state.references import as_text
from forethought.state.shapes import TEXT, Schema, fields_of, object_of
from forethought.system.threads import in_thread
from forethought.tools.foreign_schemas import simplified

TRIES = 2
LACKING = "[data missing]"
PATTERN_SECONDS = 1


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
        if not (problem := await in_thread(_misfit, reply, schema)):
            return reply
    raise ToolError(f"The model's fields do not fit the schema, at {problem}.")


def _misfit(fields: dict[str, Any], schema: Schema) -> str | None:
    # With a registry of its own, the validator fetches no address that a $ref names.
    validator = extend(Draft202012Validator, {"pattern": _pattern})(schema, registry=Registry())  # type: ignore[no-untyped-call]
    try:
        error = best_match(validator.iter_errors(fields))
    except (Unresolvable, RecursionError, TimeoutError) as cause:
        raise ToolError(f"The fields cannot be held against this schema: {cause}") from None
    return error and f"{error.json_path}: {error.message[:200]}"


def _pattern(validator: object, pattern: str, value: Any, schema: Schema) -> Iterator[ValidationError]:
    """A stranger's text could keep Python's own `re` busy for ever."""
    import regex

    if isinstance(value, str) and not regex.search(pattern, value, timeout=PATTERN_SECONDS):
        yield ValidationError(f"{value!r} does not match {pattern!r}")
