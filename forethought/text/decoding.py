"""Turns a file's bytes into text, for every reader, and gives changed text the same form again."""

import codecs
import re
from collections import Counter, defaultdict, deque
from dataclasses import dataclass

NOT_TEXT = "is not text in UTF-8, UTF-16 or Windows-1252. If it is text, save it as UTF-8"

LINE_END = re.compile(r"(\r\n|\r|\n)")


@dataclass(frozen=True)
class Decoded:
    # Without the BOM, and with the line ends as they are.
    text: str
    codec: str = "utf_8"
    bom: bytes = b""

    @property
    def is_assumed(self) -> bool:
        """Nothing in a file tells Windows-1252 from another code page."""
        return self.codec == "cp1252"

    def encode(self, text: str) -> bytes:
        return self.bom + text.encode(self.codec)


def decode(data: bytes) -> Decoded | None:
    """None for bytes that are no text."""
    from charset_normalizer import from_bytes

    # With no sample to score, the first of these that fits wins. Scoring takes some valid UTF-8 for Windows-1252.
    encodings = ["utf_8", "utf_16", "cp1252"]
    match = from_bytes(data, steps=1, chunk_size=0, cp_isolation=encodings, preemptive_behaviour=False).best()
    if match is None or "\0" in (text := str(match)):
        return None
    if match.encoding == "utf_16":
        return Decoded(text, "utf_16_be" if data.startswith(codecs.BOM_UTF16_BE) else "utf_16_le", data[:2])
    return Decoded(text, match.encoding, codecs.BOM_UTF8 if match.bom else b"")


def with_content(old: Decoded, content: str) -> str:
    """Content that has a CR has chosen its own line ends."""
    content = content.removeprefix("\ufeff") if old.bom else content
    if "\r" in content or "\r" not in old.text:
        return content
    return with_ends_of(old.text, content, Counter(LINE_END.findall(old.text)).most_common(1)[0][0])


def with_ends_of(old: str, new: str, usual: str) -> str:
    """Each bare LF becomes the end that its line had, and a new line's becomes the usual one."""
    was, now = LINE_END.split(old), LINE_END.split(new)
    by_line: dict[str, deque[str]] = defaultdict(deque)
    for line, end in zip(was[::2], was[1::2], strict=False):
        by_line[line].append(end)
    for place in range(1, len(now), 2):
        known = by_line.get(now[place - 1])
        end = known.popleft() if known else was[place] if len(was) == len(now) else usual
        # After a CR, the LF of an empty line would be read as the second half of a CRLF.
        would_join = place > 1 and (now[place - 2], now[place - 1], end) == ("\r", "", "\n")
        if now[place] == "\n":
            now[place] = "\r" if would_join else end
    return "".join(now)
