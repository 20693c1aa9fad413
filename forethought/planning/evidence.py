"""Finds the figures and codes in an answer that no result holds."""

import re
from collections.abc import Iterable
from itertools import permutations

from forethought.state.ledger import Entry
from forethought.state.references import as_text

_NUMBER = re.compile(r"(?<![\w.])\d+(?:,\d{3})*(?:\.\d+)?(?!\w*\d)")
_ANY_NUMBER = re.compile(r"\d+(?:\.\d+)?(?:e[-+]?\d+)?")
_FIELD = re.compile(r'"(\w+)": (\d+(?:\.\d+)?)')
ADDRESS = re.compile(r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+")
# Order numbers, addresses and the like: words that nobody could derive.
_IDENTIFIER = re.compile(rf"\b[A-Z]+-?\d{{2,}}\w*(?:-[A-Z\d]+\b)*|\b{ADDRESS.pattern}")
# Counts, ranks and list numbers are the answer's own.
_SMALL = 12
_MOST_PAIRED = 60


def unsupported_figures(answer: str, evidence: str) -> list[str]:
    """The figures and identifiers in the answer that the evidence neither holds nor simply gives."""
    written = [*_ANY_NUMBER.findall(evidence), *_NUMBER.findall(evidence)]
    known = {float(number.replace(",", "")) for number in written}
    if len(known) <= _MOST_PAIRED:
        pairs = list(permutations(known, 2))
        known |= {sum(known), *(c for a, b in pairs for c in (a + b, a - b, a * b, a / b if b else 0))}
    by_field: dict[str, list[float]] = {}
    for field, number in _FIELD.findall(evidence):
        by_field.setdefault(field, []).append(float(number))
    known |= {sum(numbers) / divisor for numbers in by_field.values() for divisor in (1, len(numbers))}
    figures = [text for text in _NUMBER.findall(answer) if not _is_among(text, known)]
    lowered = evidence.lower()
    names = [text for text in _IDENTIFIER.findall(answer) if text.lower() not in lowered]
    return list(dict.fromkeys([*figures, *names]))


def _is_among(text: str, known: set[float]) -> bool:
    figure = float(text.replace(",", ""))
    if figure <= _SMALL and "." not in text:
        return True
    last_place = 10.0 ** -len(text.partition(".")[2])
    return any(abs(figure - value * scale) < last_place for value in known for scale in (1, 100, 1000, 0.001))


def evidence_in(entries: Iterable[Entry], *texts: str) -> str:
    """A result's length counts too, since an answer may say how many there are."""
    parts = list(texts)
    for entry in entries:
        values = entry.result.values() if isinstance(entry.result, dict) else [entry.result]
        lengths = [len(value) for value in values if isinstance(value, list)]
        # The row that sums up a `for_each` repeats its items, which would then be added up twice.
        result = entry.result if entry.effect else None
        parts.append(as_text([entry.args, result, entry.error, lengths]).replace("\\n", " "))
    return "\n".join(parts)
