"""Makes outside text fit to show, in a terminal or on a page."""

import json
import re
import string
from typing import Any

# Control characters and direction overrides could disguise what a person is asked to approve.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_IN_A_TOKEN = f"{string.ascii_letters}{string.digits}_-."


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(value: Any, width: int = 100) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    text = printable(" ".join(text[: width * 4].split()))
    return text if len(text) <= width else f"{text[: width - 1]}…"


def whole_words(line: str, start: int, end: int) -> str:
    """A part of a line, with … where it is cut. It cuts no word in two, since half a token would not be masked."""
    part = line[start:end]
    if start and line[start - 1] in _IN_A_TOKEN:
        part = part.lstrip(_IN_A_TOKEN)
    if end < len(line) and line[end] in _IN_A_TOKEN:
        part = part.rstrip(_IN_A_TOKEN)
    return "…" * (start > 0) + part + "…" * (end < len(line))
