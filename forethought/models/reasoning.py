"""Takes a model's reasoning off the front of its reply, where a server has left it in the text."""

import json
import re
from contextlib import suppress

_OPENED = re.compile(r"\A\s*<think>.*?(</think>|\Z)", re.DOTALL)
# In code or in quotes, or after its opening tag, the tag is something that the reply speaks of.
_CLOSING = re.compile(r"""```.*?```|[`"']</think>[`"']|<think>.*?</think>|(?P<lone></think>)""", re.DOTALL)


def without_reasoning(raw: str) -> str:
    """A chat template may end with the opening tag, so that the reply has only the closing one."""
    if opened := _OPENED.match(raw):
        return raw[opened.end() :].strip()
    text = raw.strip()
    while "</think>" in text and not _is_one_piece(text) and (end := _end_of_reasoning(text)):
        text = text[end:].strip()
    return text


def _end_of_reasoning(text: str) -> int | None:
    return next((found.end() for found in _CLOSING.finditer(text) if found["lone"]), None)


def _is_one_piece(text: str) -> bool:
    """Whether it is all one JSON value or one <reply>, in which the tag can only be data."""
    with suppress(ValueError, RecursionError):
        json.loads(text, strict=False)
        return True
    return text.startswith("<reply>") and text.endswith("</reply>") and text.count("</reply>") == 1
