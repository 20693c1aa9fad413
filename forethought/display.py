"""Makes outside text fit to show, in a terminal or on a page."""

import json
import re
from collections.abc import Sequence
from typing import Any

# Control characters and direction overrides could disguise what a person is asked to approve.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_IN_A_TOKEN = re.compile(r"[\w.-]+", re.ASCII)
_LONGEST_TOKEN = 500


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(value: Any, width: int = 100) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    text = printable(" ".join(text[: width * 4].split()))
    return text if len(text) <= width else f"{text[: width - 1]}…"


def listed(items: Sequence[object], most: int = 3) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + more


def whole_words(line: str, start: int, end: int) -> str:
    """A part of a line, with … where it is cut. Half a token would not be masked, so a cut moves out of a word."""
    start, end = _past_word(line, start, -1), _past_word(line, min(end, len(line)), 1)
    return "…" * (start > 0) + line[start:end] + "…" * (end < len(line))


def _past_word(line: str, cut: int, step: int) -> int:
    for place in range(cut, cut + step * _LONGEST_TOKEN, step):
        if not 0 < place < len(line) or not _IN_A_TOKEN.fullmatch(line, place - 1, place + 1):
            return place
    return cut
