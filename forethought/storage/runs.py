"""Runs and their events, and how many of them a team's member may have."""

import time
from collections.abc import Callable, Collection, Iterable
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, bindparam, delete, func, insert, select, update

from forethought.config.team import TeamSettings
from forethought.errors import QuotaExceeded, ThreadBusy
from forethought.state.event import Event, new_id
from forethought.state.limits import Usage
from forethought.state.run import Run
from forethought.storage.database import Database
from forethought.storage.plans import dump_planned
from forethought.storage.tables import events, runs, spending, threads
from forethought.storage.threads import Lease
from forethought.storage.values import ValueReader, ValueWriter
from forethought.system.processes import is_alive

BIG_ANSWER = 20_000
# Built once, since that costs more than running them.
_ADD_EVENT = insert(events)
_UPDATE = update(runs).where(runs.c.id == bindparam("run"))
_LATEST = select(runs.c.body).filter_by(thread_id=bindparam("thread"), user=bindparam("user"))
_LATEST = _LATEST.order_by(runs.c.number.desc()).limit(1)
_ID = select(runs.c.id).where(runs.c.id == bindparam("run"))
_LAST_EVENT = select(func.max(events.c.number)).where(events.c.thread_id == bindparam("thread"))
_SOURCE = select(threads.c.forked_from).where(threads.c.id == bindparam("thread"))
_CANCEL_REQUESTED = select(runs.c.cancel_requested).where(runs.c.id == bindparam("run"))

DAY = 86_400


def _columns(run: Run, dump: Callable[[Run], str]) -> dict[str, Any]:
    """The body is the record. The other columns repeat what queries need."""
    if run.stored_answer and run.answer:
        run = run.model_copy(update={"answer": run.answer[:BIG_ANSWER]})
    return {
        "status": run.status,
        "request": run.recipe.request,
        "answer": run.answer,
        "dispatched": run.dispatch is not None,
        "usage": run.usage.model_dump(),
        "body": dump(run),
    }


def family_of(run_id: str) -> Select[str, str]:
    """The id and thread of every turn of the run's outermost thread, and of all their sub-tasks."""
    own, root, turn = runs.alias(), runs.alias(), runs.alias()
    thread = select(root.c.thread_id).join(own, own.c.root_id == root.c.id).where(own.c.id == run_id).scalar_subquery()
    return select(runs.c.id, runs.c.thread_id).where(runs.c.root_id.in_(select(turn.c.id).filter_by(thread_id=thread)))


def run_in(body: str, values: ValueReader) -> Run:
    run = values.load(Run, body)
    if run.stored_answer:
        run.answer = values.fetch_text(run.stored_answer)
    return run


def event_in(row: Row[Any, Any]) -> Event:
    event = Event.model_validate_json(row.body)
    event.offset = row.position
    return event


def append_events(connection: Connection, place: dict[str, str], new: list[Event], copied: bool = False) -> None:
    last = connection.scalar(_LAST_EVENT, {"thread": place["thread_id"]}) or 0
    rows = []
    for number, event in enumerate(new, last + 1):
        event.number = number
        body = event.model_dump_json(exclude_none=True, exclude={"offset", "user"})
        columns = {"number": number, "run_id": event.run_id, "type": event.type, "at": event.at}
        rows.append({**place, **columns, "copied": copied, "body": body})
    connection.execute(_ADD_EVENT, rows)


def has_run(connection: Connection, run_id: str) -> bool:
    return connection.scalar(_ID, {"run": run_id}) is not None


def store_run(
    connection: Connection, lease: Lease, run: Run | None, new_events: list[Event], copied: bool = False
) -> None:
    if run:
        connection.execute(_UPDATE, {"run": run.id, **_columns(run, lambda run: dump_planned(run, connection, lease))})
    if new_events:
        append_events(connection, lease.row_values, new_events, copied)


class Runs:
    """One user's runs."""

    def __init__(self, database: Database, user: str) -> None:
        self._database = database
        self._user = user

    def add(self, lease: Lease, run: Run, quotas: TeamSettings | None = None) -> None:
        fixed = {"id": run.id, "number": run.number, "root_id": run.id, "started_at": run.started_at}
        if parent := run.recipe.parent:
            fixed |= {"parent_id": parent.run_id, "root_id": parent.root_id}
        else:
            fixed["first_try"] = run.recipe.first_try
        with lease.write() as connection:
            if run.request_digest and connection.scalar(select(runs.c.id).filter_by(id=run.id)):
                raise ThreadBusy("A request with this idempotency key has just started its run.")
            if quotas:
                check_quotas(connection, self._user, quotas)
            columns = _columns(run, ValueWriter(connection, lease.row_values).dump)
            connection.execute(insert(runs), {**lease.row_values, **fixed, **columns, "cancel_requested": False})

    def save(self, lease: Lease, run: Run | None, new_events: list[Event], copied: bool = False) -> None:
        with lease.write() as connection:
            store_run(connection, lease, run, new_events, copied)

    def store_answer(self, lease: Lease, answer: str, results: Iterable[Any]) -> str:
        """Gives a digest for `Run.stored_answer`. What it quotes of the results is not stored again."""
        with lease.write() as connection:
            return ValueWriter(connection, lease.row_values).keep_text(answer, results)

    def read_answer(self, digest: str) -> str:
        with self._database.read() as connection:
            return ValueReader(connection, self._user).fetch_text(digest)

    def add_late(self, run: Run, usage: Usage, new_events: list[Event]) -> None:
        """For work that follows a run's end. It needs no lease, since nothing else writes to a run that has ended."""
        with self._database.write() as connection:
            if new_events and (body := connection.scalar(select(runs.c.body).where(runs.c.id == run.id))):
                place = {"thread_id": run.thread_id, "user": self._user}
                charged = ValueReader(connection, self._user).load(Run, body).model_copy(update={"usage": usage})
                connection.execute(_UPDATE, {"run": run.id, **_columns(charged, ValueWriter(connection, place).dump)})
                append_events(connection, place, new_events)

    def announce(self, event: Event) -> None:
        """Store an event that comes from no run."""
        with self._database.write() as connection:
            append_events(connection, {"thread_id": event.thread_id, "user": self._user}, [event])

    def get(self, run_id: str) -> Run | None:
        return next(iter(self._where(runs.c.id == run_id, runs.c.user == self._user)), None)

    def anomalies(self, since: float, limit: int) -> list[Event]:
        """The latest first. A fork's copy of one is left out."""
        recent = select(runs.c.id).where(runs.c.user == self._user, runs.c.started_at >= since)
        query = select(events.c.body, events.c.position).where(events.c.run_id.in_(recent), events.c.type == "anomaly")
        with self._database.read() as connection:
            found = map(event_in, connection.execute(query.where(~events.c.copied)))
            return sorted(found, key=lambda event: -event.at)[:limit]

    def latest(self, thread_id: str) -> Run | None:
        with self._database.read() as connection:
            body = connection.scalar(_LATEST, {"thread": thread_id, "user": self._user})
            return run_in(body, ValueReader(connection, self._user)) if body else None

    def of_thread(
        self, thread_id: str, limit: int | None = None, before: int | None = None, without: Collection[str] = ()
    ) -> list[Run]:
        """The last `limit` runs before turn `before`, oldest first."""
        query = select(runs.c.body).where(runs.c.thread_id == thread_id, runs.c.user == self._user)
        if without:
            query = query.where(runs.c.id.not_in(without))
        if before is not None:
            query = query.where(runs.c.number < before)
        with self._database.read() as connection:
            bodies = connection.scalars(query.order_by(runs.c.number.desc()).limit(limit)).all()
            return [run_in(body, ValueReader(connection, self._user)) for body in reversed(bodies)]

    def ids_since(self, thread_id: str, turn: int) -> set[str]:
        query = select(runs.c.id).where(runs.c.thread_id == thread_id, runs.c.number >= turn)
        with self._database.read() as connection:
            return set(connection.scalars(query))

    def children(self, run_id: str) -> list[Run]:
        """The runs of its sub-tasks, oldest first."""
        return self._where(runs.c.parent_id == run_id)

    def family(self, run_id: str) -> list[Run]:
        return self._where(runs.c.id.in_(select(family_of(run_id).subquery().c.id)))

    def waiting(self) -> list[Run]:
        """Those that wait for a person, oldest first. A sub-task waits through its parent."""
        return self._where(runs.c.user == self._user, runs.c.status == "waiting", runs.c.parent_id.is_(None))

    def _where(self, *conditions: ColumnElement[bool]) -> list[Run]:
        with self._database.read() as connection:
            bodies = connection.scalars(select(runs.c.body).where(*conditions).order_by(runs.c.started_at)).all()
            return [run_in(body, ValueReader(connection, self._user)) for body in bodies]

    def of_sources(self, thread_id: str) -> set[str]:
        """The ids of the runs of the thread that this one was forked from, and of that one's source, and so on."""
        line = [thread_id]
        with self._database.read() as connection:
            while (source := connection.scalar(_SOURCE, {"thread": line[-1]})) and source not in line:
                line.append(source)
            return set(connection.scalars(select(runs.c.id).where(runs.c.thread_id.in_(line[1:]))) if line[1:] else ())

    def request_cancel(self, run_id: str) -> None:
        with self._database.write() as connection:
            connection.execute(update(runs).where(runs.c.id == run_id).values(cancel_requested=True))

    def busy_children(self, run_id: str) -> set[str]:
        """The threads of its sub-tasks that workers have, or are to take."""
        query = select(runs.c.status, threads).join_from(runs, threads, threads.c.id == runs.c.thread_id)
        with self._database.read() as connection:
            rows = connection.execute(query.where(runs.c.parent_id == run_id, runs.c.dispatched))
            return {row.id for row in rows if row.status == "running" or is_alive(row)}

    def cancel_requested(self, run_id: str) -> bool:
        with self._database.read() as connection:
            return bool(connection.scalar(_CANCEL_REQUESTED, {"run": run_id}))

    def events(self, thread_id: str, run_id: str | None = None, after: int = 0) -> list[Event]:
        query = select(events.c.body, events.c.position).where(events.c.user == self._user, events.c.number > after)
        query = query.where(events.c.run_id == run_id if run_id else events.c.thread_id == thread_id)
        with self._database.read() as connection:
            return list(map(event_in, connection.execute(query.order_by(events.c.number))))


def check_quotas(connection: Connection, user: str, quotas: TeamSettings) -> None:
    """Before a run starts or goes on. A sub-task counts as part of its parent."""
    own = (runs.c.user == user, runs.c.parent_id.is_(None))
    if (connection.scalar(select(func.count()).where(*own, runs.c.status == "running")) or 0) >= quotas.running:
        raise QuotaExceeded(f"You may have {quotas.running} runs under way. Wait for one to end, or cancel one.")
    if most := quotas.tokens_per_day:
        # An integer from JSON has only 32 bits in PostgreSQL.
        recent = select(func.sum(spending.c.tokens)).where(spending.c.user == user, spending.c.at > time.time() - DAY)
        if (connection.scalar(recent) or 0) >= most:
            raise QuotaExceeded(f"Your runs of the last 24 hours have used your {most:,} tokens. Try again later.")


def note_spending(database: Database, user: str, used: Usage) -> None:
    if tokens := used.input_tokens + used.output_tokens:
        with database.write() as connection:
            connection.execute(delete(spending).where(spending.c.user == user, spending.c.at < time.time() - DAY))
            connection.execute(insert(spending), {"id": new_id(), "user": user, "at": time.time(), "tokens": tokens})
