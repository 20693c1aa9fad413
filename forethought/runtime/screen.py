"""Applies the text rules, and records each one that fires."""

from dataclasses import dataclass

from forethought.errors import TextBlocked
from forethought.events.journal import Journal
from forethought.safety.text import Screened, Where, screen_text
from forethought.state.rules import TextRule


@dataclass(frozen=True)
class Screen:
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
