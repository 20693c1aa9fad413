"""The times at which schedules were due: their history, and the queue that workers take from."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, delete, insert, select, update

from forethought.errors import ThreadBusy
from forethought.state.background import Firing, FiringStatus, Schedule
from forethought.state.event import new_id
from forethought.storage.columns import new_id_of
from forethought.storage.database import Database
from forethought.storage.schedules import schedule_in
from forethought.storage.tables import firings, runs, schedules, threads
from forethought.system.processes import is_alive, this_process

_TO_BE_RUN = ("queued", "retrying")
_WITH_SCHEDULE = firings.join(
    schedules, (schedules.c.user == firings.c.user) & (schedules.c.name == firings.c.schedule)
)


@dataclass(frozen=True)
class Claim:
    """A firing as it stood when it was read. A change through it is dropped if someone else has made one since."""

    id: int
    token: str
    schedule: Schedule
    thread: str
    tries: int
    # Whether an earlier try got as far as a run.
    has_run: bool
    is_a_retry: bool


class Firings:
    """One user's. Its methods block."""

    def __init__(self, database: Database, user: str) -> None:
        self._database = database
        self._user = user
        self._mine = select(firings, schedules.c.body, schedules.c.next_due).select_from(_WITH_SCHEDULE)
        self._mine = self._mine.where(firings.c.user == user)

    def fire(self, schedule: Schedule, next_due: float | None, due: float | None, missed: str) -> None:
        """Of several workers that saw the same `next_due`, one moves it on and records what was due."""
        unmoved = update(schedules).filter_by(user=self._user, name=schedule.name, next_due=schedule.next_due)
        with self._database.write() as connection:
            if not connection.execute(unmoved.values(next_due=next_due)).rowcount:
                return
            if missed and schedule.next_due:
                self._add(connection, schedule.name, schedule.next_due, "missed", missed)
            if due is not None and self._is_under_way(connection, schedule.name, ("running", *_TO_BE_RUN)):
                self._add(connection, schedule.name, due, "skipped", "The run before it had not ended.")
            elif due is not None:
                self._add(connection, schedule.name, due, "queued")

    def claim(self, most: int, can_run: Callable[[Schedule], bool]) -> list[Claim]:
        """The highest priority first, then the longest due. At most one for each schedule."""
        ready = self._mine.where(firings.c.status.in_(_TO_BE_RUN), firings.c.not_before <= time.time())
        ready = ready.where(schedules.c.next_due.is_not(None))
        with self._database.read() as connection:
            found = [_claim_in(row) for row in connection.execute(ready.order_by(firings.c.due))] if most else []
        claims: list[Claim] = []
        for one in sorted((one for one in found if can_run(one.schedule)), key=lambda one: -one.schedule.priority):
            if len(claims) < most:
                with self._database.write() as connection:
                    claims += filter(None, [self._take(connection, one)])
        return claims

    def claim_now(self, name: str) -> Claim:
        with self._database.write() as connection:
            id = self._add(connection, name, time.time(), "queued")
            if claim := self._take(
                connection, _claim_in(connection.execute(self._mine.where(firings.c.id == id)).one())
            ):
                return claim
            raise ThreadBusy(f'The schedule "{name}" is running now, and never overlaps itself. Wait for that run.')

    def change(self, claim: Claim, **values: Any) -> bool:
        with self._database.write() as connection:
            return self._change(connection, claim, **values)

    def forget(self, claim: Claim) -> None:
        with self._database.write() as connection:
            connection.execute(delete(firings).filter_by(id=claim.id))

    def abandoned(self) -> list[Claim]:
        with self._database.read() as connection:
            rows = connection.execute(self._mine.where(firings.c.status == "running")).all()
        return [_claim_in(row) for row in rows if not is_alive(row)]

    def moved_on(self) -> list[Claim]:
        """Those at rest whose run a person has taken further or deleted, and those whose time to wait is up."""

        def run_is(status: str) -> ColumnElement[bool]:
            return select(runs.c.id).filter_by(thread_id=firings.c.thread, number=1, status=status).exists()

        waited = (firings.c.status == "waiting") & (~run_is("waiting") | (firings.c.not_before <= time.time()))
        mended = (firings.c.status == "retrying") & firings.c.has_run & ~run_is("failed")
        query = self._mine.where(firings.c.status.in_(("waiting", "retrying")), waited | mended)
        with self._database.read() as connection:
            return list(map(_claim_in, connection.execute(query)))

    def prune(self, before: float) -> None:
        is_over = firings.c.status.not_in(("running", "waiting", *_TO_BE_RUN))
        with self._database.write() as connection:
            connection.execute(delete(firings).where(firings.c.user == self._user, is_over, firings.c.due < before))

    def admit_resume(self, name: str, thread: str) -> None:
        """The resume holds its thread by now, so a worker's claim sees it in turn."""
        with self._database.write() as connection:
            # If it waits again, that is for something else.
            connection.execute(
                update(firings).filter_by(user=self._user, status="waiting", thread=thread).values(not_before=0)
            )
            if self._is_under_way(connection, name, ("running",), but=thread):
                raise ThreadBusy(
                    f'Another run of the schedule "{name}" is under way. Resume this one when it has ended.'
                )

    def history(self, name: str, limit: int, *statuses: FiringStatus) -> list[Firing]:
        """The latest first."""
        query = select(firings).filter_by(user=self._user, schedule=name)
        query = query.where(firings.c.status.in_(statuses)) if statuses else query
        with self._database.read() as connection:
            rows = connection.execute(query.order_by(firings.c.id.desc()).limit(limit)).all()
        return [Firing(**r._mapping, thread_id=r.thread if r.has_run or r.status == "running" else None) for r in rows]

    def _add(self, connection: Connection, name: str, due: float, status: FiringStatus, detail: str = "") -> int:
        row = {"user": self._user, "schedule": name, "due": due, "status": status, "detail": detail, "tries": 0}
        row |= {"thread": f"{name}-{new_id()[:8]}", "token": new_id(), "not_before": 0, "has_run": False}
        return new_id_of(connection.execute(insert(firings), row))

    def _take(self, connection: Connection, seen: Claim) -> Claim | None:
        if self._is_under_way(connection, seen.schedule.name, ("running",)):
            return None
        claim = Claim(seen.id, new_id(), seen.schedule, seen.thread, seen.tries + 1, seen.has_run, seen.is_a_retry)
        values = {"status": "running", "token": claim.token, "tries": claim.tries, "ended_at": None}
        values |= {"owner": this_process(self._database.takeover_seconds), "heartbeat": time.time()} | (
            {} if seen.tries else {"started_at": time.time()}
        )
        return claim if self._change(connection, seen, **values) else None

    def _change(self, connection: Connection, claim: Claim, **values: Any) -> bool:
        values = {"token": new_id()} | values if "status" in values else values
        return bool(
            connection.execute(update(firings).filter_by(id=claim.id, token=claim.token).values(values)).rowcount
        )

    def _is_under_way(self, connection: Connection, name: str, statuses: tuple[str, ...], but: str = "") -> bool:
        """Counts a run that a person has resumed, although its firing still says that it waits."""
        others = (firings.c.user == self._user, firings.c.schedule == name, firings.c.thread != but)
        if connection.scalar(select(firings.c.id).where(*others, firings.c.status.in_(statuses)).limit(1)):
            return True
        paused = select(firings.c.thread).where(*others, firings.c.status.in_(("waiting", *_TO_BE_RUN)))
        held = select(threads).where(threads.c.id.in_(paused), threads.c.owner.is_not(None))
        return any(map(is_alive, connection.execute(held).all()))


def _claim_in(row: Row[Any]) -> Claim:
    return Claim(row.id, row.token, schedule_in(row), row.thread, row.tries, row.has_run, row.status == "retrying")
