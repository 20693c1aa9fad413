"""Arithmetic, bounded so that no expression can stall the process."""

import ast
import math
import operator
import statistics
from collections.abc import Callable
from typing import Any

from typing_extensions import TypedDict

from forethought.errors import ToolError
from forethought.tools.functions import tool

MAX_CHARACTERS = 10_000
MAX_DIGITS = 1000
MAX_COUNT = 10_000
FROM_MATH = (
    *("sqrt", "cbrt", "exp", "log", "log2", "log10", "floor", "ceil", "trunc", "gcd", "lcm", "hypot"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "degrees", "radians"),
)


class Calculation(TypedDict):
    value: float


@tool(effect="read")
def calculate(expression: str) -> Calculation:
    """Work out arithmetic such as round(sqrt(2) * 3^2, 2)."""
    from simpleeval import InvalidExpression

    if len(expression) > MAX_CHARACTERS:
        raise ToolError(f"The expression is longer than {MAX_CHARACTERS:,} characters. Use query_table for long sums.")
    try:
        # Replaced as text, because Python's ^ binds more loosely than + does. References may bring newlines.
        tree = ast.parse(" ".join(expression.replace("^", "**").split()), mode="eval")
        value = _evaluator().eval(expression, previously_parsed=tree.body)
        if isinstance(value, list):
            raise ValueError("it gives a list; write numbers without thousands separators")
        return {"value": _number(value)}
    except (RecursionError, MemoryError):
        raise ToolError("Cannot calculate an expression that is nested this deeply. Use sum([...]).") from None
    except (InvalidExpression, SyntaxError, ArithmeticError, ValueError, TypeError) as error:
        cause = error.msg if isinstance(error, SyntaxError) else str(error).rstrip(".")
        raise ToolError(
            f"Cannot calculate {expression[:200]!r}: {cause}. "
            f"Use numbers, + - * / // % ^, pi, e and these functions: {', '.join(_functions())}."
        ) from None


def _evaluator() -> Any:
    from simpleeval import DEFAULT_OPERATORS, SimpleEval

    arithmetic: dict[type, Callable[..., Any]] = {
        ast.Add: operator.add,
        ast.Sub: operator.sub,
        ast.Mult: operator.mul,
        ast.Div: operator.truediv,
        ast.FloorDiv: operator.floordiv,
        ast.Mod: operator.mod,
        ast.Pow: _power,
    }
    signs_and_tests = (ast.USub, ast.UAdd, ast.Not, ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE)
    operators: dict[type, Any] = {kind: DEFAULT_OPERATORS[kind] for kind in signs_and_tests}
    operators |= {kind: _on_numbers(function) for kind, function in arithmetic.items()}
    evaluator = SimpleEval(operators, _functions(), {"pi": math.pi, "e": math.e, "tau": math.tau})
    for kind in (ast.Attribute, ast.JoinedStr):
        del evaluator.nodes[kind]
    for sequence in (ast.List, ast.Tuple):
        evaluator.nodes[sequence] = lambda node: [evaluator.eval("", previously_parsed=item) for item in node.elts]
    return evaluator


def _functions() -> dict[str, Callable[..., Any]]:
    over_lists: dict[str, Callable[..., Any]] = {
        "min": min,
        "max": max,
        "sum": sum,
        "len": len,
        "mean": statistics.mean,
        "median": statistics.median,
        "stdev": statistics.stdev,
    }
    return {
        **{name: _on_list(function) for name, function in over_lists.items()},
        **{name: _on_numbers(getattr(math, name)) for name in FROM_MATH},
        **{name: _on_counts(getattr(math, name)) for name in ("factorial", "comb", "perm")},
        "ln": math.log,
        "abs": abs,
        "int": int,
        "float": float,
        "pow": _on_numbers(_power),
        "round": _round,
    }


def _number(value: Any) -> float:
    if not isinstance(value, int | float):
        raise TypeError(f"{str(value)[:40]!r} is not a real number")
    if not abs(value) < 10**MAX_DIGITS:
        raise OverflowError("the number is too large")
    return value


def _on_numbers(function: Callable[..., Any]) -> Callable[..., float]:
    return lambda *numbers: _number(function(*map(_number, numbers)))


def _on_list(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *items: function(items[0] if len(items) == 1 and isinstance(items[0], list) else items)


def _on_counts(function: Callable[..., int]) -> Callable[..., float]:
    def bounded(*counts: int) -> float:
        if any(count > MAX_COUNT for count in counts):
            raise OverflowError(f"counts go up to {MAX_COUNT:,}")
        return _number(function(*counts))

    return bounded


def _power(base: float, exponent: float) -> Any:
    if base and exponent * math.log10(abs(base)) > MAX_DIGITS:
        raise OverflowError("the number is too large")
    return base**exponent


def _round(number: float, digits: int | None = None) -> float:
    return round(number, None if digits is None else max(digits, -MAX_DIGITS))
