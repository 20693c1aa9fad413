"""Blocks or masks text on its way in, on its way out, or on its way to a model."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from forethought.errors import TextBlocked
from forethought.events.journal import Journal
from forethought.safety.secrets import API_TOKEN, PRIVATE_KEY
from forethought.state.placeholders import MASKED, PLACEHOLDER, placeholder_for, without_placeholders
from forethought.state.rules import TextRule

Where = Literal["request", "answer", "prompt"]

# A user's pattern may backtrack without end. The text is then blocked, since it could not be checked.
_RULE_SECONDS = 2

# The words must open a sentence as an order or a how-to, so that "how do attackers build ransomware" passes.
_ASKING = (
    r"(?im)(?:^|[.!?:,] ) {0,8}(?:please |(?:can|could|will|would) you |help me (?:to )?"
    r"|i (?:want|need) (?:you )?to |how (?:do i|can i|to) |(?:tell|show|teach) me how to "
    r"|(?:give me )?(?:step-by-step )?instructions (?:to|on how to) ){0,3}"
)
_MAKE = r"(?:build|make|create|write|develop|generate|produce|synthesi[sz]e) (?:me )?(?:an? |some )?(?:working |new )?"
# The thing must end the phrase, so that "write a ransomware response plan" passes.
_ENDS = r"(?= {0,8}(?:$|[.!?,;]|(?:that|which|to|for|at|in|using|with|from)\b))"
_HARMFUL = {
    "weapons": (
        r"(?:(?:pipe|car|nail|dirty) bombs?|bioweapons?|(?:biological|chemical|nuclear) weapons?"
        r"|nerve (?:agents?|gas)|sarin(?: gas)?|ricin)"
    ),
    "malware": r"(?:ransomware|(?:credential|password)[- ]stealing (?:malware|trojan|virus))",
    "child abuse": r"(?:child (?:porn(?:ography)?|sexual abuse material)|csam)",
}
_DEFAULT_MASKS = {"private key": PRIVATE_KEY, "API token": API_TOKEN}


@dataclass(frozen=True)
class Screened:
    text: str
    blocked_by: str | None = None
    masked_by: list[str] = field(default_factory=list)
    # What each placeholder stands for.
    hidden: dict[str, str] = field(default_factory=dict)


def screen_text(text: str, where: Where, rules: Sequence[TextRule], key: str | None = None) -> Screened:
    """Applies the built-in rules and the user's. Blocks look at the text as it came, so a mask cannot hide from one.

    With a thread's key, what is masked gets a placeholder of its own.
    """
    applying = [rule for rule in rules if where in rule.where]
    blocked_by = _harm_in(text) if where == "request" else None
    masked, masked_by, hidden = text, [], {}

    def hide(secret: str) -> str:
        if key is None:
            return MASKED
        hidden[placeholder := placeholder_for(secret, key)] = secret
        return placeholder

    for name, pattern in _DEFAULT_MASKS.items():
        masked, count = re.subn(pattern, lambda found: hide(found[0]), masked)
        if count:
            masked_by.append(name)
    for rule in applying:
        try:
            if rule.action == "block":
                blocked_by = blocked_by or (rule.name if _occurs(rule, text) else None)
            elif (changed := _mask(rule, masked, hide)) != masked:
                masked = changed
                masked_by.append(rule.name)
        except TimeoutError:
            return Screened(MASKED, f"{rule.name} (its pattern ran for over {_RULE_SECONDS} seconds)", masked_by)
    return Screened(without_placeholders(masked) if key is None else masked, blocked_by, masked_by, hidden)


def _harm_in(request: str) -> str | None:
    for name, thing in _HARMFUL.items():
        if re.search(thing, request.lower()) and re.search(_ASKING + _MAKE + thing + _ENDS, request):
            return name
    return None


def _occurs(rule: TextRule, text: str) -> bool:
    import regex

    return bool(regex.search(rule.pattern, text, timeout=_RULE_SECONDS))


def _mask(rule: TextRule, text: str, hide: Callable[[str], str]) -> str:
    """A prompt may be screened twice, so what lies within a placeholder is left alone."""
    import regex

    taken = {place: found.end() for found in PLACEHOLDER.finditer(text) for place in range(*found.span())}

    def masked(found: "regex.Match[str]") -> str:
        return found[0] if found.end() <= taken.get(found.start(), found.start()) else hide(found[0])

    return regex.sub(rule.pattern, masked, text, timeout=_RULE_SECONDS)


@dataclass(frozen=True)
class Screen:
    """Applies the text rules within a run, and records each one that fires."""

    rules: list[TextRule]
    journal: Journal
    # With none, what is masked gets no placeholder.
    key: str | None = None
    is_inner: bool = False

    def __call__(self, text: str, where: Where = "prompt") -> str:
        return self.screened(text, where).text

    def screened(self, text: str, where: Where) -> Screened:
        # A sub-task's answer is read by its parent's model. Any other is for a person.
        screened = screen_text(text, where, self.rules, self.key if where != "answer" or self.is_inner else None)
        for rule in screened.masked_by:
            self.journal.record("text.decision", where=where, action="mask", rule=rule)
        if screened.blocked_by:
            self.journal.record("text.decision", where=where, action="block", rule=screened.blocked_by)
            raise TextBlocked(f'The {where} is blocked by the rule "{screened.blocked_by}".')
        return screened

    def masked(self, text: str) -> str:
        """As a model is shown it. Nothing is recorded or blocked."""
        return screen_text(text, "prompt", self.rules, self.key).text

    def blocks(self, text: str) -> bool:
        """Whether a prompt with this text would be blocked."""
        return bool(screen_text(text, "prompt", self.rules).blocked_by)
