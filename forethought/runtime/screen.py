"""Applies the text rules, and records each one that fires."""

from dataclasses import dataclass
from typing import Literal

from forethought.errors import TextBlocked
from forethought.events.journal import Journal
from forethought.safety.text import screen_text
from forethought.state.rules import TextRule


@dataclass(frozen=True)
class Screen:
    rules: list[TextRule]
    journal: Journal

    def __call__(self, text: str, where: Literal["request", "answer", "prompt"] = "prompt") -> str:
        screened = screen_text(text, where, self.rules)
        for rule in screened.masked_by:
            self.journal.record("text.decision", where=where, action="mask", rule=rule)
        if screened.blocked_by:
            self.journal.record("text.decision", where=where, action="block", rule=screened.blocked_by)
            raise TextBlocked(f'The {where} is blocked by the rule "{screened.blocked_by}".')
        return screened.text
