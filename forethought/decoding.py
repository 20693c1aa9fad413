"""Turns a file's bytes into text, for every reader, and gives changed text the same form again."""

import codecs
from dataclasses import dataclass

NOT_TEXT = "is not text in UTF-8, UTF-16 or Windows-1252. If it is text, save it as UTF-8"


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
