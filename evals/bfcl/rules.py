"""BFCL's AST rules for Python. An answer lists the allowed values of each parameter; "" makes it optional."""

import re
from collections.abc import Sequence
from typing import Any

from forethought.evals.cases import Call

PYTHON_TYPES: dict[str, type] = {
    "string": str,
    "any": str,
    "integer": int,
    "float": float,
    "boolean": bool,
    "array": list,
    "tuple": list,
    "dict": dict,
}


def tool_name(name: str) -> str:
    """Providers allow no dot in a tool's name."""
    return name.replace(".", "_")


def check_calls(calls: Sequence[Call], truth: list[dict[str, Any]], functions: list[dict[str, Any]]) -> list[str]:
    """The first problem, if any. Each expected call takes the first call that fits it, in any order."""
    if len(calls) != len(truth):
        return [f"{len(calls)} calls where {len(truth)} are expected"]
    schemas = {function["name"]: function["parameters"] for function in functions}
    unused = list(calls)
    for expected in truth:
        ((name, allowed),) = expected.items()
        tried = {
            index: _call_problem(args, allowed, schemas[name])
            for index, (called, args) in enumerate(unused)
            if called == tool_name(name)
        }
        fitting = [index for index, problem in tried.items() if problem is None]
        if not fitting:
            return [f"{name}: {next(iter(tried.values()), 'it is not called')}"]
        del unused[fitting[0]]
    return []


def _call_problem(args: dict[str, Any], allowed: dict[str, list[Any]], schema: dict[str, Any]) -> str | None:
    needed = [*schema.get("required", []), *(name for name, values in allowed.items() if "" not in values)]
    if missing := [name for name in needed if name not in args]:
        return f"{missing[0]} is missing"
    for name, value in args.items():
        if name not in schema["properties"] or name not in allowed:
            return f"{name} is not expected"
        if not _fits(value, allowed[name], schema["properties"][name]):
            return f"{name} is {value!r}, not one of {allowed[name]!r}"
    return None


def _fits(value: Any, allowed: list[Any], schema: dict[str, Any]) -> bool:
    declared = PYTHON_TYPES[schema["type"]]
    item = PYTHON_TYPES.get(schema.get("items", {}).get("type")) if declared is list else None
    if declared is float and type(value) is int:
        value = float(value)
    answered = _type_of(allowed)
    if type(value) not in (declared, answered):
        return False
    if item and type(value) is list and not _items_typed(value, allowed, item):
        return False
    # An answer of another type than the declared one names a variable, and must match as written.
    if answered not in (None, declared):
        return value in allowed
    if declared is dict:
        return any(_dict_fits(value, option) for option in allowed)
    if item is dict:
        return any(len(option) == len(value) and all(map(_dict_fits, value, option)) for option in allowed)
    if declared is list:
        return list(map(_standard, value)) in [list(map(_standard, option)) for option in allowed]
    return _standard(value) in map(_standard, allowed)


def _type_of(allowed: list[Any]) -> type | None:
    return next((type(value) for value in allowed if value != ""), None)


def _items_typed(values: list[Any], allowed: list[Any], item: type) -> bool:
    return any(
        not isinstance(option, list) or all(type(value) in (item, _type_of(option)) for value in values)
        for option in allowed
    )


def _dict_fits(value: Any, allowed: Any) -> bool:
    return (
        isinstance(value, dict)
        and isinstance(allowed, dict)
        and all(key in allowed and _standard(part) in map(_standard, allowed[key]) for key, part in value.items())
        and all(key in value or "" in options for key, options in allowed.items())
    )


def _standard(value: Any) -> Any:
    """Text is compared without case, spaces or light punctuation."""
    return re.sub(r"[ ,./_*^-]", "", value).lower().replace("'", '"') if isinstance(value, str) else value
