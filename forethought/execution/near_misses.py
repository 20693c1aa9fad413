"""Follows a model's reference that misses its value but has only one possible meaning."""

from collections.abc import Iterator, Mapping
from typing import Any

from forethought.errors import ToolError
from forethought.state.references import Reference, follow


def follow_loosely(reference: Reference, values: Mapping[str, Any]) -> Any:
    try:
        return follow(reference, values)
    except ToolError:
        if reference.name not in values or not all(isinstance(part, str) for part in reference.path):
            raise
        result = values[reference.name]
        # A bare value has no fields, so whichever one was asked for is the value itself.
        if len(reference.path) == 1 and isinstance(result, int | float):
            return result
        found = list(_fields_named(str(reference.path[-1]), result))
        if len(found) != 1:
            raise
        return found[0]


def pick_argument(value: Any, name: str, wanted: set[str]) -> Any:
    """Given a whole object where one value is wanted, take its field of the argument's name."""
    if isinstance(value, dict) and wanted and "object" not in wanted:
        return value.get(name, value)
    return value


def _fields_named(name: str, value: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        yield from (inner for key, inner in value.items() if key.lower() == name.lower())
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _fields_named(name, inner)
