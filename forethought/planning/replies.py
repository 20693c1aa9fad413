"""Reads the planner's reply: whole, and while it arrives."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from forethought.errors import UnreadableReply
from forethought.planning.drafting import Drafter
from forethought.state.plan import Plan

# After this many calls in a row that add nothing, the model is going round in a loop.
IDLE_CALLS = 2


def steps_in(chosen: Any) -> list[dict[str, Any]]:
    """An endpoint may have ignored the schema, so nothing about the reply is taken for granted."""
    steps = chosen.get("steps") if isinstance(chosen, dict) else None
    if not steps:
        return []
    if not isinstance(steps, list) or not all(isinstance(step, dict) for step in steps):
        raise UnreadableReply("The model's plan cannot be read: its steps are not a list of objects.")
    steps = [{**step, "tool": str(step.get("tool", "")), "args": step.get("args") or {}} for step in steps]
    if not all(isinstance(step["args"], dict) for step in steps):
        raise UnreadableReply("The model's plan cannot be read: a step's arguments are not an object.")
    return steps


def answer_in(chosen: Any) -> str:
    answer = chosen.get("answer") if isinstance(chosen, dict) else None
    if not isinstance(answer, str) or not answer.strip():
        raise UnreadableReply("The model's plan cannot be read: it has neither steps nor an answer.")
    return answer.strip()


@dataclass
class ReplyWatch:
    """Shows a direct answer as it is written, and ends a plan that has begun to repeat itself."""

    drafter: Drafter
    plan: Plan
    on_text: Callable[[str], None] | None
    calls_seen: int = 0

    def __call__(self, reply: dict[str, Any]) -> dict[str, Any] | None:
        chosen = reply.get("next")
        if not isinstance(chosen, dict) or "open" in chosen:
            return None
        if self.on_text and isinstance(answer := chosen.get("answer"), str) and answer:
            self.on_text(answer)
        with suppress(UnreadableReply):
            # The last call may be half written.
            calls = steps_in(chosen)[:-1]
            is_new, self.calls_seen = len(calls) != self.calls_seen, len(calls)
            if is_new and len(calls) > IDLE_CALLS and self._size(calls) == self._size(calls[:-IDLE_CALLS]):
                return {"needs": reply.get("needs", ""), "next": {"steps": calls}}
        return None

    def _size(self, calls: list[dict[str, Any]]) -> int:
        return len(self.drafter.extend(self.plan, calls, left_open=False).steps)
