"""The values that a look-up may take on another try. Left free, a small model repeats the one that missed."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from forethought.memory.text import FUNCTION_WORDS
from forethought.planning.naming import is_code
from forethought.state.ledger import Entry
from forethought.state.shapes import Schema, types_of

MOST_KEYS = 60
_WORD = re.compile(r"\w[\w.@+-]*\w")


def untried_keys(tool: str, key: str, wanted: Schema, entries: Iterable[Entry], request: str) -> list[Any]:
    """From the results and the request. Codes that no step has used come before all else."""
    rows = list(entries)
    tried = {str(row.args.get(key)) for row in rows if row.tool == tool and row.started_at}
    used = {str(value) for row in rows if row.status == "done" for value in row.args.values()}
    found = [value for row in reversed(rows) if row.status == "done" for value in _values(row.result)]
    told = [word for word in _WORD.findall(request) if word.lower() not in FUNCTION_WORDS]
    values = [value for value in dict.fromkeys([*found, *told]) if value not in tried and _WORD.fullmatch(value)]
    if "integer" in types_of(wanted):
        return [int(value) for value in values if value.isdecimal()]
    has_missed = any(row.tool == tool and row.status == "failed" for row in rows)
    likely = [value for value in values if value not in used and (is_code(value) or value.isupper())]
    return likely if has_missed and set(likely) & set(found) else values


def _values(result: Any) -> Iterator[str]:
    if isinstance(result, dict | list):
        for inner in result.values() if isinstance(result, dict) else result:
            yield from _values(inner)
    elif type(result) in (str, int):
        yield str(result)
