"""A run as callers see it, from its record and its ledger."""

import shlex
from collections.abc import Container, Iterable, Mapping
from typing import Any

from forethought.state.ledger import Entry, outcome_of
from forethought.state.placeholders import without_placeholders
from forethought.state.plan import Plan, Step
from forethought.state.references import as_text, dependencies_of, literal, needs_of, references_in
from forethought.state.run import Pending, PlanResult, Result, Run, StepResult

REPORT_EXCERPT = 300


def pending_in(entries: Iterable[Entry]) -> list[Pending]:
    return [
        Pending(step=e.key, tool=e.tool, args=e.args, asked_at=e.ask.at, **e.ask.model_dump(exclude={"at"}))
        for e in entries
        if e.ask
    ]


def step_results(plan: Plan, entries: Mapping[str, Entry]) -> list[StepResult]:
    ids, chances = {step.id for step in plan.steps}, plan.evaluation.chances if plan.evaluation else {}
    return [
        _step_result(step, outcome_of(entries, step.id), dependencies_of(step, ids), chances.get(step.id))
        for step in plan.steps
    ]


def _step_result(step: Step, entry: Entry | None, depends_on: list[str], chance: float | None) -> StepResult:
    entry = entry or Entry(key=step.id, step_id=step.id, tool=step.tool, args=as_shown(step.args, depends_on))
    return StepResult(
        id=step.id,
        tool=entry.tool,
        args=entry.args,
        status=entry.status,
        result=entry.result,
        error=entry.error and without_placeholders(entry.error),
        phase=step.phase,
        round=step.round,
        depends_on=depends_on,
        needs=needs_of(step, depends_on),
        seconds=entry.ended_at - entry.started_at if entry.ended_at and entry.started_at else None,
        chance=chance,
        requires=step.requires,
        outcomes=step.outcomes,
        verifies=step.verifies,
        edited=entry.is_edited,
        removed=entry.removed,
        question=entry.question,
    )


def as_shown(args: dict[str, Any], names: Container[str]) -> dict[str, Any]:
    """A plan's arguments before they are filled in. They are escaped only beside a reference."""
    return args if any(references_in(args, names)) else literal(args)


def result_of(run: Run, entries: Mapping[str, Entry]) -> Result:
    plan, steps = run.plan, step_results(run.plan, entries)
    return Result(
        thread_id=run.thread_id,
        run_id=run.id,
        turn=run.number,
        request=without_placeholders(run.recipe.request),
        status=run.status,
        answer=run.answer,
        notes=run.confidence.notes if run.confidence else [],
        confidence=run.confidence.score if run.confidence else None,
        confidence_reasons=run.confidence.reasons if run.confidence else [],
        rests_on=run.confidence.steps if run.confidence else [],
        plan=PlanResult(goal=plan.goal, steps=steps, strategy=plan.strategy, evaluation=plan.evaluation),
        pending=pending_in(entries.values()),
        usage=run.usage,
        halt=run.halt,
        started_at=run.started_at,
    )


def report(headline: str, plan: Plan, entries: Mapping[str, Entry]) -> str:
    """The results so far, in words, with no model call."""
    lines = []
    for step in step_results(plan, entries):
        detail = as_text(step.result) if step.status == "done" else step.error or ""
        detail = detail if len(detail) <= REPORT_EXCERPT else f"{detail[:REPORT_EXCERPT]} ..."
        lines.append(f"- {step.id} ({step.tool}) {step.status.replace('_', ' ')}: {detail}".removesuffix(": "))
    return "\n".join([headline, *(["", *lines] if lines else [])])


def resume_command(thread: str) -> str:
    return f"forethought resume {shlex.quote(thread)}"


def ways_on(result: Result) -> list[str]:
    """The commands that go on with a run, a sentence each."""
    resume = resume_command(result.thread_id)
    lines = []
    if steps := [f"--step {shlex.quote(ask.step)}" for ask in result.pending if ask.kind == "approval"]:
        lines.append(f"To approve (or --reject): {resume} --approve {' '.join(steps)}")
    for ask in result.pending:
        step = f"--step {shlex.quote(ask.step)}"
        if ask.kind == "question":
            lines.append(f"To answer: {resume} --answer TEXT {step}")
        elif ask.kind == "in_doubt":
            lines.append(f"If it happened: {resume} --answer RESULT {step}")
            lines.append(f"To run it again (or --reject to give it up): {resume} --approve {step}")
    if not lines and result.halt and result.halt.resumable:
        more = "LATER" if (limit := result.halt.limit) == "deadline" else "MORE"
        lines.append(f"To go on: {resume}" + f" --limit {limit}={more}" * bool(limit))
    return lines
