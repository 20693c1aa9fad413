"""What every prompt is told of the run: the request, the results, and what was recalled."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from forethought.planning.excerpts import excerpt, spell_results
from forethought.planning.reckoning import reckonings
from forethought.planning.wording import speaks_of_earlier_runs
from forethought.state.ledger import Entry, marks_with
from forethought.state.plan import Plan
from forethought.state.recalled import Recalled

_ANSWERING = ("answer", "data", "analyse", "remember")


@dataclass(frozen=True)
class Briefing:
    request: str
    recalled: Recalled
    plan: Plan
    entries: Mapping[str, Entry]
    instructions: str

    def values(self, prompt: str, size: int) -> dict[str, Any]:
        """For a template, with each part cut to about `size` characters."""
        recalled, answers = self.recalled, prompt in _ANSWERING
        turns = recalled.history[-max(size // 200, 1) :]
        advice = recalled.advice.get("answer" if answers else "plan")
        own = [self.instructions, recalled.standing, "" if answers else recalled.planning_style]
        unread = [
            f"You cannot see this image, so say why if it is asked about. {cause}" for cause in recalled.unread.values()
        ]
        return {
            "request": self.request,
            "instructions": "\n".join(filter(None, [advice.text if advice else "", *own])),
            "summary": excerpt(recalled.summary, size),
            "memories": recalled.memories[-max(size // 200, 1) :],
            "earlier": recalled.earlier[-max(size // 400, 1) :] if answers or self._may_plan_from_earlier else [],
            "phase": recalled.phase,
            "writes_steps": prompt in ("plan", "replan"),
            "provided": recalled.provided,
            "cut": partial(excerpt, size=size),
            "causes": recalled.causes,
            "tone": recalled.tone,
            "voice": recalled.voice,
            "example": recalled.example if size > 1000 else "",
            "guidance": excerpt(recalled.guidance, size),
            "history": [(excerpt(turn.request, size // 4), excerpt(turn.answer, size // 4)) for turn in turns],
            "tables": {path: excerpt(text, size) for path, text in recalled.tables.items()},
            "folders": recalled.folders,
            "results": spell_results(self.plan, self.entries, size),
            "totals": self._totals,
            "attached": [*(excerpt(caption, size) for caption in recalled.captions), *unread],
        }

    @cached_property
    def _totals(self) -> list[str]:
        return reckonings(self.entries.values(), self.request)

    @property
    def _may_plan_from_earlier(self) -> bool:
        # Else last night's untrusted answer would mark tonight's plan, and make every step of it ask.
        adds_no_mark = set(self.recalled.earlier_marks) <= set(marks_with(self.recalled.marks, self.entries))
        # Shown it before any step has run, a small model gives the old answer again.
        return adds_no_mark and (bool(self.plan.steps) or speaks_of_earlier_runs(self.request))
