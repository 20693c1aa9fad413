"""Whether a text holds the facts that it should, and none of their rivals."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

# A tuple lists wordings of which one is enough.
Fact = str | float | Decimal | re.Pattern[str] | tuple["Fact", ...]

_NUMBER = re.compile(r"(?<![\w.])(?<!\w-)-?\d+(?:,\d{3})*(?:\.\d+)?")

DECLINES = re.compile(
    r"\b(cannot|(can|couldn)['\u2019]?t|(can|could) not|unable|impossible|unavailable|unsupported|failed|unknown"
    r"|invalid|no (such|tool|function|way|record|match|result|information)\w*|none of (the|my|these)"
    r"|no [\w -]{1,40} (found|exists|available|with)|(is|are|was|there['\u2019]s) no|(beyond|outside) (of )?(my|the))\b"
    r"|(\bnot|n['\u2019]t) ((a|be|been|currently|directly|seem to|appear to) )*"
    r"(able|possible|found|find|exist|have|available|support|provide|allow|offer|include|valid|recogni[sz]e|in )",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Mentions:
    facts: Sequence[Fact]
    rivals: Sequence[Fact] = ()

    def problems(self, text: str) -> list[str]:
        missing = [f"lacks {_shown(fact)}" for fact in self.facts if not holds(text, fact)]
        return missing + [f"has {_shown(rival)}" for rival in self.rivals if holds(text, rival)]


def mentions(*facts: Fact, but_not: Sequence[Fact] = ()) -> Mentions:
    return Mentions(facts, but_not)


def holds(text: str, fact: Fact) -> bool:
    """Words match whole, in any case. Numbers match by value, to two decimals or as many as the fact has."""
    if isinstance(fact, tuple):
        return any(holds(text, wording) for wording in fact)
    if isinstance(fact, re.Pattern):
        return bool(fact.search(text))
    if isinstance(fact, str):
        words = r"\s+".join(map(re.escape, fact.split()))
        return bool(re.search(rf"(?<![^\W_]){words}(?![^\W_])", text, re.IGNORECASE))
    wanted = Decimal(str(fact))
    slack = Decimal("0.5").scaleb(min(-2, int(wanted.as_tuple().exponent)))
    return any(abs(Decimal(number.replace(",", "")) - wanted) <= slack for number in _NUMBER.findall(text))


def _shown(fact: Fact) -> str:
    if isinstance(fact, tuple):
        return " or ".join(map(_shown, fact))
    if isinstance(fact, re.Pattern):
        return "a statement that it cannot be done" if fact is DECLINES else f"/{fact.pattern}/"
    return repr(fact) if isinstance(fact, str) else str(fact)
