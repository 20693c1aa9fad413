"""The sentences of a text, the words that carry its meaning, and names made of words."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable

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

LONGEST_NAME = 64
# What the best match of words adds to a cosine.
KEYWORD_WEIGHT = 0.3
TOKENIZER = "porter unicode61 remove_diacritics 2"


def sentences(text: str) -> list[str]:
    return [part.strip() for part in re.split(r"(?<=[.!?])\s+|(?<=[。！？])|\n", text) if part.strip()]  # noqa: RUF001


def terms(text: str) -> list[str]:
    """In lower case, once each."""
    return [word for word in dict.fromkeys(re.findall(r"[^\W_]+", text.lower())) if word not in FUNCTION_WORDS]


def stems(text: str) -> set[str]:
    return {word.removesuffix("s") if len(word) > 3 else word for word in terms(text)}


def overlap(first: str, second: str) -> float:
    """The share of all their words that two texts have in common."""
    return jaccard(stems(first), stems(second))


def jaccard(one: set[str], other: set[str]) -> float:
    return len(one & other) / (len(one | other) or 1)


def spaced(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower()


def mentions(request: str, cues: Iterable[str]) -> bool:
    """With no cues, every request does. A cue is the start of a word, so "refund" fits "refunded"."""
    found = [re.search(rf"(?i)(?<!\w){re.escape(cue)}", request) for cue in cues]
    return not found or any(found)


def valid_name(text: str) -> str:
    ascii_text = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    name = text if re.fullmatch(r"[\w-]+", text, re.ASCII) else re.sub(r"[^\w-]+", "_", ascii_text).strip("_")
    return name if 0 < len(name) <= LONGEST_NAME else with_digest(name or "tool", text)


def with_digest(name: str, identity: str) -> str:
    """The ending depends on the thing alone, and not on its neighbours or their order."""
    ending = hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:6]
    return f"{name[: LONGEST_NAME - len(ending) - 1]}_{ending}"
