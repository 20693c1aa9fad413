"""One thing that waits for a person, as it was when it was read, and what they have said to it in this tab."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any

from forethought import Change, Decision, Pending, Result
from forethought.state.ledger import step_of
from forethought.text.display import one_line
from forethought.ui.components.html import now
from forethought.ui.runner import Runner
from forethought.ui.visit import Outcome, current_visit

_SAID = {"approve": "Approved", "allow": "Allowed for this thread", "reject": "Rejected", "answer": "Answered"}
_SAID_OF_A_DOUBT = {"approve": "Run again", "reject": "Given up", "answer": "Marked as having happened"}


@dataclass(frozen=True)
class Card:
    result: Result
    pending: Pending
    change: Change | None
    # Its place. A step that asks again after a decision gets another, and any other new question takes the old one's.
    key: str
    # A decision must not reach what was asked after this.
    read_at: float = field(compare=False)

    @property
    def version(self) -> str:
        """Of all that it shows."""
        return _digest(self.pending.model_dump(), self.change and self.change.model_dump())

    @property
    def is_review(self) -> bool:
        return self.pending.step.startswith("plan/") and self.pending.rule == "review"


@dataclass(frozen=True)
class Decided:
    card: Card
    said: str
    # The other cards that were in view.
    beside: frozenset[str]
    # The arguments that the person has changed.
    args: dict[str, Any] | None


def decisions_made() -> dict[str, Decided]:
    made: dict[str, Decided] = current_visit().kept.setdefault("decided", {})
    return made


def cards_of(runner: Runner, result: Result, read_at: float) -> dict[str, Card]:
    """By key, in the plan's order."""
    places, made, cards = {step.id: place for place, step in enumerate(result.plan.steps)}, decisions_made(), {}
    # The word on a whole plan comes first, and item 9 of a step before its item 10.
    for one in sorted(result.pending, key=lambda one: (places.get(step_of(one.step), -1), len(one.step), one.step)):
        key = _digest(result.run_id, one.step)
        while key in made and made[key].card.pending != one:
            key = _digest(key)
        if key not in made:
            has_a_file = one.kind == "approval" and "path" in one.args
            change = runner.call(runner.agent.outputs.change(result.thread_id, one.step)) if has_a_file else None
            cards[key] = Card(result, one, change, key, read_at)
    return cards


def decide(runner: Runner, made: dict[str, Decided], in_view: frozenset[str], *chosen: tuple[Card, Decision]) -> None:
    """For cards of one run."""
    first = chosen[0][0]
    runner.resume(first.result.thread_id, *(decision for _, decision in chosen), as_of=first.read_at)
    for card, decision in chosen:
        words = _SAID_OF_A_DOUBT if card.pending.kind == "in_doubt" else _SAID
        said = words[decision.action] + " with your changes" * bool(decision.args)
        made[card.key] = Decided(card, f"{said} at {now()}.", in_view, decision.args)


def outcome_of(card: Card, run: Result | None) -> Outcome:
    """Of a card that no longer waits. `run` is its run as that is now, unless it has been deleted."""
    said = made.said if (made := decisions_made().get(card.key)) else "It no longer waits."
    if run is None:
        return Outcome(f"{said} Its thread has been deleted.", "info")
    step = next((step for step in run.plan.steps if step.id == step_of(card.pending.step)), None)
    if step and step.status == "failed":
        return Outcome(f"{said} The step failed: {one_line(step.error or '', 200)}", "bad")
    if step and step.status in ("in_doubt", "waiting"):
        return Outcome(f"{said} The step {'is in doubt' if step.status == 'in_doubt' else 'waits for you'}.", "warn")
    of_step = f" The step is {step.status}." if step else ""
    if run.status in ("failed", "refused", "interrupted") and not (step and step.status == "denied"):
        ending = "has failed" if run.status == "failed" else f"was {run.status}"
        return Outcome(
            f"{said}{of_step} The run {ending}. {one_line(run.halt.message, 200) if run.halt else ''}", "bad"
        )
    of_run = f" The run is {run.status}." if step is None or run.status == "cancelled" else ""
    return Outcome(f"{said}{of_step}{of_run}", "good" if (step or run).status == "done" else "info")


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:16]
