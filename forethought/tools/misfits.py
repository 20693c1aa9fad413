"""Holds what a model wrote against a JSON schema."""

import re
from collections.abc import Iterator
from typing import Any

from jsonschema import Draft202012Validator, ValidationError
from jsonschema.exceptions import best_match
from jsonschema.validators import extend, validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from forethought.state.shapes import Schema

PATTERN_SECONDS = 1
# An escape, or a brace that begins no count. `regex` would read the one in "/users/{id}" as a fuzzy match.
_BRACE = re.compile(r"\\[pPN]\{|\\.|(\{)(?!\d*,?\d*\})")


class UncheckableSchema(Exception):
    """Its text is a clause about the schema."""


def misfit(value: Any, schema: Schema) -> str:
    """Where the value does not fit and why, or nothing. It blocks."""
    checker = extend(validator_for(schema, Draft202012Validator), {"pattern": _pattern})  # type: ignore[no-untyped-call]
    # A `"$ref": "#"` to a root that names its draft would bring back the library's own check of patterns.
    root = {key: part for key, part in schema.items() if key != "$schema"}
    try:
        # With a registry of its own, the validator fetches no address that a $ref names.
        error = best_match(checker(root, registry=Registry()).iter_errors(value))
    except (Unresolvable, RecursionError) as cause:
        raise UncheckableSchema(f"has a $ref that cannot be followed: {cause}") from None
    return f"{error.json_path}: {error.message[:300]}" if error else ""


def _pattern(validator: object, pattern: str, value: Any, schema: Schema) -> Iterator[ValidationError]:
    """A stranger's text could keep Python's own `re` busy for ever."""
    import regex

    escaped = _BRACE.sub(lambda found: r"\{" if found[1] else found[0], pattern)
    try:
        if isinstance(value, str) and not regex.search(escaped, value, timeout=PATTERN_SECONDS):
            yield ValidationError(f"{value!r} does not match {pattern!r}")
    except regex.error as error:
        raise UncheckableSchema(f"has a pattern that cannot be read ({error}): {pattern}") from None
    except TimeoutError:
        raise UncheckableSchema(f"has a pattern that takes over {PATTERN_SECONDS} s to match: {pattern}") from None
