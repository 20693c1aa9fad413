"""The expressions of `when` and `until`, such as `${check.exit_code} == 0 and ${rows} != []`."""

import ast
import re
from collections.abc import Callable, Container, Sequence
from typing import Any

from simpleeval import DEFAULT_OPERATORS, EvalWithCompoundTypes, InvalidExpression

from forethought.errors import ToolError
from forethought.state.references import Reference, as_text, plain_inside, split
from forethought.state.scalars import boolean_in, is_number, number_in, plain

_VARIABLE = re.compile(r"reference_\d+_")
_CONSTANTS = {"true": True, "false": False, "null": None}


class _Parameter(str):
    """A command line gives only text, and there `false` and `0` do not hold."""

    __slots__ = ()

    def __bool__(self) -> bool:
        return self != "" and boolean_in(self) is not False and number_in(self) != 0


def _as_numbers(values: Sequence[Any]) -> Sequence[Any]:
    """If all are numbers, or text that spells one as a command's output does. As text, "9" comes after "10"."""
    numbers = [number_in(value) if isinstance(value, str) else value for value in values]
    return numbers if all(map(is_number, numbers)) else values


def _on_numbers(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *values: function(*_as_numbers(values))


def _on_a_list(function: Callable[..., Any]) -> Callable[..., Any]:
    return _on_numbers(lambda *values: function(*(_as_numbers(one) if type(one) is list else one for one in values)))


def _equal(left: Any, right: Any) -> bool:
    """Two texts are compared as they are, so "3.10" is not "3.1"."""
    text, other = (left, right) if isinstance(left, str) else (right, left)
    if isinstance(text, str) and isinstance(other, int | float):
        return other == (boolean_in(text) if isinstance(other, bool) else number_in(text))
    return bool(left == right)


def _is_in(part: Any, whole: Any) -> bool:
    return any(_equal(part, item) for item in whole) if isinstance(whole, list | tuple | set) else part in whole


_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow, ast.USub, ast.UAdd)
_OPERATORS = {
    **DEFAULT_OPERATORS,
    **{kind: _on_numbers(DEFAULT_OPERATORS[kind]) for kind in (*_ARITHMETIC, ast.Lt, ast.LtE, ast.Gt, ast.GtE)},
    ast.Eq: _equal,
    ast.NotEq: lambda left, right: not _equal(left, right),
    ast.In: _is_in,
    ast.NotIn: lambda part, whole: not _is_in(part, whole),
}
_FUNCTIONS = {
    **{function.__name__: function for function in (len, int, float, str)},
    **{function.__name__: _on_a_list(function) for function in (abs, min, max, sum)},
}


def _compile(condition: str, names: Container[str]) -> tuple[ast.Expression, dict[str, Reference]]:
    """References become variables, so that a result is data and never part of the expression."""
    variables: dict[str, Reference] = {}
    source = ""
    for piece in split(condition, names):
        if isinstance(piece, Reference):
            variables[variable := f"reference_{len(variables)}_"] = piece
        source += piece if isinstance(piece, str) else variable
    return ast.parse(source.strip(), mode="eval"), variables


def condition_problem(condition: str, names: Container[str]) -> str | None:
    try:
        tree, variables = _compile(condition, names)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return f'"{condition}" is not a condition. Write it like ${{step.field}} == "done".'
    known = {*variables, *_CONSTANTS, *_FUNCTIONS}
    unknown = [node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id not in known]
    return f'"{condition}" has the unknown word {unknown[0]}. Put text in quotes.' if unknown else None


def holds(condition: str | bool, names: Container[str], look_up: Callable[[Reference], Any]) -> bool:
    if isinstance(condition, bool):
        return condition
    tree, variables = _compile(condition, names)
    for node in ast.walk(tree):
        # A quoted reference, as in "${job.state}" == "done", is its value as text.
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            node.value = _VARIABLE.sub(lambda match: as_text(plain_inside(look_up(variables[match[0]]))), node.value)

    def value_of(node: ast.Name) -> Any:
        if node.id not in variables:
            return _CONSTANTS[node.id]
        value = plain(look_up(reference := variables[node.id]))
        return _Parameter(value) if reference.name == "params" and isinstance(value, str) else value

    try:
        return bool(EvalWithCompoundTypes(_OPERATORS, dict(_FUNCTIONS), value_of).eval(condition, tree.body))
    except (InvalidExpression, TypeError, ValueError, LookupError, ArithmeticError) as error:
        raise ToolError(f'The condition "{condition}" cannot be worked out: {error}') from error
