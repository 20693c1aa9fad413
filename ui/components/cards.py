"""Cards for what waits for a person: approvals, questions and steps in doubt."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import streamlit as st

from forethought import Change, Decision, Result
from forethought.errors import faulty
from forethought.ui.components.actions import action, draw_outcome, keep
from forethought.ui.components.arguments import changed_arguments, draw_arguments
from forethought.ui.components.forms import Values, form
from forethought.ui.components.html import show, when
from forethought.ui.components.items import steady
from forethought.ui.components.waiting import Card, cards_of, decide, decisions_made, outcome_of
from forethought.ui.runner import Runner
from forethought.ui.visit import current_visit

CARDS_AT_ONCE = 10


def draw_cards(runner: Runner, result: Result, read_at: float) -> None:
    """A turn's. One that is settled keeps its size until those beside it are, and is then a line."""
    waiting, made = cards_of(runner, result, read_at), decisions_made()
    shown = steady(f"cards-{result.run_id}", waiting, CARDS_AT_ONCE)
    in_view = frozenset(shown.keys() & waiting.keys())
    with st.container(gap="xsmall"):
        for key, card in shown.items():
            if key in waiting:
                draw_card(runner, card, in_view)
            elif key in made and made[key].beside & in_view:
                draw_settled(card, result)
            elif key in made and card.pending.kind != "question":
                show("settled", card=card, outcome=outcome_of(card, result))
    approvals = [card for key, card in shown.items() if key in waiting and card.pending.kind == "approval"]
    # Approve must not pass over what is being typed into a card.
    if len(approvals) > 1 and not any(current_visit().kept.get(f"editing-{card.key}") for card in approvals):
        chosen = [(card, _approval(card, "approve")) for card in approvals]
        with st.container(key="approve-all"):
            work, about = partial(decide, runner, made, in_view, *chosen), "".join(one.version for one in approvals)
            action(f"Approve these {len(approvals)}", "all", work, about, disabled=result.status == "running")
            draw_outcome("all")
    if len(waiting) > len(in_view):
        st.caption(f"{len(waiting) - len(in_view)} more will be shown once these are settled.")


def draw_card(runner: Runner, card: Card, in_view: frozenset[str] = frozenset(), title: str = "") -> None:
    """With a `title`, it says which thread it is of."""
    kept, made = current_visit().kept, decisions_made()
    controls = _Controls(runner, card, lambda decision: decide(runner, made, in_view, (card, decision)))
    file = card.change and card.change.file
    first_seen = kept.setdefault(f"file-{card.key}-{card.pending.args.get('path')}", file)
    is_editing = card.pending.kind == "approval" and bool(kept.get(f"editing-{card.key}"))
    with st.container(border=True, key=f"card-{card.key}", gap="xsmall"):
        _show(card, title, is_editing, has_changed=first_seen != file)
        if is_editing:
            controls.edit()
        else:
            {"approval": controls.approval, "question": controls.question, "in_doubt": controls.doubt}[
                card.pending.kind
            ]()


def draw_settled(card: Card, now: Result | None, title: str = "") -> None:
    if (made := decisions_made().get(card.key)) and made.args:
        card = replace(
            card, pending=card.pending.model_copy(update={"args": card.pending.args | made.args}), change=None
        )
    with st.container(border=True, key=f"settled-{card.key}", gap="xsmall"):
        _show(card, title, is_settled=True)
        show("card_outcome", outcome=outcome_of(card, now), kind=card.pending.kind)


def _show(
    card: Card, title: str, is_editing: bool = False, has_changed: bool = False, is_settled: bool = False
) -> None:
    steps = (
        [step for step in card.result.plan.steps if step.id in card.pending.args["steps"]] if card.is_review else None
    )
    show(
        "card",
        **{"pending": card.pending, "change": card.change, "result": card.result, "steps": steps, "title": title},
        **{"is_editing": is_editing, "has_changed": has_changed, "is_settled": is_settled},
        asked=when(card.pending.asked_at or card.result.started_at),
    )


def _approval(card: Card, action: Any) -> Decision:
    return Decision(action=action, steps=[card.pending.step], file=card.change.file if card.change else None)


@dataclass(frozen=True)
class _Controls:
    runner: Runner
    card: Card
    decide: Callable[[Decision], None]

    @property
    def _each(self) -> dict[str, Any]:
        """A button belongs to exactly what its card showed, and waits while another decision is being carried out."""
        return {"about": self.card.version, "disabled": self.card.result.status == "running"}

    def approval(self) -> None:
        card, key = self.card, self.card.key
        with st.container(horizontal=True, gap="xsmall", key=f"choices-{key}"):
            action("Approve", key, partial(self.decide, _approval(card, "approve")), type="primary", **self._each)
            if not card.is_review and not self.runner.agent.settings.confined:
                action("Allow for this thread", key, partial(self.decide, _approval(card, "allow")), **self._each)
            if not card.is_review and card.pending.args and "server/" not in card.pending.step:
                st.button("Edit", key=f"edit-{key}", on_click=keep(f"editing-{key}", card))
            with st.popover("Reject", key=f"rejecting-{key}"), form(f"reject-{key}") as reject:
                reject.text("text", "Why? The planner reads this.", placeholder="Optional", max_chars=2000)
                reject.submit("Reject it", partial(self._say, "reject"), **self._each)
        draw_outcome(key)

    def edit(self) -> None:
        key, kept = self.card.key, current_visit().kept
        opened: Card = kept[f"editing-{key}"]

        def approve(values: Values) -> None:
            pending, args = self.card.pending, changed_arguments(self.card.pending.args, values)
            change: Change | None = opened.change
            if change and "path" in args:
                outputs = self.runner.agent.outputs
                change = self.runner.call(outputs.change(self.card.result.thread_id, pending.step, args))
                if change and change.exists and kept.get(f"other-file-{key}") != change:
                    kept[f"other-file-{key}"] = change
                    raise faulty("args.path", "That file exists. Look at what would change, below, and approve again.")
            file = change.file if change else None
            self.decide(Decision(action="approve", steps=[pending.step], args=args or None, file=file))

        def stop_editing(values: Values) -> None:
            kept.update({f"editing-{key}": None, f"other-file-{key}": None})

        with form(f"edit-{key}", enter_submits=False) as fields:
            draw_arguments(fields, self.card.pending.args)
            with st.container():
                if other := kept.get(f"other-file-{key}"):
                    show("change", change=other)
            with st.container(horizontal=True, gap="xsmall", key=f"choices-{key}"):
                disabled = self._each["disabled"]
                fields.submit("Approve with these changes", approve, type="primary", disabled=disabled)
                fields.submit("Cancel", stop_editing)

    def question(self) -> None:
        def answer(values: Values) -> None:
            if not values["text"].strip():
                raise faulty("text", "The answer is empty. Type one, or decline.")
            self._say("answer", values)

        with form(f"question-{self.card.key}") as fields:
            fields.text("text", "Your answer", placeholder="Your answer", label_visibility="collapsed")
            with st.container(horizontal=True, gap="xsmall"):
                fields.submit("Answer", answer, type="primary", **self._each)
                fields.submit("Decline", partial(self._say, "reject"), **self._each)

    def doubt(self) -> None:
        with form(f"doubt-{self.card.key}", enter_submits=False) as fields:
            fields.text("text", "If it happened, its result", placeholder="Optional: text, or JSON for later steps")
            with st.container(horizontal=True, gap="xsmall"):
                fields.submit("It happened", partial(self._say, "answer"), **self._each)
                fields.submit("Run it again", lambda values: self.decide(_approval(self.card, "approve")), **self._each)
                fields.submit("Give it up", partial(self._say, "reject"), **self._each)

    def _say(self, action: Any, values: Values) -> None:
        self.decide(Decision(action=action, steps=[self.card.pending.step], text=values["text"].strip()))
