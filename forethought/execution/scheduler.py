"""Starts each step when its own inputs are ready, and returns when nothing can move."""

import asyncio
import time
from collections.abc import Coroutine, Iterable
from contextlib import suppress
from itertools import pairwise
from typing import Any

from forethought.errors import RunStopped, ToolError
from forethought.execution.preview import stopped_among
from forethought.execution.resolver import Job, Resolver
from forethought.execution.steps import LONGEST_WAIT, StepRunner
from forethought.state.ledger import ENDED, HELD, Entry, StepStatus, cut_short, outcome_of
from forethought.state.plan import Plan, Step
from forethought.state.references import dependencies_of, inputs_of

# When a step's items differ, the step takes the first of these that any item has.
_PRECEDENCE: tuple[StepStatus, ...] = ("in_doubt", "waiting", "pending", "running", "denied", "failed", "skipped")
FIRST_PAUSE = 0.25
LONGEST_PAUSE = 5.0


class Scheduler:
    def __init__(self, plan: Plan, resolver: Resolver, runner: StepRunner, parallel: bool = True) -> None:
        self._plan = plan
        self._steps = {step.id: step for step in plan.steps}
        self._resolver = resolver
        self._runner = runner
        self._entries = runner.ledger.entries
        self._slots = asyncio.Semaphore(runner.budget.limits.parallel_steps if parallel else 1)
        self._follows = {} if parallel else {second: first for first, second in pairwise(_in_turn(plan))}
        self._at_rest = {step.id: asyncio.Event() for step in plan.latest_steps}
        self._stop: RunStopped | None = None

    async def run(self) -> None:
        await self._runner.recover(0)
        try:
            await _together(self._advance(step) for step in self._plan.latest_steps)
        finally:
            await self._runner.set(*cut_short(self._entries.values(), "The run was stopped while it ran", time.time()))
            await self._runner.snapshots.rest()
        if self._stop:
            raise self._stop

    async def _advance(self, step: Step) -> None:
        dependencies = dependencies_of(step, self._steps)
        for name in [*dependencies, self._follows.get(step.id)]:
            if name in self._at_rest:
                await self._at_rest[name].wait()
        entry = self._entries.get(step.id)
        cause = None if entry and entry.status in ENDED else self._skip_cause(step, dependencies)
        # What follows a step takes its end for the end of all that it follows, so even a skip waits for those.
        if cause and all(self._status(name) in ENDED for name in step.follows):
            await self._end_all(step, "skipped", *cause)
        elif not self._stop and all(self._status(name) in ENDED for name in dependencies) and self._has_its_turn(step):
            await self._start(step)
        self._at_rest[step.id].set()

    def _has_its_turn(self, step: Step) -> bool:
        """In sequence, a step that waits for a person holds up all that are listed after it."""
        while before := self._follows.get(step.id):
            step = self._steps[before]
            if self._status(step.id) != "skipped":
                return self._status(step.id) in ENDED
        return True

    def _skip_cause(self, step: Step, dependencies: list[str]) -> tuple[str, bool] | None:
        """Why it cannot run, and whether that is no failure."""
        if step.held:
            return step.held, True
        causes = []
        for name in dependencies:
            row, other = outcome_of(self._entries, name), self._steps[name]
            if row is None or row.status == "done" or row.status not in ENDED:
                continue
            said = "failed" if row.status == "failed" else f"was {row.status}"
            tolerated = row.status == "failed" and other.on_error == "continue"
            if name in inputs_of(step, self._steps) or (name in step.after and not tolerated):
                causes.append((f'It needs "{other.alias or name}", which {said}.', row.unneeded))
            if name in step.follows and not row.unneeded and all(map(self._resolver.has_effect, (step, other))):
                causes.append((f'It comes after "{other.alias or name}", which {said}.', False))
        return min(causes, key=lambda cause: cause[1], default=None)

    async def _start(self, step: Step) -> None:
        if self._status(step.id) in ENDED:
            return None
        try:
            if step.when is not None and not self._resolver.holds(step.when, Job.whole(step)):
                return await self._end_all(step, "skipped", "Its condition does not hold.", unneeded=True)
            for condition in step.preconditions:
                if not self._resolver.holds(condition, Job.whole(step)):
                    raise ToolError(f"Its precondition does not hold: {condition}")
            jobs = self._resolver.jobs(step)
        except ToolError as error:
            return await self._end_all(step, "failed", str(error))
        if step.for_each is None:
            return await self._do(jobs[0])
        await self._runner.set(entry := self._resolver.entry(Job.whole(step)).change(status="running"))
        await (self._do_in_order(jobs) if step.in_order else _together(self._do(job) for job in jobs))
        items = [outcome_of(self._entries, job.key) or job.blank_entry() for job in jobs]
        return await self._runner.set(_sum_up(entry, items))

    async def _do_in_order(self, jobs: list[Job]) -> None:
        for place, job in enumerate(jobs):
            await self._do(job)
            if (status := self._status(job.key)) == "done":
                continue
            rest = jobs[place + 1 :]
            if status in ENDED:
                cause = f'It comes after "{job.key}", which did not succeed.'
                rows = [row for row in map(self._resolver.entry, rest) if row.status not in ENDED]
                await self._runner.set(*(row.end("skipped", error=cause) for row in rows))
            elif status == "waiting":
                # So that a person is asked about all of them at once.
                with suppress(ToolError):
                    unasked = [job for job in rest if job.key not in self._entries]
                    await self._runner.set(*await stopped_among(unasked, self._resolver, self._runner))
            return

    async def _do(self, job: Job) -> None:
        try:
            await self._persist(job)
            if job.fallback and job.fallback.key in self._entries:
                await self._persist(job.fallback)
        except RunStopped as stop:
            # Calls that are under way may finish: cutting them short would put their effects in doubt.
            self._stop = stop

    async def _persist(self, job: Job) -> None:
        """Try until the row leaves `pending`. Retries and polls pause without holding a slot."""
        pause = 0.0
        while (row := self._entries.get(job.key)) is None or row.status == "pending":
            wait = (not_before := self._runner.not_before(job)) - time.time()
            await asyncio.sleep(max(pause, wait) if wait <= LONGEST_WAIT else 0)
            async with self._slots:
                if self._stop:
                    return
                if self._runner.not_before(job) > not_before:
                    continue
                await self._runner.try_once(job, self._resolver)
            pause = min(pause * 2, LONGEST_PAUSE) or FIRST_PAUSE

    async def _end_all(self, step: Step, status: StepStatus, error: str, unneeded: bool = False) -> None:
        rows = {key: entry for key, entry in self._entries.items() if entry.step_id == step.id}
        rows.setdefault(step.id, Job.whole(step).blank_entry())
        left = [row for row in rows.values() if row.status not in ENDED]
        await self._runner.set(*(row.end(status, error=error, unneeded=unneeded) for row in left))

    def _status(self, step_id: str) -> StepStatus:
        entry = outcome_of(self._entries, step_id)
        return entry.status if entry else "pending"


def _in_turn(plan: Plan) -> list[str]:
    """The latest round as it is listed, but with each step after those that it needs."""
    ids = {step.id for step in plan.latest_steps}
    waiting = {step.id: ids.intersection(dependencies_of(step, ids)) for step in plan.latest_steps}
    order: list[str] = []
    while waiting:
        order.append(ready := next(name for name, needs in waiting.items() if needs.isdisjoint(waiting)))
        del waiting[ready]
    return order


async def _together(work: Iterable[Coroutine[Any, Any, None]]) -> None:
    try:
        async with asyncio.TaskGroup() as group:
            for piece in work:
                group.create_task(piece)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


def _sum_up(entry: Entry, items: list[Entry]) -> Entry:
    entry = entry.change(
        marks=sorted({mark for item in items for mark in item.marks}),
        started_at=min((item.started_at for item in items if item.started_at), default=None),
    )
    for status in _PRECEDENCE:
        if having := [item for item in items if item.status == status]:
            if status in ENDED:
                first = f"{having[0].key}: {having[0].error}"
                return entry.end(status, error=f"{len(having)} of {len(items)} items were not done. {first}")
            return entry.change(status=status if status in HELD else "pending")
    cut = {name: f"{item.key}: {cause}" for item in items for name, cause in item.cut.items()}
    return entry.end("done", result=[item.result for item in items], cut=cut)
