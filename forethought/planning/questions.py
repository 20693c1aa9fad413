"""Questions that code puts to a person, as a step, so that they wait and resume like any other."""

from collections.abc import Mapping
from dataclasses import replace

from forethought.state.ledger import Entry, marks_with
from forethought.state.plan import Plan, Step, free_id
from forethought.state.references import join
from forethought.tools.base import Tool
from forethought.tools.builtin import builtin_tool

ASK = "ask-person"


def asking_tool() -> Tool:
    """A run has it even with no built-in tools."""
    return replace(builtin_tool("person_task"), name=ASK, is_hidden=True)


def with_question(plan: Plan, question: str, entries: Mapping[str, Entry]) -> Plan:
    name = free_id("question", {step.id for step in plan.steps})
    own = {"round": plan.round + 1, "marks": marks_with([], entries), "on_error": "replan"}
    step = Step.model_validate({"id": name, "tool": ASK, "args": {"task": join([question])}, **own})
    return plan.model_copy(update={"steps": [*plan.steps, step]})
