"""Scores an answer by the evidence behind it, in code."""

import re
from collections.abc import Iterable
from itertools import permutations

from forethought.state.ledger import Entry
from forethought.state.references import as_text
from forethought.state.run import Confidence

_NUMBER = re.compile(r"(?<![\w.])\d+(?:,\d{3})*(?:\.\d+)?(?!\w*\d)")
_ANY_NUMBER = re.compile(r"\d+(?:\.\d+)?(?:e[-+]?\d+)?")
_FIELD = re.compile(r'"(\w+)": (\d+(?:\.\d+)?)')
# Order numbers, addresses and the like: words that nobody could derive.
_IDENTIFIER = re.compile(r"\b[A-Z]+-?\d{2,}\w*|\b[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+")
# The words that the prompt asks for, and those that models use instead. A fixed prefix is no good: a small model
# then puts it before right answers too.
_NOT_ENOUGH = re.compile(
    r"need more steps"
    r"|\b(results?|information|steps?|provided data) (provided )?do(es)? not (include|contain|provide|specify)"
    r"|\bnot (provided|specified|available|included|mentioned) in the (provided |given )?(results?|information|steps)",
    re.IGNORECASE,
)
# Counts, ranks and list numbers are the answer's own.
_SMALL = 12
_MOST_PAIRED = 60


def says_not_enough(answer: str) -> bool:
    return bool(_NOT_ENOUGH.search(answer))


def unsupported_claims(answer: str, evidence: str) -> list[str]:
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


def score_answer(entries: Iterable[Entry], unsupported: list[str], incomplete: bool) -> Confidence:
    own = [entry for entry in entries if entry.is_own and entry.tool != "plan"]
    rows = [entry for entry in own if entry.key.removesuffix("/fallback") == entry.step_id]
    done = [entry.step_id for entry in rows if entry.status == "done"]
    lost = [entry.step_id for entry in rows if entry.status in ("failed", "denied") and entry.step_id not in done]
    score, reasons = (0.9, [f"It rests on {len(done)} finished step{'s' * (len(done) > 1)}."]) if done else (0.6, [])
    if not done:
        reasons.append("No tool's result stands behind it.")
    if lost:
        score -= 0.15
        reasons.append(f"Some steps did not succeed: {', '.join(lost)}.")
    if unsupported:
        score = min(score, 0.4)
        reasons.append(f"No result holds {', '.join(unsupported[:5])}.")
    if incomplete:
        score = min(score, 0.2)
        reasons.append("The request was not met in full.")
    return Confidence(score=round(score, 2), reasons=reasons, steps=done)
