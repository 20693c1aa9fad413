"""Runs a sub-task on a thread of its own, and copies its effects and questions to its parent's ledger."""

import asyncio
import contextvars
import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Coroutine, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from langgraph.runtime import get_runtime

from forethought.context import RunContext
from forethought.errors import InputError, ModelUnavailable, ToolError
from forethought.events.budget import Budget
from forethought.events.journal import Listener
from forethought.recipes import child_recipe
from forethought.runtime.records import Records
from forethought.safety import judge
from forethought.state.ledger import (
    ENDED,
    INSIDE,
    Entry,
    Reply,
    copies_for,
    cut_short,
    last_done,
    restarts_in,
)
from forethought.state.limits import Usage
from forethought.state.plan import Step
from forethought.state.recipe import PHASE, Recipe
from forethought.state.rules import Rule
from forethought.state.run import Dispatch, Run
from forethought.storage.backends import Postgres
from forethought.storage.ledger import read_entries
from forethought.system.threads import in_thread, to_the_end
from forethought.tools.base import OUTER_RUNTIME, Tool
from forethought.tools.calls import PreparedCall


@dataclass(frozen=True)
class ParentRun:
    """What a sub-task is lent by the run above it, each time that it is started or resumed."""

    settings: dict[str, Any]
    budget: Budget
    event_id: str
    listener: Listener | None
    # What earlier rounds did, which it asks before repeating.
    effects: list[Entry]
    grants: list[Rule]
    # Those of the parent recipe's own servers.
    tools: list[Tool]
    replies: list[Reply]
    # Set if it is for the workers, and not to be run here.
    dispatch: Dispatch | None = None


# Starts the thread's run from the recipe, or goes on with the one that it has.
RunSubtask = Callable[[str, Callable[[], Recipe], ParentRun], Coroutine[Any, Any, object]]


class Subtasks:
    def __init__(self, context: RunContext, records: Records, lent_tools: list[Tool], run_subtask: RunSubtask) -> None:
        self.context, self.recorder, self.settings = context, context.recorder, context.settings
        self.records, self.lent_tools, self.run_subtask = records, lent_tools, run_subtask
        # Whether other workers may take them.
        self.spreads = context.run.dispatch is not None and isinstance(records.database.backend, Postgres)
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._with_workers: set[str] = set()

    async def wake(self) -> None:
        """Charge what workers have used for its sub-tasks, and take up the steps that need wait for them no longer."""
        recorder, runs = self.recorder, self.records.runs
        rows = [row for row in recorder.ledger.entries.values() if row.awaits and row.status not in ENDED]
        if not (rows or recorder.run.charged):
            return
        # In this order, one that has come to rest is charged in full.
        busy, children = await in_thread(lambda: (runs.busy_children(recorder.run.id), runs.children(recorder.run.id)))
        self._with_workers.clear()
        self._with_workers.update(busy)
        recorder.budget.add(recorder.run.uncharged(children))
        await recorder.save(
            charged=recorder.run.charged | {one.thread_id: one.usage for one in children if one.dispatch}
        )
        rested = [row for row in rows if row.awaits == "workers" and self._thread_for(row) not in busy]
        admitted = [row for row in rows if row.awaits == "room"][: self._room]
        await recorder.ledger.save(*(row.change(status="pending") for row in [*rested, *admitted]))

    @property
    def _room(self) -> int:
        most = self.settings.limits.parallel_steps if self.settings.planning.parallel else 1
        return max(most - len(self._with_workers), 0)

    async def attempt(self, prepared: PreparedCall, step: Step, event_id: str) -> Entry:
        """The step's row once the sub-task rests: done, waiting, denied, or failed with no `ended_at` yet."""
        entry = prepared.entry
        if not any(sub.name == entry.tool and sub.one_at_a_time for sub in self.recorder.run.recipe.sub_recipes):
            # A timeout needs the parent to watch, and its servers' connections cannot travel.
            stays = not self.spreads or step.timeout or self.lent_tools or entry.awaits == "workers"
            return await (self._attempt if stays else self._hand_over)(prepared, step, event_id)
        async with self._turns[entry.tool]:
            others = [row for row in self.recorder.ledger.entries.values() if row.is_own and row.tool == entry.tool]
            held = [row for other in others if other.key != entry.key for row in self._rows_inside(other)]
            if any(row.ask or row.reply for row in held):
                return entry.change(status="pending" if any(row.reply for row in held) else "waiting")
            return await self._attempt(prepared, step, event_id)

    async def _hand_over(self, prepared: PreparedCall, step: Step, event_id: str) -> Entry:
        entry, thread, recorder = prepared.entry, self._thread_for(prepared.entry), self.recorder
        if not self._room and thread not in self._with_workers:
            return entry.change(status="waiting", awaits="room")
        self._with_workers.add(thread)
        before = await in_thread(self.records.runs.latest, thread)
        # What it has used in this run's own process has been charged as it went.
        used = before.usage if before and not before.dispatch else Usage()
        await recorder.save(charged={thread: used} | recorder.run.charged)
        try:
            await self._drive(thread, prepared, event_id, Dispatch(round=entry.round, event_id=event_id))
        except (InputError, ToolError) as error:
            self._with_workers.discard(thread)
            return entry.change(status="failed", error=str(error), awaits=None)
        return entry.change(status="waiting", awaits="workers")

    async def _attempt(self, prepared: PreparedCall, step: Step, event_id: str) -> Entry:
        entry, thread, problem = prepared.entry.change(awaits=None), self._thread_for(prepared.entry), None
        if prepared.entry.awaits == "workers" and thread in self._with_workers:
            return prepared.entry.change(status="waiting")
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(step.timeout):
                    if prepared.entry.awaits != "workers":
                        await self._drive(thread, prepared, event_id)
        except (InputError, ToolError) as error:
            problem = str(error)
        finally:
            child, entry, rows = await to_the_end(self._reflect(thread, entry, may_ask=problem is None))
        # An effect that the timeout has put in doubt is asked about too.
        if any(row.ask for row in self._rows_inside(entry)):
            return entry.change(status="waiting")
        if problem or child is None or child.unfinished:
            late = f"The sub-task ran past its timeout of {step.timeout or 0:g} seconds."
            return entry.change(status="failed", error=problem or late)
        return self._outcome(entry, child, rows)

    def _thread_for(self, entry: Entry) -> str:
        """The same in any process, so that a resumed parent finds its child."""
        run, restarts = self.recorder.run, restarts_in(self.recorder.ledger.entries)
        return f"{run.thread_id[:150]}~{hashlib.sha256(f'{run.id} {entry.key} {restarts}'.encode()).hexdigest()[:10]}"

    async def _drive(
        self, thread: str, prepared: PreparedCall, event_id: str, dispatch: Dispatch | None = None
    ) -> None:
        recorder, entry = self.recorder, prepared.entry
        ledger, journal = recorder.ledger, recorder.journal
        parent_run = ParentRun(
            settings=recorder.run.recipe.settings,
            budget=recorder.budget,
            event_id=event_id,
            listener=journal.pass_on if journal.has_listener else None,
            effects=[*ledger.inherited, *done_before(entry, ledger.entries.values())],
            grants=ledger.grants,
            tools=self.lent_tools,
            replies=[row.reply for row in self._rows_inside(entry) if row.reply],
            dispatch=dispatch,
        )

        policy = partial(judge, policy=self.settings.policy, workspace=self.context.workspace)
        recipe = partial(child_recipe, self.context, entry.key, prepared.call, policy)
        # In this node's context, LangGraph would take the child's graph for a subgraph and share its checkpoints.
        apart = contextvars.Context()
        apart.run(OUTER_RUNTIME.set, OUTER_RUNTIME.get() or get_runtime())
        await asyncio.create_task(self.run_subtask(thread, recipe, parent_run), context=apart)

    async def _reflect(self, thread: str, entry: Entry, may_ask: bool) -> tuple[Run | None, Entry, list[Entry]]:
        """Whether the child ended, waits or was cut short. The list has its own rows."""
        child = await in_thread(self.records.runs.latest, thread)
        if child is None:
            return None, entry, []
        if thread in (charged := self.recorder.run.charged) and not child.dispatch:
            self.recorder.note(charged=charged | {thread: child.usage})
        rows = await in_thread(read_entries, self.records.database, child.id)
        rows |= {row.key: row for row in cut_short(rows.values())}
        copies = [copy if may_ask else copy.change(ask=None) for copy in copies_for(entry, rows.values())]
        marks = {*entry.marks, *child.marks, *(mark for row in rows.values() for mark in row.marks)}
        doubted = any(copy.doubted and copy.status != "done" for copy in copies)
        entry = entry.change(status="pending", marks=sorted(marks), doubted=doubted)
        await self.recorder.ledger.replace(self._rows_inside(entry), [*copies, entry])
        return child, entry, list(rows.values())

    def _outcome(self, entry: Entry, child: Run, rows: list[Entry]) -> Entry:
        if child.recipe.phase and not child.halt and (refused := _left_refused(rows)):
            return entry.end("denied", error=f'"{refused.key}" was not allowed. {refused.error}')
        if child.status == "done":
            answer = child.answer or ""
            result = json.loads(answer) if child.recipe.response_schema else {"answer": answer}
            if child.confidence and child.confidence.notes and not child.recipe.response_schema:
                result["notes"] = child.confidence.notes
            if child.recipe.phase and child.confidence:
                called = sorted({row.tool for row in rows if row.status == "done" and row.started_at})
                result |= {"confidence": child.confidence.score, "tools": called}
            return entry.end("done", result=result, error=None, doubted=False, cut=_cut_in_answer(child, rows))
        # What would have stopped the parent stops it, so that one resume goes on with both.
        if child.halt and child.halt.kind == "limit":
            self.recorder.budget.check_time()
            self.recorder.budget.check_model_call()
            self.recorder.budget.check_steps()
        if child.halt and child.halt.kind == "model":
            raise ModelUnavailable(child.halt.message)
        error = f"The sub-task {'failed' if child.status == 'failed' else f'was {child.status}'}. {child.answer or ''}"
        return (
            entry.end("denied", error=error)
            if child.status == "refused"
            else entry.change(status="failed", error=error)
        )

    def _rows_inside(self, entry: Entry) -> list[Entry]:
        return [row for key, row in self.recorder.ledger.entries.items() if key.startswith(f"{entry.key}{INSIDE}")]


def done_before(step: Entry, rows: Iterable[Entry]) -> list[Entry]:
    """Each phase is planned by itself, so what another has done is no part of one plan with it."""
    of_other_phases = step.tool == PHASE
    return [row for row in rows if row.round < step.round or (of_other_phases and row.step_id != step.step_id)]


def _cut_in_answer(child: Run, rows: list[Entry]) -> dict[str, str]:
    """A fixed plan answers with its last result, gaps and all."""
    last = last_done(child.plan, {row.key: row for row in rows})
    return {"": min(last.cut.values())} if last and last.cut and not child.plan.round else {}


def _left_refused(rows: list[Entry]) -> Entry | None:
    """An effect that was denied or rejected, with no other done in its place."""
    latest = max((row.round for row in rows if row.status == "done" and row.began_an_effect), default=0)
    return next((row for row in rows if row.status == "denied" and row.effect != "read" and row.round >= latest), None)
