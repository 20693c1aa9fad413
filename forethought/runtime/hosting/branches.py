"""Finds the run that a host's checkpoint belongs to, and starts a branch where a person has gone back.

A thread's runs stay in one line. Each lists the runs before it that are on other branches, which the model is not
shown, and whose effects are not repeated unasked. Everything here blocks.
"""

from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from langchain_core.messages import AnyMessage

from forethought.errors import InputError
from forethought.runtime.records import Records
from forethought.state.event import Event, new_id
from forethought.state.hosted import HostedState, digests_of_messages
from forethought.state.ledger import ENDED, INSIDE, Entry, step_of
from forethought.state.plan import Plan
from forethought.state.recipe import Recipe
from forethought.state.references import steps_needing
from forethought.state.run import Run
from forethought.state.transcript import Message
from forethought.storage.forks import copy_turns
from forethought.storage.ledger import StepLedger, read_entries
from forethought.storage.messages import append_messages, latest_message, read_branch
from forethought.storage.steering import copy_steering
from forethought.storage.summaries import summaries_of
from forethought.storage.threads import Lease

# How far back a conversation is searched for a turn that the thread has on record.
MOST_TURNS_BACK = 20


def run_id_in(message: AnyMessage) -> str:
    """The ids of our messages start with that of their run."""
    return (message.id or "").partition("-")[0] if message.type == "ai" else ""


@dataclass(frozen=True)
class Branches:
    records: Records
    lease: Lease

    def begin(self, state: HostedState, recipe: Recipe, earlier: list[AnyMessage], is_kept: bool) -> tuple[Run, int]:
        """Also gives how many of the `earlier` messages the transcript has. `is_kept`: whether the host keeps them."""
        before, known = self._last_turn_in(earlier, self._own(state.run_id), is_kept)
        latest = self.records.runs.latest(self.lease.thread_id)
        if before != latest or any(message.type != "system" for message in earlier[known:]):
            # A learned plan would be that of the turn which was left behind, or take no account of what was said.
            recipe = recipe.with_settings({"learning": {"plans": False}})
        return self._begun(recipe, before.abandoned if before else [], before.number if before else 0), known

    def at_its_end(self, state: HostedState, node: str) -> Run | None:
        """The thread's run, if the state is where that has got to."""
        own, at = self._own(state.run_id), state.bookmark.at
        run = own and self.records.runs.latest(self.lease.thread_id)
        if run is None or state.edited_steps:
            return None
        if not at:
            # Release 1 left no bookmarks.
            is_there = run == own and run.unfinished and _calls_in(run.plan) == _calls_in(state.plan)
        else:
            # A host that has crashed may be one node behind. At the gate, though, a person may have another reply.
            may_lag = run.status == "running" and node != "ethics_gate"
            is_there = at in (run.bookmarks if may_lag else run.bookmarks[-1:])
        return run.model_copy(update={"hosted": True}) if is_there else None

    def fork(self, state: HostedState) -> Run:
        """A new run that has what the state's run had done by then. From an edited step on, nothing is done."""
        if (source := self._own(state.run_id)) is None:
            raise InputError("The record of this run has been deleted, so it cannot go on. Send a new message.")
        if not state.bookmark.at:
            raise InputError("This checkpoint is from release 1, which kept too little to go back. Send a new message.")
        rows = _rows_at(state, read_entries(self.lease.database, source.id))
        said = read_branch(self.lease.database, self.lease.thread_id, state.head)
        said, plan = [one for one in said if one.run_id == source.id], state.plan
        if state.edited_steps:
            plan = _up_to_the_edit(state)
            rows, said = _without_the_edited(state, plan, rows), _up_to_the_round(state, plan.round, said)
        recipe = source.recipe.model_copy(update={"first_try": source.recipe.first_try or source.started_at})
        kept = source.model_dump(include={"marks", "tools", "masked"})
        run = self._begun(recipe, source.abandoned, source.number - 1, plan=plan, bookmarks=[state.bookmark.at], **kept)
        StepLedger(self.lease, run.id).save_now(rows, [])
        copy_steering(self.lease, {source.id: run.id})
        ids = {one.id: new_id() for one in said}
        place = {"run_id": run.id, "turn": run.number}
        links = ({"id": ids[one.id], "parent_id": ids.get(one.parent_id, one.parent_id)} for one in said)
        append_messages(
            self.lease, [one.model_copy(update=place | link) for one, link in zip(said, links, strict=True)]
        )
        data = {"request": self.records.masked(recipe.request), "turn": run.number, "branch_of": source.number}
        started = Event(type="run.started", thread_id=run.thread_id, run_id=run.id, data=data)
        self.records.runs.save(self.lease, None, [started])
        return run

    def head_of(self, run: Run) -> str:
        last = latest_message(self.lease.database, run.thread_id, run.number + 1, run.abandoned)
        return last.id if last and last.run_id == run.id else ""

    def _begun(self, recipe: Recipe, abandoned: list[str], last_kept: int, **fields: Any) -> Run:
        records, thread = self.records, self.lease.thread_id
        left, latest = {*abandoned, *records.runs.ids_since(thread, last_kept + 1)}, records.runs.latest(thread)
        if newly_left := left - set(latest.abandoned if latest else []):
            summaries = summaries_of(records.database, records.user)
            with self.lease.write() as connection:
                summarised = summaries.get(connection, thread).last_turn
            if newly_left - records.runs.ids_since(thread, summarised + 1):
                with self.lease.write() as connection:
                    summaries.erase(connection, thread)
        return records.begin(
            self.lease, recipe, hosted=True, abandoned=sorted(left), branches_off=bool(newly_left), **fields
        )

    def _last_turn_in(self, earlier: list[AnyMessage], stated: Run | None, is_kept: bool) -> tuple[Run | None, int]:
        """The turn that the messages go on from, and how many of them it accounts for."""
        answered = max((place for place, message in enumerate(earlier, 1) if message.type == "ai"), default=0)
        if (latest := self.records.runs.latest(self.lease.thread_id)) is None:
            return None, 0
        if not latest.hosted and not latest.heard:
            # No host has seen that turn.
            return latest, answered
        if not (is_kept or answered):
            # Nobody but the thread keeps the conversation.
            return latest, 0
        if (last := stated or (latest if answered else None)) and not last.heard:
            # Release 1 noted no messages to compare.
            return last, answered
        named = [*dict.fromkeys(filter(None, map(run_id_in, reversed(earlier))))][:MOST_TURNS_BACK]
        places = {digest: place for place, digest in enumerate(digests_of_messages(earlier)) if digest}
        if stated and places.get(stated.heard) == len(earlier):
            return stated, len(earlier)
        candidates = [run for run in (stated, *map(self._copy_here, named), latest) if run and run.heard in places]
        found = max(candidates, key=lambda run: places[run.heard], default=None)
        return found, places[found.heard] if found else 0

    def _own(self, run_id: str) -> Run | None:
        """A host's copy of a thread names the runs of its source, which are copied when they are first needed."""
        runs = self.records.runs
        if run_id and not runs.latest(self.lease.thread_id) and (source := runs.get(run_id)):
            copy_turns(runs, runs.of_thread(source.thread_id), self.lease)
        return self._copy_here(run_id) if run_id else None

    def _copy_here(self, run_id: str) -> Run | None:
        run = self.records.runs.get(run_id)
        if run is None or run.thread_id == self.lease.thread_id:
            return run
        alike = self.records.runs.of_thread(self.lease.thread_id, 1, run.number + 1)
        return next((one for one in alike if one.started_at == run.started_at), None)


def _calls_in(plan: Plan) -> list[tuple[str, str, dict[str, Any]]]:
    return [(step.id, step.tool, step.args) for step in plan.steps]


def _rows_at(state: HostedState, entries: dict[str, Entry]) -> list[Entry]:
    """What had ended or was waiting by the bookmark. A sub-task that had not ended starts over. No approval is kept."""
    ended = {key for key, row in entries.items() if row.status in ENDED and (row.ended_at or 0) <= state.bookmark.at}
    done = [entries[key] for key in entries if key in ended and key.partition(INSIDE)[0] in ended]
    held = [row.change(forks_at=0) for row in state.bookmark.held if INSIDE not in row.key]
    return [row.change(approved=None, reply=None, copied=True) for row in (*done, *held)]


def _up_to_the_edit(state: HostedState) -> Plan:
    """Later rounds and the answer were written for the old steps. A new step joins the round of the step before it."""
    known, edited, steps = state.bookmark.steps, state.edited_steps, list(state.plan.steps)
    round = min((number for number, _ in known.values()), default=1)
    for place, step in enumerate(steps):
        round = known[step.id][0] if step.id in known else round
        steps[place] = step.model_copy(update={"round": round})
    first = min([*(step.round for step in steps if step.id in edited), *(known[id][0] for id in edited if id in known)])
    return state.plan.model_copy(update={"steps": [step for step in steps if step.round <= first], "foreseen": ""})


def _without_the_edited(state: HostedState, plan: Plan, rows: list[Entry]) -> list[Entry]:
    """Only what is done stays, so that the gate is asked about all the rest."""
    edited, latest = state.edited_steps, {step.id: step for step in plan.latest_steps}
    stale = edited | {step.id for step in steps_needing(edited, plan.latest_steps)}
    done = {row.key for row in rows if row.status == "done"} & (latest.keys() - stale)
    kept = [row for row in rows if row.round < plan.round or step_of(row.key) in done]
    # So the model is told that the call is not the one that it wrote.
    changed = (latest[id] for id in latest.keys() & edited & state.bookmark.steps.keys())
    return kept + [Entry(key=s.id, step_id=s.id, round=s.round, tool=s.tool, rewritten=s.args) for s in changed]


def _up_to_the_round(state: HostedState, round: int, said: list[Message]) -> list[Message]:
    ids = {id for id, (number, _) in state.bookmark.steps.items() if number <= round}
    told = max((place for place, message in enumerate(said, 1) if ids & message.steps.keys()), default=0)
    return [*said[:told], *takewhile(lambda message: message.given or message.role != "assistant", said[told:])]
