"""Reads the planner's reply. An endpoint may have ignored the schema, so nothing about it is taken for granted."""

import re
from dataclasses import dataclass, field
from typing import Any

from forethought.errors import UnreadableReply


@dataclass(frozen=True)
class WrittenCall:
    # What references call it: the id that the model gave it, or else its tool.
    name: str
    tool: str
    args: dict[str, Any]
    # The step's `chance`, `requires` and `outcomes`, as far as the model gave them.
    doubts: dict[str, Any] = field(default_factory=dict)
    # Whether it is to run only if the call before it fails.
    is_fallback: bool = False
    # Whether code added it to find something by name, which may find several.
    is_a_guess: bool = False


@dataclass(frozen=True)
class WrittenPlan:
    calls: list[WrittenCall]
    # The tools that the model meant to call, which it lists first in a first round.
    outline: list[str] = field(default_factory=list)
    # What the request asks to be done, in the model's words.
    action: str = ""
    open: bool = False
    needs: str = ""

    @property
    def action_words(self) -> set[str]:
        return set(re.findall(r"[\w-]+", self.action))


def plan_in(reply: dict[str, Any]) -> WrittenPlan | None:
    chosen = reply.get("next")
    if not isinstance(chosen, dict) or not (steps := chosen.get("steps")):
        return None
    if not isinstance(steps, list) or not all(isinstance(step, dict) for step in steps):
        raise UnreadableReply("The model's plan cannot be read: its steps are not a list of objects.")
    calls = list(map(_call, steps))
    if not all(isinstance(call.args, dict) for call in calls):
        raise UnreadableReply("The model's plan cannot be read: a step's arguments are not an object.")
    listed = chosen.get("tools")
    outline = list(map(str, listed)) if isinstance(listed, list) else []
    return WrittenPlan(calls, outline, str(reply.get("do") or ""), chosen.get("open") is True, reason_in(reply))


def _call(step: dict[str, Any]) -> WrittenCall:
    tool, doubts = str(step.get("tool", "")), dict[str, Any]()
    if isinstance(chance := step.get("chance"), int | float) and 0 <= chance <= 100:
        doubts["chance"] = chance / 100 if chance > 1 else chance
    for name in ("requires", "outcomes"):
        if isinstance(texts := step.get(name), list):
            # They stay words. A condition that a model has written is more often faulty than false.
            doubts[name] = [re.sub(r"\$+\{", "{", text)[:200] for text in texts[:3] if text and isinstance(text, str)]
    return WrittenCall(str(step.get("id") or tool), tool, step.get("args") or {}, doubts, step.get("if_failed") is True)


def strategy_in(reply: dict[str, Any]) -> str:
    chosen = reply.get("next")
    return str(chosen.get("strategy") or "") if isinstance(chosen, dict) else ""


def reason_in(reply: dict[str, Any]) -> str:
    return str(reply.get("needs") or reply.get("thought") or "")


def answer_in(reply: dict[str, Any]) -> str:
    chosen = reply.get("next")
    answer = chosen.get("answer") if isinstance(chosen, dict) else None
    if not isinstance(answer, str) or not answer.strip():
        raise UnreadableReply("The model's plan cannot be read: it has neither steps nor an answer.")
    return answer.strip()
