"""Cuts text into sentences, passages and the words that carry its meaning."""

import re

from forethought.state.memories import Memory
from forethought.text.words import sentences

PASSAGE_CHARACTERS = 240
# An index numbers a passage as its memory's id times this, plus its place.
MOST_PASSAGES = 256


def passages(memory: Memory) -> list[str]:
    """One vector for a long message would blur its details."""
    found: list[str] = []
    for sentence in sentences(f"{memory.text}\n{memory.detail}"):
        if found and len(found[-1]) + len(sentence) < PASSAGE_CHARACTERS:
            found[-1] += f" {sentence}"
        else:
            found += re.findall(rf"\S.{{0,{PASSAGE_CHARACTERS * 2}}}(?!\S)|\S{{1,{PASSAGE_CHARACTERS}}}", sentence)
    return found[:MOST_PASSAGES]
