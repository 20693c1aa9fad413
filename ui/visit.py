"""What a browser tab keeps while it stays on one page: the outcomes of its actions, and what its lists have shown.

Streamlit may cut a script short at any use of `st.session_state`, if another click has come. So an action holds this
plain object from the time that its button was drawn, and what it has done is on record whatever comes next.
"""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import streamlit as st

from forethought import ForethoughtError
from forethought.ui.runner import sentence

Tone = Literal["bad", "warn", "good", "info"]
# The place of what is said at the top of a page.
PAGE = "page"
# The same action again within this time is the second half of a double click.
REPEAT_SECONDS = 2


@dataclass(frozen=True)
class Outcome:
    text: str
    tone: Tone = "good"


Work = Callable[[], Outcome | str | None]


@dataclass(frozen=True)
class Move:
    """A change of the query, made on one page."""

    page: str
    before: dict[str, str]
    changes: Mapping[str, str | None]
    at: float


@dataclass
class Visit:
    address: tuple[str, str | None] = ("", None)
    # By place on the page.
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    kept: dict[str, Any] = field(default_factory=dict)
    # The page and the query that an action has asked for, and what is to be said there.
    destination: tuple[str, dict[str, str]] | None = None
    greeting: Outcome | None = None
    last_move: Move | None = None
    # The thread and the turn that were last in view, on any page.
    looked_at: tuple[str, int | None] | None = None
    _last: tuple[object, float] = (None, 0)

    def arrive(self, page: str, thread: str | None) -> None:
        if (page, thread) != self.address:
            self.address, self.outcomes, self.kept = (page, thread), {}, {}
        if self.greeting:
            self.outcomes[PAGE], self.greeting = self.greeting, None

    def perform(self, place: str, action: object, work: Work) -> None:
        """Once, and its outcome then stands at that place. `action` tells it from any other."""
        if action == self._last[0] and time.monotonic() - self._last[1] < REPEAT_SECONDS:
            return
        self.outcomes.pop(place, None)
        try:
            if said := work():
                self.outcomes[place] = Outcome(said) if isinstance(said, str) else said
        except ForethoughtError as error:
            self.outcomes[place], action = Outcome(sentence(error), "bad"), None
        finally:
            self._last = action, time.monotonic()

    def may_repeat(self) -> None:
        """The last action has done nothing."""
        self._last = None, 0


def current_visit() -> Visit:
    visit: Visit = st.session_state.setdefault("visit", Visit())
    return visit
