"""A reply written in XML tags, for models with neither schemas nor tool calls.

An XML parser would not do: models leave `<` and `&` unescaped in code, and only the schema tells text from tags.
"""

import json
import re
from textwrap import dedent, indent
from typing import Any

from forethought.errors import UnreadableReply
from forethought.models.shapes import branches, has_type, is_free, simplify
from forethought.state.shapes import Schema

_RULES = """\
Write your reply in XML tags, not as JSON, in exactly the form below and with nothing after it.
Replace each word in capitals with a value. Leave out an optional tag that you do not need. Copy no comments.
Write text as it is, without quotes or escapes. Wrap text of several lines, or with tags in it, in <![CDATA[ and ]]>."""

_GAP = r"(?:\s|<!--(?:(?!-->).)*-->)*"
_OPENING = re.compile(_GAP + r"<([^<>/!][^<>]*?)\s*(/?)>", re.DOTALL)


def instructions(schema: Schema) -> str:
    return f"{_RULES}\n\n{_outline('reply', simplify(schema))}"


def read_tagged(text: str, schema: Schema) -> Any:
    return _Reader(text, text.index("<reply>") + len("<reply>")).value("reply", branches(simplify(schema)))


def _outline(name: str, schema: Schema) -> str:
    nested = [branch for branch in branches(schema) if "properties" in branch or "items" in branch]
    if not nested:
        words = dict.fromkeys(_placeholder(branch) for branch in branches(schema))
        return f"<{name}>{' | '.join(words)}</{name}>"
    forms = "\n<!-- or -->\n".join(_contents(branch) for branch in nested)
    short = len(nested) == 1 and "<!-- or -->" not in forms and len(forms) < 200
    return f"<{name}>{forms.replace(chr(10), '')}</{name}>" if short else f"<{name}>\n{indent(forms, ' ')}\n</{name}>"


def _contents(branch: Schema) -> str:
    if "items" in branch:
        return _outline("item", branch["items"]) + "<!-- repeat for each -->"
    return "\n".join(
        _outline(name, part) + ("" if name in branch["required"] else "<!-- optional -->")
        for name, part in branch["properties"].items()
    )


def _placeholder(branch: Schema) -> str:
    if "enum" in branch:
        return " | ".join(value if isinstance(value, str) else json.dumps(value) for value in branch["enum"])
    if is_free(branch):
        return "JSON"
    return {"string": "TEXT", "boolean": "true | false", "null": "null"}.get(branch["type"], "NUMBER")


class _Reader:
    def __init__(self, text: str, position: int) -> None:
        self._text = text
        self._position = position

    def value(self, name: str, shapes: list[Schema]) -> Any:
        """Read from after the opening tag to after the closing one. `shapes` are what the value may be."""
        objects = [shape for shape in shapes if "properties" in shape]
        items = [item for shape in shapes if "items" in shape for item in branches(shape["items"])]
        if (objects or items) and self._closes(name):
            return _empty(shapes)
        first = _OPENING.match(self._text, self._position)
        if first and items and (first[1] == "item" or not objects):
            return self._list(name, items)
        if first and objects:
            return self._object(name, objects)
        return self._leaf(name, shapes)

    def _list(self, name: str, shapes: list[Schema]) -> list[Any]:
        found = []
        while not self._closes(name):
            child, empty = self._open(name)
            found.append(_empty(shapes) if empty else self.value(child, shapes))
        return found

    def _object(self, name: str, shapes: list[Schema]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        while not self._closes(name):
            child, empty = self._open(name)
            if child in found:
                raise UnreadableReply(f"<{child}> comes twice in <{name}>")
            known = [shape for shape in shapes if child in shape["properties"]]
            parts = [part for shape in known for part in branches(shape["properties"][child])]
            value = found[child] = _empty(parts) if empty else self.value(child, parts)
            # A tool's name, once read, settles the types of its arguments.
            shapes = [shape for shape in known if value in shape["properties"][child].get("enum", [value])] or shapes
        return found

    def _leaf(self, name: str, shapes: list[Schema]) -> Any:
        closing = re.escape(f"</{name}>")
        if exact := self._take(rf"\s*<!\[CDATA\[(.*?)\]\]>\s*{closing}"):
            return _typed(exact[1], shapes)
        if not (plain := self._take(f"(.*?){closing}")):
            raise UnreadableReply(f"<{name}> is never closed")
        return _typed(dedent(plain[1]).strip() if plain[1].startswith("\n") else plain[1], shapes)

    def _open(self, parent: str) -> tuple[str, bool]:
        if not (tag := self._take(_OPENING.pattern)):
            raise UnreadableReply(f"<{parent}> holds something other than tags, or is never closed")
        return tag[1], bool(tag[2])

    def _closes(self, name: str) -> bool:
        return bool(self._take(_GAP + re.escape(f"</{name}>")))

    def _take(self, pattern: str) -> re.Match[str] | None:
        match = re.compile(pattern, re.DOTALL).match(self._text, self._position)
        if match:
            self._position = match.end()
        return match


def _empty(shapes: list[Schema]) -> Any:
    kinds = {shape.get("type") for shape in shapes}
    return [] if "array" in kinds else {} if "object" in kinds else ""


def _typed(text: str, shapes: list[Schema]) -> Any:
    if any(text.strip() in shape.get("enum", ()) for shape in shapes):
        return text.strip()
    try:
        value = json.loads(text)
    except ValueError:
        return text
    return value if any(shape.get("type") != "string" and has_type(value, shape) for shape in shapes) else text
