"""The events of all threads in the order in which they were stored, and how far each receiver has got through them."""

import time
from collections.abc import Collection

from pydantic import BaseModel
from sqlalchemy import Connection, delete, func, insert, select, update

from forethought.config.settings import Settings
from forethought.state.event import Event
from forethought.storage.database import Database
from forethought.storage.forgotten import FORGOTTEN, RECALLED
from forethought.storage.runs import event_in
from forethought.storage.tables import events, receivers, runs
from forethought.storage.threads import threads_within

PRUNED_AT_ONCE = 5000

# Longer than one delivery may take. After that, another process takes the place of one that died.
HOLD_SECONDS = 30
LONGEST_PAUSE = 3600


def last_position(connection: Connection, user: str) -> int:
    """Only one user's events are stored in the order of their positions, since only their writes are in turn."""
    return connection.scalar(select(func.max(events.c.position)).where(events.c.user == user)) or 0


class Feed:
    """One user's. Its methods block."""

    def __init__(self, database: Database, user: str) -> None:
        self._database = database
        self._user = user

    def end(self) -> int:
        with self._database.read() as connection:
            return last_position(connection, self._user)

    def page(
        self, after: int, limit: int, types: Collection[str] | None = None, thread: str | None = None
    ) -> tuple[list[Event], int]:
        """With the offset to read on from, which passes over events that did not match."""
        query = select(events.c.body, events.c.position).where(events.c.user == self._user, events.c.position > after)
        if types is not None:
            query = query.where(events.c.type.in_(types))
        if thread is None:
            query = query.where(~events.c.copied)
        else:
            query = query.where((events.c.thread_id == thread) | events.c.thread_id.in_(threads_within(thread)))
        with self._database.read() as connection:
            if (end := last_position(connection, self._user)) <= after:
                return [], after
            rows = connection.execute(query.where(events.c.position <= end).order_by(events.c.position).limit(limit))
            found = list(map(event_in, rows))
        return found, found[-1].offset if len(found) == limit else end

    def prune(self, before: float, up_to: int) -> int:
        """Deletes older events, but not an unfinished run's, nor a thread's last, from which its numbers go on."""
        later = events.alias()
        is_last = (
            ~select(later.c.number)
            .where(later.c.thread_id == events.c.thread_id, later.c.number > events.c.number)
            .exists()
        )
        unfinished = select(runs.c.id).where(runs.c.user == self._user, runs.c.status.in_(("running", "waiting")))
        old = select(events.c.position).where(events.c.user == self._user, events.c.at < before)
        old = old.where(events.c.position <= up_to, ~is_last, events.c.run_id.not_in(unfinished))
        # These hold only ids, and without them what was forgotten would come back.
        old = old.where(events.c.type.not_in((RECALLED, FORGOTTEN))).limit(PRUNED_AT_ONCE)
        count = 0
        while True:
            # In batches, and found outside the write lock, so that runs go on meanwhile.
            with self._database.read() as connection:
                batch = connection.scalars(old).all()
            if not batch:
                return count
            with self._database.write() as connection:
                count += connection.execute(delete(events).where(events.c.position.in_(batch))).rowcount


class Receiver(BaseModel):
    # "webhooks.NAME", "notifications.NAME" or "brokers.NAME".
    name: str
    # It has had every event of its types up to this offset.
    position: int
    # In a row.
    failures: int
    not_before: float
    error: str


def receiver_names(settings: Settings) -> list[str]:
    return [f"{kind}.{name}" for kind in ("webhooks", "notifications", "brokers") for name in getattr(settings, kind)]


class Receivers:
    """One user's. Its methods block."""

    def __init__(self, database: Database, user: str) -> None:
        self._database = database
        self._user = user

    def enrol(self, settings: Settings) -> list[Receiver]:
        """Those of the settings. A new one starts at the journal's end, so a run calls this before it begins."""
        if not (names := receiver_names(settings)):
            return []
        query = select(receivers).where(receivers.c.user == self._user, receivers.c.name.in_(names))
        with self._database.read() as connection:
            rows = connection.execute(query).all()
        if len(rows) < len(names):
            with self._database.write() as connection:
                end = last_position(connection, self._user)
                start = {"position": end, "failures": 0, "not_before": 0, "error": ""}
                for name in set(names) - {row.name for row in connection.execute(query)}:
                    connection.execute(insert(receivers), {"user": self._user, "name": name, **start})
                rows = connection.execute(query).all()
        return [Receiver(**row._mapping) for row in rows]

    def hold(self, seen: Receiver) -> bool:
        """False if another process has been at it since it was read."""
        return self._change(seen, {"not_before": time.time() + HOLD_SECONDS}, not_before=seen.not_before)

    def advance(self, receiver: Receiver, position: int, more: bool) -> bool:
        hold = time.time() + HOLD_SECONDS if more else 0
        moved = self._change(receiver, {"position": position, "failures": 0, "error": "", "not_before": hold})
        receiver.position, receiver.failures = position, 0
        return moved

    def fail(self, receiver: Receiver, error: str) -> None:
        pause = min(2 ** min(receiver.failures, 20), LONGEST_PAUSE)
        self._change(receiver, {"failures": receiver.failures + 1, "error": error, "not_before": time.time() + pause})

    def _change(self, seen: Receiver, values: dict[str, object], **also: float) -> bool:
        row = update(receivers).filter_by(user=self._user, name=seen.name, position=seen.position, **also)
        with self._database.write() as connection:
            return bool(connection.execute(row.values(values)).rowcount)
