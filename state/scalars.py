"""Numbers and booleans that arrive as text, from a file, a command line or a command's output."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

# Where a value is inside lists and mappings.
Place = list[str | int]

_WHOLE = re.compile(r"[-+]?[0-9]{1,1000}")
_REAL = re.compile(r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?")


def number_in(text: str) -> int | float | None:
    text = text.strip()
    if _WHOLE.fullmatch(text):
        return int(text)
    return float(text) if _REAL.fullmatch(text) and math.isfinite(float(text)) else None


def boolean_in(text: str) -> bool | None:
    return {"true": True, "false": False}.get(text.strip().lower())


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


class Spelled(str):
    """A number or a boolean that JSON would spell otherwise, such as 3.10. In text it stays as it was written."""

    __slots__ = ()

    @property
    def value(self) -> bool | int | float | None:
        return boolean_in(self) if (number := number_in(self)) is None else number


def scalar(text: str) -> Any:
    """What the text of a number or a boolean stands for, with nothing lost."""
    value = Spelled(text).value
    if value is None:
        return text
    return value if json.dumps(value) == text else Spelled(text)


def plain(value: Any) -> Any:
    """With the value of each `Spelled` in its place."""
    if isinstance(value, dict):
        return {key: plain(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(plain, value))
    return value.value if isinstance(value, Spelled) else value


def spelled_places(value: Any) -> Iterator[Place]:
    """JSON stores a `Spelled` as text, so its place is stored beside it."""
    if isinstance(value, Spelled):
        yield []
    elif isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from ([key, *place] for place in spelled_places(inner))


def restore_spelled(holder: Any, places: list[Place]) -> None:
    """The inverse of `spelled_places`. It changes `holder`, and passes over a place that has no text any more."""
    for *way, last in places:
        try:
            inner = holder
            for key in way:
                inner = inner[key]
            if isinstance(inner[last], str) and Spelled(inner[last]).value is not None:
                inner[last] = Spelled(inner[last])
        except (LookupError, TypeError):
            continue
