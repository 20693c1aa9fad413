"""Writes referenced values into an expression or into SQL as literals, so that none is ever read as code.

The text that results is the call's argument: what a person approves and the trace shows is what runs.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

from forethought.errors import ToolError
from forethought.state.references import Reference, as_text, plain_inside
from forethought.state.scalars import is_number, number_in, plain

Pieces = Sequence[str | Reference]
LookUp = Callable[[Reference], Any]

# Stands for each reference while the text around it is read.
_HOLE = "\0"
_PYTHON_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\0""", re.DOTALL)
_SQL_TOKEN = re.compile(
    r"""(?P<comment>--[^\r\n]*|/\*.*?\*/)
      | (?P<escapes>\b[eE]'(?:[^'\\]|\\.|'')*')
      | (?P<quoted>'(?:[^']|'')*'|"(?:[^"]|"")*")
      | (?P<dollars>(?P<tag>\$\w*\$).*?(?P=tag))
      | \0""",
    re.DOTALL | re.VERBOSE,
)
_IN_LIST = re.compile(r"\bin\s*\(\s*\0\s*\)", re.IGNORECASE)
# Where a column's name is expected. Text there would be the same constant in every row, and no error.
_AS_A_COLUMN = re.compile(
    r"""(?: \b(?:select|distinct|by)\s+(?:[\w."\0]+\s*,\s*){0,20}
              (?=\0\s*(?:[,;)]|\Z|(?!(?:as|i?like|in|is|not)\b)[a-z]))
          | ,\s*(?=\0\s+(?:from|asc|desc)\b)
          | \b(?:count|sum|avg|min|max|median|mode|list|first|last|any_value|string_agg)\s*\(\s*(?=\0\s*[,)])
          | \b(?:where|and|or|not|when)[\s(]+(?=\0\s*(?:is\b|(?:[=<>!]+|(?:not\s+)?(?:i?like|in\s*\())\s*['\d\0]))
        )""",
    re.IGNORECASE | re.VERBOSE,
)
# What a command, a file or a person gives has no type of its own.
_RAW_TEXT = ("stdout", "text", "answer")


def expression_with(pieces: Pieces, look_up: LookUp) -> str:
    text, references = _with_holes(pieces)
    left = iter(references)

    def filled(token: re.Match[str]) -> str:
        if token[0] != _HOLE:
            return re.sub(_HOLE, lambda _: _python_escaped(as_text(plain_inside(look_up(next(left))))), token[0])
        if (value := plain(look_up(reference := next(left)))) is None:
            raise ToolError(f"{reference} is null, and a calculation needs a number.")
        return _set_apart(_python_literal(value), token)

    return _all_filled(_PYTHON_TOKEN.sub(filled, text))


def sql_with(pieces: Pieces, look_up: LookUp) -> str:
    text, references = _with_holes(pieces)
    left = iter(references)
    in_lists = {text.index(_HOLE, found.start()) for found in _IN_LIST.finditer(text)}
    as_columns = {found.end() for found in _AS_A_COLUMN.finditer(text)}

    def inside(token: re.Match[str]) -> str:
        reference = next(left)
        if token["comment"]:
            return reference.name
        value, quote = as_text(plain_inside(look_up(reference))), token[0][-1]
        if _HOLE in value or (token["dollars"] and "$" in value):
            raise ToolError(f"{reference} has a character that SQL cannot hold there. Write it as '{reference}'.")
        value = value.replace("\\", "\\\\") if token["escapes"] else value
        return value.replace(quote, quote * 2)

    def filled(token: re.Match[str]) -> str:
        if token[0] != _HOLE:
            return re.sub(_HOLE, lambda _: inside(token), token[0])
        reference = next(left)
        value = _sql_value(reference, look_up(reference))
        if isinstance(value, str) and token.start() in as_columns:
            raise ToolError(f"""{reference} is text. Write "{reference}" for a column, or '{reference}' for a value.""")
        if isinstance(value, list) and token.start() in in_lists:
            # Unlike a row of literals, this may be empty.
            return f"SELECT unnest({_sql_literal(value)})"
        return _set_apart(_sql_literal(value), token)

    return _all_filled(_SQL_TOKEN.sub(filled, text))


# By built-in tool and argument.
LITERALS = {("calculate", "expression"): expression_with, ("query_table", "sql"): sql_with}


def _with_holes(pieces: Pieces) -> tuple[str, list[Reference]]:
    text = "".join(_all_filled(piece) if isinstance(piece, str) else _HOLE for piece in pieces)
    return text, [piece for piece in pieces if isinstance(piece, Reference)]


def _all_filled(text: str) -> str:
    if _HOLE in text:
        raise ToolError("An expression or a query cannot hold the NUL character.")
    return text


def _set_apart(literal: str, token: re.Match[str]) -> str:
    """In brackets, if it has a sign or would run into a neighbour: -3^2 is -9, and 1-${n} must not start a comment."""
    neighbours = token.string[max(token.start() - 1, 0) : token.end() + 1]
    return f"({literal})" if literal.startswith("-") or re.search(r"""[\w.'"]|\0\0""", neighbours) else literal


def _python_literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_python_literal, value))}]"
    if isinstance(value, str) and (number := number_in(value)) is not None:
        return repr(number)
    return repr(value) if value is None or isinstance(value, int | float) else f"'{_python_escaped(as_text(value))}'"


def _python_escaped(text: str) -> str:
    """The calculator rewrites ^ and runs of white space before it parses."""
    return re.sub(r"""[\\'"^\0]|[^\S ]|(?<!\S) | (?!\S)""", lambda found: f"\\u{ord(found[0]):04x}", text)


def _sql_value(reference: Reference, value: Any) -> Any:
    is_untyped = reference.name == "params" or any(part in _RAW_TEXT for part in reference.path[-1:])
    # With a zero in front it is a code, such as 00123.
    if is_untyped and isinstance(value, str) and not re.match(r"\s*0[0-9]", value) and is_number(number_in(value)):
        return number_in(value)
    return plain(value)


def _sql_literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_sql_literal, value))}]"
    if value is None or isinstance(value, int | float):
        return as_text(value)
    return "'" + as_text(value).replace("'", "''") + "'"
