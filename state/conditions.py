"""The expressions of `when` and `until`, such as `${check.exit_code} == 0 and ${rows} != []`."""

import ast
import re
from collections.abc import Callable, Container
from typing import Any

from simpleeval import EvalWithCompoundTypes, InvalidExpression

from forethought.errors import ToolError
from forethought.state.references import Reference, as_text, split

_VARIABLE = re.compile(r"reference_\d+_")
_CONSTANTS = {"true": True, "false": False, "null": None}
_FUNCTIONS = {"len": len, "int": int, "float": float, "str": str, "abs": abs, "min": min, "max": max, "sum": sum}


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
            node.value = _VARIABLE.sub(lambda match: as_text(look_up(variables[match[0]])), node.value)

    def value_of(node: ast.Name) -> Any:
        return look_up(variables[node.id]) if node.id in variables else _CONSTANTS[node.id]

    try:
        return bool(EvalWithCompoundTypes(names=value_of, functions=dict(_FUNCTIONS)).eval(condition, tree.body))
    except (InvalidExpression, TypeError, ValueError, LookupError, ArithmeticError) as error:
        raise ToolError(f'The condition "{condition}" cannot be worked out: {error}') from error
