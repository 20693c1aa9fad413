"""The events of all threads, in the order in which they were stored."""

from collections.abc import Collection

from sqlalchemy import Connection, delete, func, select

from forethought.state.event import Event
from forethought.storage.database import Database
from forethought.storage.forgotten import FORGOTTEN, RECALLED
from forethought.storage.runs import event_in
from forethought.storage.tables import events, runs
from forethought.storage.threads import threads_within

PRUNED_AT_ONCE = 5000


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
