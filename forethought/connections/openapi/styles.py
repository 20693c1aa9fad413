"""OpenAPI's ways of writing a value into a path, a query, a header or a form."""

import json
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from forethought.state.operations import Parameter

Escape = Callable[[str], str]
_SEPARATORS = {"spaceDelimited": "%20", "tabDelimited": "%09", "pipeDelimited": "%7C"}


def escaped(text: str) -> str:
    return quote(text, safe="", errors="replace")


def scalar(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def as_pairs(parameter: Parameter, value: Any, escape: Escape) -> list[str]:
    """Each is `name=value`."""
    name = escape(parameter.name)
    if parameter.style == "deepObject":
        return _in_brackets(name, value, escape)
    parts = _parts(parameter, value, escape)
    if not parameter.explode:
        return [f"{name}={_SEPARATORS.get(parameter.style, ',').join(parts)}"]
    return parts if isinstance(value, dict) and parameter.style != "json" else [f"{name}={part}" for part in parts]


def as_segment(parameter: Parameter, value: Any, escape: Escape) -> str:
    if parameter.style == "matrix":
        return "".join(f";{pair}" for pair in as_pairs(parameter, value, escape))
    parts = _parts(parameter, value, escape)
    if parameter.style == "label":
        return "." + ("." if parameter.explode else ",").join(parts)
    return _SEPARATORS.get(parameter.style, ",").join(parts)


def _in_brackets(name: str, value: Any, escape: Escape) -> list[str]:
    """OpenAPI defines one level of an object. Servers that use this style read deeper ones, and lists, alike."""
    if not isinstance(value, dict | list):
        return [f"{name}={escape(scalar(value))}"]
    entries = value.items() if isinstance(value, dict) else enumerate(value)
    return [pair for key, inner in entries for pair in _in_brackets(f"{name}%5B{escape(str(key))}%5D", inner, escape)]


def _parts(parameter: Parameter, value: Any, escape: Escape) -> list[str]:
    if parameter.style == "json":
        return [escape(json.dumps(value, separators=(",", ":")))]
    if isinstance(value, dict):
        return [f"{escape(key)}{'=' if parameter.explode else ','}{escape(scalar(one))}" for key, one in value.items()]
    return [escape(scalar(item)) for item in (value if isinstance(value, list) else [value])]
