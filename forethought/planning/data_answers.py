"""An answer that must be JSON of a recipe's schema."""

import json
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from forethought.connections.schemas import simplified
from forethought.errors import InputError
from forethought.state.shapes import Schema, fields_of, object_of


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


def asked(schema: Schema) -> Schema:
    """A model is asked for an object with fields, so anything else travels inside one."""
    plain = simplified(schema)
    return plain if fields_of(plain) else object_of({"result": plain})


def unwrapped(reply: dict[str, Any], schema: Schema) -> Any:
    return reply if fields_of(simplified(schema)) else reply["result"]
