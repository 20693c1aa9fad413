"""Takes a model's reasoning off the front of its reply, where a server has left it in the text."""

import json
import re
from contextlib import suppress

_OPENED = re.compile(r"\A\s*<think>.*?(</think>|\Z)", re.DOTALL)
_ON_ITS_OWN = re.compile(r"(?m)^</think>[ \t\r]*$")
# In code or in quotes, or on one line with its opening tag, the tag is something that the reply speaks of.
_OUTSIDE_FENCES = r"""`[^`\n]*`|["'][^\s"']*</think>[^\s"']*["']|<think>.*?</think>|(?P<lone></think>)"""


def without_reasoning(raw: str, prompt: str = "") -> str:
    """A chat template may end with the opening tag, so that the reply has only the closing one."""
    if opened := _OPENED.match(raw):
        return raw[opened.end() :].strip()
    text = raw.strip()
    while "</think>" in text and not _is_one_piece(text) and (end := _end_of_reasoning(text, prompt)):
        text = text[end:].strip()
    return text


def _end_of_reasoning(text: str, prompt: str) -> int | None:
    if "</think>" in prompt:
        # The reply may be copying it, so only the way that templates write it counts, if the prompt has it otherwise.
        found = None if _ON_ITS_OWN.search(prompt) else _ON_ITS_OWN.search(text)
        return found.end() if found else None
    fences = "" if text.count("```") % 2 else "(?s:```.*?```)|"
    return next((found.end() for found in re.finditer(fences + _OUTSIDE_FENCES, text) if found["lone"]), None)


def _is_one_piece(text: str) -> bool:
    """Whether it is all one JSON value or one <reply>, in which the tag can only be data."""
    with suppress(ValueError, RecursionError):
        json.loads(text, strict=False)
        return True
    return text.startswith("<reply>") and text.endswith("</reply>") and text.count("</reply>") == 1
