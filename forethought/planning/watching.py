"""Follows the planner's reply while it arrives."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from forethought.errors import UnreadableReply
from forethought.planning.drafting import Drafter
from forethought.planning.replies import WrittenPlan, answer_in, plan_in
from forethought.planning.reply_schema import LONGEST_OUTLINE
from forethought.state.plan import Plan

# After this many calls in a row that add nothing or stray from the outline, the model has lost its way.
IDLE_CALLS = 2


@dataclass
class ReplyWatch:
    """Shows a direct answer as it is written, and ends a plan that a small model cannot end itself."""

    drafter: Drafter
    plan: Plan
    on_text: Callable[[str], None] | None
    calls_seen: int = 0

    def __call__(self, reply: dict[str, Any]) -> dict[str, Any] | None:
        with suppress(UnreadableReply):
            written = plan_in(reply)
            if written is None and self.on_text:
                self.on_text(answer_in(reply))
            if written is None or len(written.calls) == self.calls_seen:
                return None
            self.calls_seen = len(written.calls)
            # The last call may be half written.
            if kept := self._worth_keeping(replace(written, calls=written.calls[:-1])):
                return reply | {"next": reply["next"] | {"steps": reply["next"]["steps"][:kept]}}
        return None

    def _worth_keeping(self, written: WrittenPlan) -> int | None:
        before, latest = written.calls[:-IDLE_CALLS], written.calls[-IDLE_CALLS:]
        # An outline that fills its whole room is a loop itself, or the start of a longer plan.
        outline = written.outline if len(written.outline) != LONGEST_OUTLINE else []
        if len(before) < max(len(outline), 1):
            return None
        strays = bool(outline) and not any(call.tool in outline for call in latest)
        return len(before) if strays or self._size(written) == self._size(replace(written, calls=before)) else None

    def _size(self, written: WrittenPlan) -> int:
        return self.drafter.count(self.plan, written)
