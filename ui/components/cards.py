"""Cards for what waits for a person: approvals, questions and steps in doubt."""

import hashlib
import json
from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from forethought import Decision, InputError, Pending, Result
from forethought.state.ledger import step_of
from forethought.ui.components.html import errors_shown, show
from forethought.ui.markup import as_text
from forethought.ui.runner import Runner

CARDS_AT_ONCE = 10


def draw_cards(runner: Runner, result: Result, as_of: float) -> None:
    """`as_of` is when `result` was read: a decision must not reach what was asked after that."""

    def decide(decision: Decision) -> None:
        runner.resume(result.thread_id, decision, as_of=as_of)
        st.rerun()

    shown = _in_plan_order(result)[:CARDS_AT_ONCE]
    for pending in shown:
        key = _key(result, pending)
        with st.container(border=True, key=f"card-{key}"), errors_shown():
            diff = runner.call(runner.agent.outputs.preview(result.thread_id, pending.step))
            steps = [s for s in result.plan.steps if s.id in pending.args["steps"]] if _is_review(pending) else None
            show("card", pending=pending, diff=diff, steps=steps)
            approval = partial(_approval, may_allow=not runner.agent.settings.confined)
            controls: dict[str, Callable[[Pending, str], Decision | None]]
            controls = {"approval": approval, "question": _question, "in_doubt": _doubt}
            if decision := controls[pending.kind](pending, key):
                decide(decision)
    approvals = [pending for pending in shown if pending.kind == "approval"]
    if len(approvals) > 1 and st.button(f"Approve these {len(approvals)}", key=f"all-{_key(result, *approvals)}"):
        with errors_shown():
            decide(Decision(action="approve", steps=[pending.step for pending in approvals]))
    if len(result.pending) > len(shown):
        st.caption(f"{len(result.pending) - len(shown)} more will be shown once these are settled.")


def _in_plan_order(result: Result) -> list[Pending]:
    places = {step.id: place for place, step in enumerate(result.plan.steps)}

    def place(pending: Pending) -> tuple[int, int, str]:
        # The word on a whole plan comes first, and item 9 of a step before its item 10.
        step = step_of(pending.step)
        return -1 if _is_review(pending) else places.get(step, -1), len(pending.step), pending.step

    return sorted(result.pending, key=place)


def _key(result: Result, *pending: Pending) -> str:
    """A button belongs to exactly what its card showed, so a click on a stale card does nothing."""
    shown = json.dumps([result.run_id, *(item.model_dump() for item in pending)], default=str)
    return hashlib.sha256(shown.encode()).hexdigest()[:16]


def _is_review(pending: Pending) -> bool:
    return pending.step.startswith("plan/") and pending.rule == "review"


def _approval(pending: Pending, key: str, may_allow: bool) -> Decision | None:
    decision, chosen = partial(Decision, steps=[pending.step]), None
    edited: dict[str, str] | None = None
    with st.container(horizontal=True, gap="xsmall"):
        if st.button("Approve", type="primary", key=f"approve-{key}"):
            chosen = decision(action="approve")
        if not _is_review(pending):
            if may_allow and st.button("Allow for this thread", key=f"allow-{key}"):
                chosen = decision(action="allow")
            if pending.args and "server/" not in pending.step:
                with st.popover("Edit"):
                    edited = _edit_form(pending, key)
        with st.popover("Reject"), st.form(f"reject-{key}", border=False):
            reason = st.text_input("Why? The planner reads this.", placeholder="Optional", max_chars=2000)
            if st.form_submit_button("Reject it"):
                chosen = decision(action="reject", text=reason.strip())
    return chosen if edited is None else decision(action="approve", args=_changes(pending.args, edited))


def _edit_form(pending: Pending, key: str) -> dict[str, str] | None:
    written = {}
    with st.form(f"edit-{key}", border=False, width=480):
        for number, (name, value) in enumerate(pending.args.items(), 1):
            label = f"`{name}`" if name.isidentifier() else f"Argument {number}"
            written[name] = st.text_area(label, as_text(value), height="content", key=f"argument-{key}-{number}")
        return written if st.form_submit_button("Approve with these changes", type="primary") else None


def _changes(args: dict[str, Any], written: dict[str, str]) -> dict[str, Any] | None:
    changes = {}
    for name, text in written.items():
        if text != as_text(args[name]):
            try:
                changes[name] = text if isinstance(args[name], str) else json.loads(text)
            except (ValueError, RecursionError):
                raise InputError(f'The argument "{name}" is not valid JSON, so nothing was approved.') from None
    return changes or None


def _question(pending: Pending, key: str) -> Decision | None:
    with st.form(f"question-{key}", border=False):
        answer = st.text_input("Your answer", placeholder="Your answer", label_visibility="collapsed")
        with st.container(horizontal=True, gap="xsmall"):
            answered, declined = st.form_submit_button("Answer", type="primary"), st.form_submit_button("Decline")
    if answered and not answer.strip():
        raise InputError("The answer is empty. Type one, or decline.")
    if answered or declined:
        return Decision(action="answer" if answered else "reject", steps=[pending.step], text=answer.strip())
    return None


def _doubt(pending: Pending, key: str) -> Decision | None:
    decision = partial(Decision, steps=[pending.step])
    with st.form(f"doubt-{key}", border=False, enter_to_submit=False):
        outcome = st.text_input("If it happened, its result", placeholder="Optional: text, or JSON for later steps")
        with st.container(horizontal=True, gap="xsmall"):
            choices = [
                (st.form_submit_button("It happened"), decision(action="answer", text=outcome)),
                (st.form_submit_button("Run it again"), decision(action="approve")),
                (st.form_submit_button("Give it up"), decision(action="reject")),
            ]
    return next((choice for clicked, choice in choices if clicked), None)
