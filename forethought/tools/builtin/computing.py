"""A few lines of Python over earlier results, in Monty: another process, with no files, network or environment."""

import ast
from typing import Any

from typing_extensions import TypedDict

from forethought.errors import ToolError
from forethought.tools.functions import tool

MOST_SECONDS = 10
MOST_BYTES = 256_000_000
MOST_CHARACTERS = 20_000
IMPORTS = "import datetime, json, math, re"


class Computed(TypedDict):
    value: Any


@tool(effect="read")
def compute(code: str, data: dict[str, Any] | None = None) -> Computed:
    """Run a few lines of Python. Each key of data is a variable, and the last line's expression gives the value."""
    from pydantic_core import PydanticSerializationError, to_jsonable_python
    from pydantic_monty import CollectString, Monty, MontyError, MontyRuntimeError, ResourceLimits

    if problem := code_problem(code):
        raise ToolError(problem)
    if names := [name for name in data or {} if not name.isidentifier()]:
        raise ToolError(f'"{names[0]}" in data cannot name a variable. Use letters, digits and underscores.')
    limits: ResourceLimits = {
        "max_feed_duration_secs": MOST_SECONDS,
        "max_memory": MOST_BYTES,
        "max_total_sleep_secs": 0,
    }
    try:
        with Monty(max_processes=1) as pool, pool.checkout(limits=limits) as session:
            session.feed_run(IMPORTS)
            # What it prints must not reach the command's own output.
            value = session.feed_run(code, inputs=data, print_callback=CollectString())
        return {"value": to_jsonable_python(value)}
    except MontyRuntimeError as error:
        place = "".join(f" in line {frame.line}" for frame in error.traceback()[-1:])
        raise ToolError(f"The code failed{place}: {error.display('type-msg')[:500]}") from None
    except MontyError as error:
        raise ToolError(f"The code could not be run: {str(error)[:500]}") from None
    except (PydanticSerializationError, ValueError, TypeError) as error:
        raise ToolError(f"The value is not one that JSON can hold: {str(error)[:200]}") from None


def code_problem(code: str) -> str | None:
    if len(code) > MOST_CHARACTERS:
        return f"code is longer than {MOST_CHARACTERS:,} characters. Pass long values in data."
    try:
        statements = ast.parse(code).body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        hint = " A reference goes in data, under a name that the code uses." * ("${" in code)
        return f"code is not valid Python: {error}.{hint}"
    last = statements[-1] if statements else None
    if not isinstance(last, ast.Expr) or ast.unparse(last).startswith("print("):
        return "the last line of code must be an expression, which gives the value. Do not assign or print it."
    return None
