"""Cuts text into sentences, passages and the words that carry its meaning."""

import re

from forethought.state.memories import Memory

PASSAGE_CHARACTERS = 240
# An index numbers a passage as its memory's id times this, plus its place.
MOST_PASSAGES = 256

FUNCTION_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about after again all also am an and any are as at be because been before being both but by can could did
        do does doing each either else for from had has have having he her here hers him his how i if in into is it its
        just me mine more most much my neither no nor not now of off on once only or other our ours out over own please
        same she should so some such than that the their theirs them then there these they this those through to too
        under until up us very was we were what when where which while who whom whose why will with would you your
        yours d ll m re s t ve""",
    )
)


def sentences(text: str) -> list[str]:
    return [part.strip() for part in re.split(r"(?<=[.!?])\s+|(?<=[。！？])|\n", text) if part.strip()]  # noqa: RUF001


def terms(text: str) -> list[str]:
    """In lower case, once each."""
    return [word for word in dict.fromkeys(re.findall(r"[^\W_]+", text.lower())) if word not in FUNCTION_WORDS]


def stems(text: str) -> set[str]:
    return {word.removesuffix("s") if len(word) > 3 else word for word in terms(text)}


def overlap(first: str, second: str) -> float:
    """The share of all their words that two texts have in common."""
    one, other = stems(first), stems(second)
    return len(one & other) / (len(one | other) or 1)


def passages(memory: Memory) -> list[str]:
    """One vector for a long message would blur its details."""
    found: list[str] = []
    for sentence in sentences(f"{memory.text}\n{memory.detail}"):
        if found and len(found[-1]) + len(sentence) < PASSAGE_CHARACTERS:
            found[-1] += f" {sentence}"
        else:
            found += re.findall(rf"\S.{{0,{PASSAGE_CHARACTERS * 2}}}(?!\S)|\S{{1,{PASSAGE_CHARACTERS}}}", sentence)
    return found[:MOST_PASSAGES]


def cut(text: str, size: int) -> str:
    return text if len(text) <= size else f"{text[:size]} [... the rest is left out]"


def one_line(text: str, size: int) -> str:
    return cut(" ".join(text.split()), size)
