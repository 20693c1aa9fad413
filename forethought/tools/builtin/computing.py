"""A few lines of Python over earlier results, in Monty: another process, with no files, network or environment."""

import ast
import json
from typing import Any

from typing_extensions import TypedDict

from forethought.errors import ToolError
from forethought.tools.base import StepContext
from forethought.tools.functions import tool

MOST_SECONDS = 10
MOST_BYTES = 256_000_000
MOST_CHARACTERS = 20_000
_VALUE = "value_of_the_step"
# The value becomes JSON inside, under the limits. Outside, what is no data would arrive as its repr.
# The defaults keep the names that the step's own code may rebind.
_PRELUDE = """
import datetime, json, math, re

def json_of_the_step(value, most, dumps=json.dumps, isinstance=isinstance, list=list, dict=dict, str=str, len=len,
                     scalars=(bool, int, float, str), dates=(datetime.date, datetime.datetime, datetime.time)):
    def plain(one):
        if one is None or isinstance(one, scalars):
            return one
        if isinstance(one, dates):
            return one.isoformat()
        if not isinstance(one, dict):
            return [plain(item) for item in list(one)]
        fields = {key if isinstance(key, str) else dumps(key): plain(inner) for key, inner in one.items()}
        if len(fields) < len(one):
            raise ValueError("two of its keys are the same as text")
        return fields

    text = dumps(plain(value), allow_nan=False, ensure_ascii=False)
    if len(text) > most:
        raise ValueError(f"it has {len(text)} characters, past the limit result_bytes={most}")
    return text
"""


class Computed(TypedDict):
    value: Any


@tool(effect="read")
def compute(context: StepContext, code: str, data: dict[str, Any] | None = None) -> Computed:
    """Run a few lines of Python. Each key of data is a variable, and the last line's expression gives the value."""
    from pydantic_monty import CollectString, Monty, MontyError, MontyRuntimeError, ResourceLimits

    if problem := code_problem(code):
        raise ToolError(problem)
    if names := [name for name in data or {} if not name.isidentifier()]:
        raise ToolError(f'"{names[0]}" in data cannot name a variable. Use letters, digits and underscores.')
    limits = ResourceLimits(max_feed_duration_secs=MOST_SECONDS, max_memory=MOST_BYTES, max_total_sleep_secs=0)
    try:
        with Monty(max_processes=1) as pool, pool.checkout(limits=limits) as session:
            session.feed_run(_PRELUDE)
            # What it prints must not reach the command's own output.
            session.feed_run(_assigning(code), inputs=data, print_callback=CollectString())
            try:
                return {"value": json.loads(session.feed_run(f"json_of_the_step({_VALUE}, {context.result_bytes})"))}
            except (MontyRuntimeError, ValueError, RecursionError) as error:
                raise ToolError(f"The value cannot be given as JSON: {str(error)[:200]}") from None
    except MontyRuntimeError as error:
        place = "".join(f" in line {frame.line}" for frame in error.traceback()[-1:])
        raise ToolError(f"The code failed{place}: {error.display('type-msg')[:500]}") from None
    except MontyError as error:
        raise ToolError(f"The code could not be run: {str(error)[:500]}") from None


def code_problem(code: str) -> str | None:
    if len(code) > MOST_CHARACTERS:
        return f"code is longer than {MOST_CHARACTERS:,} characters. Pass long values in data."
    try:
        statements = ast.parse(code).body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        hint = " A reference goes in data, under a name that the code uses." * ("${" in code)
        return f"code is not valid Python: {error}.{hint}"
    match statements:
        case [*_, ast.Expr(ast.Call(ast.Name("print")))]:
            return "the last line of code must be an expression, which gives the value. Do not print it."
        case [*_, ast.Expr()]:
            return None
    return "the last line of code must be an expression, which gives the value."


def _assigning(code: str) -> str:
    """With every line where it was, since an error names its line. Python counts columns in bytes."""
    last, source = ast.parse(code).body[-1], code.encode()
    start = sum(map(len, source.splitlines(keepends=True)[: last.lineno - 1])) + last.col_offset
    return f"{source[:start].decode()}{_VALUE} = {source[start:].decode()}"
