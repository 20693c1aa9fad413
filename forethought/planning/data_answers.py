"""An answer that must be JSON of a recipe's schema."""

import json
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from forethought.errors import InputError, UnreadableReply
from forethought.planning.planner import Planner, Situation
from forethought.state.plan import free_id
from forethought.state.references import as_text
from forethought.state.shapes import Schema, fields_of, object_of
from forethought.tools.foreign_schemas import simplified

TRIES = 3


def misfit(data: Any, schema: Schema) -> str:
    """What is wrong with the data, or nothing."""
    # With a registry of its own, the validator fetches no address that a $ref names.
    validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    try:
        error = best_match(validator.iter_errors(data))
    except (Unresolvable, RecursionError) as unknown:
        raise InputError(f"The response schema has a $ref that cannot be followed: {unknown}") from None
    return f"{error.json_path}: {error.message[:300]}." if error else ""


def is_data(text: str, schema: Schema) -> bool:
    try:
        # Python reads NaN and 1e999, which are not JSON.
        json.dumps(data := json.loads(text), allow_nan=False)
    except (ValueError, RecursionError):
        return False
    return not misfit(data, schema)


def ready_data(result: Any, schema: Schema) -> str | None:
    """A result as one line of JSON, if it or the one text that it carries fits as it is."""
    texts = [result.get(name) for name in ("stdout", "text", "answer")] if isinstance(result, dict) else [result]
    # A schema that requires nothing would take any tool's result.
    wanted = set(fields_of(simplified(schema)))
    texts += [json.dumps(result)] * (not wanted or not isinstance(result, dict) or bool(wanted & set(result)))
    fitting = (text for text in texts if isinstance(text, str) and is_data(text, schema))
    return next((json.dumps(json.loads(text), ensure_ascii=False) for text in fitting), None)


async def answer_as_data(planner: Planner, situation: Situation, schema: Schema) -> tuple[str, bool]:
    """One line of JSON that fits the schema and True, or the model's reason for giving none and False."""
    plain, problem = simplified(schema), ""
    # A model is asked for an object with fields, so anything else travels inside one.
    fields = fields_of(plain) or {"result": plain}
    declined = free_id("declined", fields)
    asked = object_of(fields | {declined: {"type": "string"}}, [])
    for _ in range(TRIES):
        prompt = await planner.aside("data", situation, schema=as_text(schema), declined=declined, problem=problem)
        reply = await planner.models.fill(prompt, asked)
        reason = reply.pop(declined, None)
        data = reply if fields_of(plain) else reply.get("result")
        problem = misfit(data, schema)
        if reason and (problem or not reply):
            return as_text(reason), False
        if not problem:
            return json.dumps(data, ensure_ascii=False), True
    raise UnreadableReply(f"The model's answer does not fit the recipe's response schema: {problem}")
