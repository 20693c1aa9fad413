"""A result as a calling agent reads it."""

import shlex
from typing import Any

from pydantic import BaseModel

from forethought import Pending, Result, StepResult
from forethought.state.outcomes import spell_call
from forethought.state.references import as_text
from forethought.text.display import excerpt

SOURCE_CHARACTERS = 1000


class Source(BaseModel):
    """A step that the answer rests on."""

    step: str
    tool: str
    args: dict[str, Any]
    excerpt: str


class Report(BaseModel):
    thread_id: str
    status: str
    answer: str
    # What was assumed or left out in reading files, which the user must be told with the answer.
    notes: list[str]
    confidence: float | None
    sources: list[Source]
    pending: list[Pending]


def report_of(result: Result) -> Report:
    return Report(
        **result.model_dump(include={"thread_id", "status", "notes", "confidence"}),
        answer=_spelled_plan(result) if result.status == "planned" else result.answer or "",
        sources=[_source(step) for step in result.plan.steps if step.id in result.rests_on],
        pending=result.pending,
    )


def open_to_callers(result: Result, may_approve: bool) -> list[Pending]:
    """Whether an effect happened is always for a person to say."""
    return [ask for ask in result.pending if ask.kind == "question" or (ask.kind == "approval" and may_approve)]


def for_the_user(result: Result) -> str:
    return f"Only the user can settle this, in the app or with: forethought resume {shlex.quote(result.thread_id)}"


def _source(step: StepResult) -> Source:
    return Source(
        step=step.id, tool=step.tool, args=step.args, excerpt=excerpt(as_text(step.result), SOURCE_CHARACTERS)
    )


def _spelled_plan(result: Result) -> str:
    steps = enumerate(result.plan.steps, start=1)
    return "\n".join(f"{number}. {spell_call(step.tool, step.args, SOURCE_CHARACTERS)}" for number, step in steps)
