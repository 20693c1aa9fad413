"""Fits outside text for a terminal, a page, a prompt or an error message."""

import difflib
import json
import re
from collections.abc import Iterable, Sequence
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


def cut(text: str, size: int) -> str:
    return text if len(text) <= size else f"{text[:size]} [... the rest is left out]"


def cut_line(text: str, size: int) -> str:
    return cut(" ".join(text.split()), size)


def excerpt(text: str, size: int) -> str:
    """Half a token would not be masked, so a cut moves out of a word."""
    if len(text) <= size:
        return text
    head, tail = text[: _past_word(text, size * 2 // 3, -1)], text[_past_word(text, len(text) - size // 3, 1) :]
    return f"{head}\n[... an excerpt: {len(text) - len(head) - len(tail)} characters are left out ...]\n{tail}"


def short_text(text: Any, size: int) -> str:
    line = " ".join(text.split()) if isinstance(text, str) else ""
    return line if len(line) <= size else f"{line[: size - 1]}…"


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to a message, with its leading space, or nothing."""
    by_lowercase = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower(), by_lowercase, n=1)
    return f' Did you mean "{by_lowercase[close[0]]}"?' if close else ""
