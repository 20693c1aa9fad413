"""Applies a person's changes to a round that waits: a step is rewritten, taken out or put back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from forethought.errors import InputError
from forethought.execution.decisions import check_arguments
from forethought.execution.preview import preview_step
from forethought.execution.resolver import Job, Resolver
from forethought.execution.steps import StepRunner
from forethought.state.ledger import ENDED, Decision, Entry, as_rewritten, review_key, review_of
from forethought.state.plan import Plan, Step
from forethought.state.references import (
    Reference,
    escaped,
    literal,
    needs_of,
    params_in,
    references_in,
    steps_needing,
    stray_in,
    texts_in,
)
from forethought.state.results import as_shown
from forethought.state.shapes import conform
from forethought.text.display import did_you_mean
from forethought.tools.base import Tool

REMOVED = "The user removed it from the plan, and does not want it done."


async def revise(
    plan: Plan,
    decisions: Sequence[Decision],
    asked_before: float,
    runner: StepRunner,
    tools: Mapping[str, Tool],
    resolver_for: Callable[[Plan, Mapping[str, Entry]], Resolver],
) -> None:
    """All or nothing. The whole round then waits for an approval, which must be given after this."""
    stored = runner.ledger.entries
    asks = [row.ask for row in stored.values() if row.ask and row.round == plan.round]
    if not all(decision.revises for decision in decisions):
        raise InputError("Change the plan first, and decide on it once you have seen the result.")
    if not asks or any(ask.at > asked_before for ask in asks):
        raise InputError("The plan has moved on since you saw it. Look at it again.")
    draft = _Draft(plan, dict(stored), runner, tools, resolver_for)
    for decision in decisions:
        await draft.apply(decision)
    draft.rows[review_key(plan.round)] = review_of(plan, "You have changed this plan.")
    changed = [row for key, row in draft.rows.items() if stored.get(key) is not row]
    await runner.replace([row for key, row in stored.items() if key not in draft.rows], changed)
    for decision in decisions:
        runner.journal.record("person.decision", step=decision.steps[0], action=decision.action, args=decision.args)


@dataclass
class _Draft:
    plan: Plan
    rows: dict[str, Entry]
    runner: StepRunner
    tools: Mapping[str, Tool]
    resolver_for: Callable[[Plan, Mapping[str, Entry]], Resolver]

    async def apply(self, decision: Decision) -> None:
        step = self._step(decision.steps[0])
        row = self.rows.get(step.id) or Job.whole(step).blank_entry()
        is_removed = decision.action == "remove"
        rewritten = self._rewritten(step, row)
        if decision.args:
            if step.held:
                raise InputError(f'Step "{step.id}" does not run in this round. Change it when it is planned again.')
            given = conform(self._as_written(step, row, decision.args), self.tools[step.tool].parameters)
            rewritten = _args_of(step, rewritten) | given
            unknown = [name for name, value in rewritten.items() if any(references_in(value, self._ids))]
            # A plan file's own values are made to fit only as the step runs.
            unknown += [name for name in rewritten if name not in decision.args]
            check_arguments(step.id, self.tools[step.tool], literal(rewritten, self._ids), unknown)
        await self._renew(step, rewritten, is_removed)
        for other in steps_needing([step.id], self.plan.latest_steps) if is_removed != row.removed else []:
            old = self.rows.get(other.id) or Job.whole(other).blank_entry()
            await self._renew(other, self._rewritten(other, old), old.removed)

    @property
    def _ids(self) -> set[str]:
        return {step.id for step in self.plan.steps}

    def _step(self, name: str) -> Step:
        steps = {step.id: step for step in self.plan.latest_steps}
        if name not in steps:
            raise InputError(f'The round that waits has no step "{name}".{did_you_mean(name, steps)}')
        if self._has_begun(steps[name]):
            raise InputError(f'Step "{name}" has begun or ended, so it cannot be changed.')
        return steps[name]

    def _has_begun(self, step: Step) -> bool:
        rows = (row for row in self.rows.values() if row.step_id == step.id)
        return any(row.started_at or (row.status in ENDED and row.status != "skipped") for row in rows)

    def _rewritten(self, step: Step, row: Entry) -> dict[str, Any] | None:
        """An approval's edit is kept, though the approval goes. The other arguments keep their references and marks."""
        if not row.edited:
            return row.rewritten
        written = _args_of(step, row.rewritten)
        resolver = self.resolver_for(self.plan, self.rows | {row.key: row.change(edited=False)})
        planned = resolver.prepare(replace(Job.whole(step), args=written)).entry.args
        edits = {name: value for name, value in row.args.items() if (name, value) not in planned.items()}
        return written | dict(escaped(edits))

    def _as_written(self, step: Step, row: Entry, given: dict[str, Any]) -> dict[str, Any]:
        """New values are read as the old ones were shown: with references, only if those had some still to fill."""
        known = {reference.name for reference in references_in(step.args, self._ids)}
        if row.fingerprint or not any(references_in(_args_of(step, row.rewritten), known)):
            return dict(escaped(given))

        def is_read(reference: Reference) -> bool:
            return reference.name in known and params_in(str(reference)) <= params_in(step.args)

        for name, value in given.items():
            others = [str(one) for one in references_in(value, self._ids) if not is_read(one)]
            for text in [*others, *filter(None, map(stray_in, texts_in(value)))]:
                cause = f"{text} is nothing that this step reads. For the text itself, write ${text}."
                raise InputError(f'"{name}": {cause}', fields={f"args.{name}": cause})
        return given

    async def _renew(self, step: Step, rewritten: dict[str, Any] | None, is_removed: bool) -> None:
        """Its rows as they would be, had the plan been written so."""
        self.rows = {key: row for key, row in self.rows.items() if row.step_id != step.id}
        lost = [name for name in needs_of(step, self._ids) if name in self.rows and self.rows[name].unneeded]
        step = step.model_copy(update={"args": _args_of(step, rewritten)})
        row = Job.whole(step).blank_entry().change(args=as_shown(step.args, self._ids), rewritten=rewritten)
        if is_removed or lost:
            error = REMOVED if is_removed else f'It needs "{lost[0]}", which was skipped.'
            self.rows[step.id] = row.end("skipped", error=error, unneeded=True, removed=is_removed)
            return
        self.rows[step.id] = row
        resolver = self.resolver_for(as_rewritten(self.plan, self.rows), self.rows)
        for stopped in [] if step.held else await preview_step(step, resolver, self.runner, edit_comes_first=False):
            if stopped.status == "denied":
                raise InputError(f"Nothing was changed. {stopped.error}")
            self.rows[stopped.key] = stopped.change(rewritten=rewritten if stopped.key == step.id else None)


def _args_of(step: Step, rewritten: dict[str, Any] | None) -> dict[str, Any]:
    return step.args if rewritten is None else rewritten
