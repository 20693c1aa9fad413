"""What there is for workers to do, over all users."""

import time
from typing import Any

from sqlalchemy import ColumnElement, Select, func, select, union

from forethought.storage.database import Database
from forethought.storage.tables import events, firings, receivers, runs, schedules, threads, watchers, workers
from forethought.system.processes import is_alive


class PendingWork:
    """Its methods block. Most give the names of the users who have such work."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def to_start(self) -> set[str]:
        due = select(schedules.c.user).where(schedules.c.next_due <= time.time())
        return self._users(due, _with_firings("queued", "retrying").where(firings.c.not_before <= time.time()))

    def to_catch_up(self) -> set[str]:
        return self._users(_with_firings("running", "waiting", "retrying"))

    def to_watch(self) -> set[str]:
        return self._users(select(watchers.c.user))

    def to_deliver(self, names: list[str]) -> set[str]:
        newer = select(events.c.position).where(events.c.user == receivers.c.user)
        is_behind = newer.where(events.c.position > receivers.c.position).exists()
        return self._users(select(receivers.c.user).where(receivers.c.name.in_(names), is_behind)) if names else set()

    def to_prune(self, has_retention: bool) -> set[str]:
        anyone = select(threads.c.user)
        return self._users(anyone if has_retention else anyone.where(threads.c.expires_at < time.time()))

    def unattended_runs(self) -> list[tuple[str, str]]:
        """The user and thread of each run that is for the workers, that none has, and that waits for no sub-task."""
        child = runs.alias()
        waits = select(child.c.id).where(
            child.c.parent_id == runs.c.id, child.c.dispatched, child.c.status == "running"
        )
        query = select(threads).join_from(runs, threads, threads.c.id == runs.c.thread_id)
        with self._database.read() as connection:
            rows = connection.execute(query.where(*_FOR_WORKERS, ~waits.exists()).order_by(runs.c.started_at))
            return [(row.user, row.id) for row in rows if not is_alive(row)]

    def runs_by_status(self) -> dict[str, int]:
        with self._database.read() as connection:
            return dict(connection.execute(select(runs.c.status, func.count()).group_by(runs.c.status)).all())

    def workers_alive(self) -> int:
        with self._database.read() as connection:
            return sum(map(is_alive, connection.execute(select(workers))))

    def _users(self, *queries: Select[Any]) -> set[str]:
        with self._database.read() as connection:
            return set(connection.scalars(union(*(query.distinct() for query in queries))))


_FOR_WORKERS: tuple[ColumnElement[bool], ...] = (runs.c.dispatched == True, runs.c.status == "running")  # noqa: E712


def _with_firings(*statuses: str) -> Select[Any]:
    # By way of the schedules, since the history is long and its index starts with the user.
    own = (firings.c.user == schedules.c.user) & (firings.c.schedule == schedules.c.name)
    return select(firings.c.user).join_from(schedules, firings, own).where(firings.c.status.in_(statuses))
