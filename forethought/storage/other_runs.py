"""What has become of a waiting step outside its run: its call has ended after all, or a fork has made it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel
from sqlalchemy import func, insert, select

from forethought.state.ledger import INSIDE, Entry
from forethought.storage.database import Database
from forethought.storage.tables import late_outcomes, ledger, runs, threads
from forethought.storage.threads import Lease
from forethought.storage.values import ValueReader, ValueWriter
from forethought.system.processes import is_running_here


class LateOutcome(BaseModel):
    """With no error, the call has succeeded."""

    error: str | None = None
    result: Any = None
    cut: dict[str, str] = {}


@dataclass(frozen=True)
class ForkedEffect:
    at: float
    reason: str


def note_outcome(lease: Lease, call_id: str, outcome: LateOutcome) -> None:
    """The lease need not hold any more."""
    with lease.database.write(durable=True) as connection:
        if connection.scalar(select(threads.c.id).filter_by(id=lease.thread_id, user=lease.user)):
            packed = ValueWriter(connection, lease.row_values).pack(outcome.result)
            body = outcome.model_copy(update={"result": packed}).model_dump_json()
            connection.execute(insert(late_outcomes), {**lease.row_values, "call_id": call_id, "body": body})


class OtherRuns:
    """For one run. Its methods block."""

    def __init__(self, database: Database, user: str, run_id: str) -> None:
        self._database = database
        self._user = user
        self._run_id = run_id
        # The other copies and tries of its turn. If there is none, none can be made while it runs.
        self.copies: list[str] | None = None

    def outcome(self, entry: Entry) -> LateOutcome | None:
        if entry.underway is None:
            return None
        query = select(late_outcomes.c.body).filter_by(user=self._user, call_id=entry.underway.call_id)
        with self._database.read() as connection:
            if (body := connection.scalar(query)) is None:
                return None
            outcome = LateOutcome.model_validate_json(body)
            outcome.result = ValueReader(connection, self._user).unpack(outcome.result)
        return outcome

    def process_at(self, entry: Entry) -> int | None:
        """The process that is known to be making the row's call still."""
        if entry.underway and is_running_here(entry.underway.process) and not self.outcome(entry):
            return int(entry.underway.process["pid"])
        return None

    def forked(self, entry: Entry) -> ForkedEffect | None:
        """The latest time that another copy or try of this turn has made the row's call."""
        if not (copies := self.find_copies()):
            return None
        theirs = select(runs.c.id).where(runs.c.root_id.in_(copies))
        query = select(ledger.c.thread_id, ledger.c.body).where(
            ledger.c.run_id.in_(theirs), ledger.c.tool == entry.tool
        )
        with self._database.read() as connection:
            rows = [(thread, Entry.model_validate_json(body)) for thread, body in connection.execute(query)]
        if not (made := [(thread, row) for thread, row in rows if _is_the_same_effect(row, entry)]):
            return None
        thread, row = max(made, key=lambda one: one[1].started_at or 0)
        has = "has already done" if row.status == "done" else "may already have done"
        how = "" if row.fingerprint == entry.fingerprint else ", with other arguments"
        return ForkedEffect(row.started_at or 0, f'This turn has been forked, and thread "{thread}" {has} this{how}.')

    def news_for(self, entries: Iterable[Entry]) -> list[Entry]:
        """The rows whose question has more to say than when it was put."""
        changed = []
        for entry in entries:
            if entry.ask and entry.ask.kind == "approval" and entry.effect:
                if (forked := self.forked(entry)) and forked.at > entry.forks_at:
                    changed.append(_told(entry, f"{forked.reason} {entry.ask.reason}").change(forks_at=forked.at))
            elif entry.ask and (outcome := self.outcome(entry)) and outcome.error is None:
                changed.append(_told(entry, "It has happened after all. Whatever you reply, it counts as done."))
        return changed

    def find_copies(self) -> list[str]:
        if self.copies != []:
            own = select(runs.c.root_id).filter_by(id=self._run_id).scalar_subquery()
            root = runs.alias()
            first = func.coalesce(root.c.first_try, root.c.started_at)
            others = select(runs.c.id).where(root.c.id == own, runs.c.user == self._user, runs.c.id != root.c.id)
            # A fork's turns keep their numbers and the times at which they began. A host's branch has a new number.
            is_that_turn = (runs.c.number == root.c.number) | root.c.first_try.is_not(None)
            copies = others.where(runs.c.started_at == first, is_that_turn)
            query = copies.union(others.where(runs.c.first_try == first))
            with self._database.read() as connection:
                self.copies = list(connection.scalars(query))
        return self.copies


def _is_the_same_effect(other: Entry, entry: Entry) -> bool:
    if not other.began_an_effect or other.copied or other.untouched or INSIDE in other.key:
        return False
    return other.fingerprint == entry.fingerprint or (other.key == entry.key and (other.is_edited or entry.is_edited))


def _told(entry: Entry, reason: str) -> Entry:
    assert entry.ask
    return entry.change(ask=entry.ask.model_copy(update={"reason": reason}))
