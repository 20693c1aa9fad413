"""Threads, and who owns each one now."""

import re
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from sqlalchemy import Connection, Row, Select, bindparam, delete, exists, func, insert, or_, select, text, update

from forethought.errors import InputError, NotFound, ThreadBusy
from forethought.state.plan import Step
from forethought.state.run import ThreadInfo
from forethought.storage.database import Database
from forethought.storage.memories import Memories
from forethought.storage.statistics import keep_figures
from forethought.storage.summaries import summaries_of
from forethought.storage.tables import feedback, memories, metadata, runs, threads
from forethought.storage.values import release_values
from forethought.system.processes import is_alive, this_process

T = TypeVar("T")

# Stores all that has been put off for it, which it is given in order.
Writer = Callable[[Connection, list[T]], None]

MOST_WORDS = 20
# Built once, since that costs more than running them.
_THREAD = select(threads).where(threads.c.id == bindparam("id"))
_AS_OWNER = update(threads).where(threads.c.id == bindparam("thread"), threads.c.epoch == bindparam("held"))
_FENCE = text("UPDATE threads SET heartbeat = :now WHERE id = :id AND epoch = :epoch")


@dataclass(frozen=True)
class Lease:
    """The right to write to a thread, for as long as nobody raises its epoch."""

    database: Database
    thread_id: str
    user: str
    epoch: int
    # Whether the thread came into being with this lease, and is no fork. There is then nothing earlier to read.
    is_new: bool = False
    # The parts of the run's plan that have been stored, with their digests.
    plan_parts: list[tuple[list[Step], str]] = field(default_factory=list, compare=False, repr=False)
    _backlog: list[tuple[Writer[Any], Any]] = field(default_factory=list, compare=False, repr=False)
    _writing: threading.Lock = field(default_factory=threading.Lock, compare=False, repr=False)

    @property
    def row_values(self) -> dict[str, str]:
        return {"thread_id": self.thread_id, "user": self.user}

    def verify(self, rows_fenced: int) -> None:
        if not rows_fenced:
            raise ThreadBusy(f'Another run has taken over thread "{self.thread_id}", so this one has stopped.')

    def defer(self, writer: Writer[T], item: T) -> None:
        """Put off a write whose loss in a crash only repeats cheap work. It does not block.

        The next transaction takes along all that was put off, so a crash leaves the records of one earlier moment.
        """
        self._backlog.append((writer, item))

    @property
    def has_backlog(self) -> bool:
        return bool(self._backlog)

    def flush(self) -> None:
        if self._backlog:
            with self.write():
                pass

    @contextmanager
    def write(self, durable: bool = False) -> Iterator[Connection]:
        with self._writing:
            with self.database.write(durable) as connection:
                fenced = connection.execute(_FENCE, {"now": time.time(), "id": self.thread_id, "epoch": self.epoch})
                self.verify(fenced.rowcount)
                # A copy, since the event loop adds to it meanwhile.
                backlog = self._backlog.copy()
                for writer in dict.fromkeys(writer for writer, _ in backlog):
                    writer(connection, [item for its_writer, item in backlog if its_writer == writer])
                yield connection
            del self._backlog[: len(backlog)]

    def release(self) -> None:
        with self.database.write() as connection:
            connection.execute(
                _AS_OWNER, {"thread": self.thread_id, "held": self.epoch, "owner": None, "epoch": self.epoch + 1}
            )


def threads_within(thread_id: str) -> Select[str]:
    """The threads of its runs and of their sub-tasks, at any depth."""
    roots = select(runs.c.id).where(runs.c.thread_id == thread_id)
    return select(runs.c.thread_id).where(runs.c.root_id.in_(roots))


class Threads:
    """One user's threads."""

    def __init__(self, database: Database, user: str) -> None:
        self._database = database
        self._user = user

    def take(self, thread_id: str, title: str | None = None, forked_from: str | None = None) -> Lease:
        """Become the owner. With a title, a thread that does not exist is created."""
        _check_id(thread_id)
        now = time.time()
        owned = {"owner": this_process(self._database.takeover_seconds), "heartbeat": now, "updated_at": now}
        with self._database.write() as connection:
            row = connection.execute(_THREAD, {"id": thread_id}).first()
            if row is None and title is not None:
                values = {"id": thread_id, "user": self._user, "title": title, "forked_from": forked_from}
                # Not 1: a paused owner of a deleted thread of this name may still hold that.
                epoch = secrets.randbits(30)
                connection.execute(insert(threads), {"epoch": epoch, **values, **owned})
                return Lease(self._database, thread_id, self._user, epoch, is_new=forked_from is None)
            if row is not None and forked_from is not None:
                raise InputError(f'There is a thread "{thread_id}" already. Choose another name.')
            if row is None or row.user != self._user:
                raise _no_such_thread(thread_id)
            if is_alive(row):
                raise ThreadBusy(
                    f'Thread "{thread_id}" is busy: process {row.owner["pid"]} is running it. Wait or cancel.'
                )
            connection.execute(update(threads).where(threads.c.id == thread_id).values(epoch=row.epoch + 1, **owned))
            return Lease(self._database, thread_id, self._user, row.epoch + 1)

    def is_owned(self, thread_id: str) -> bool:
        return is_alive(self._row(thread_id))

    def has_work_with_workers(self, thread_id: str) -> bool:
        """Its run, or a sub-task at any depth. Nobody need hold the thread meanwhile."""
        busy = threads_within(thread_id).where(runs.c.dispatched, runs.c.status == "running")
        with self._database.read() as connection:
            return connection.scalar(busy.limit(1)) is not None

    def title(self, thread_id: str) -> str:
        return str(self._row(thread_id).title)

    def find(self, search: str = "", limit: int | None = None) -> list[ThreadInfo]:
        """The latest first. Each word must be in the id, the title or a turn. A sub-task needs its whole id."""
        turn = runs.alias()
        last = select(func.max(turn.c.number)).where(turn.c.thread_id == threads.c.id).scalar_subquery()
        query = (
            select(threads, runs.c.status, runs.c.number, runs.c.dispatched)
            .join_from(threads, runs, (runs.c.thread_id == threads.c.id) & (runs.c.number == last))
            .where(threads.c.user == self._user, runs.c.parent_id.is_(None) | (threads.c.id == search))
            .order_by(threads.c.updated_at.desc())
            .limit(limit)
        )
        for word in search.split()[:MOST_WORDS]:
            said = [column.icontains(word, autoescape=True) for column in (turn.c.request, turn.c.answer)]
            named = [column.icontains(word, autoescape=True) for column in (threads.c.id, threads.c.title)]
            query = query.where(or_(*named, exists().where(turn.c.thread_id == threads.c.id, or_(*said))))
        with self._database.read() as connection:
            return [
                ThreadInfo(
                    thread_id=row.id,
                    title=row.title,
                    status="interrupted" if _is_left(row) else row.status,
                    turns=row.number,
                    updated_at=row.updated_at,
                    forked_from=row.forked_from,
                )
                for row in connection.execute(query)
            ]

    def rename(self, thread_id: str, title: str) -> None:
        self._row(thread_id)
        with self._database.write() as connection:
            connection.execute(update(threads).where(threads.c.id == thread_id).values(title=title, expires_at=None))

    def expire(self, thread_id: str, at: float) -> None:
        with self._database.write() as connection:
            connection.execute(update(threads).filter_by(id=thread_id, user=self._user).values(expires_at=at))

    def expired(self) -> list[str]:
        """Not those that a person has gone on with, rated or yet to answer."""
        in_use = (runs.c.number > 1) | runs.c.status.in_(("running", "waiting"))
        query = select(threads.c.id).where(threads.c.user == self._user, threads.c.expires_at < time.time())
        query = query.where(~exists().where(runs.c.thread_id == threads.c.id, in_use))
        with self._database.read() as connection:
            return list(connection.scalars(query.where(~exists().where(feedback.c.thread_id == threads.c.id))))

    def delete(self, thread_id: str, erase_checkpoints: Callable[[Connection, str], None]) -> None:
        """With the threads of its sub-tasks."""
        self._row(thread_id)
        if self.has_work_with_workers(thread_id):
            raise ThreadBusy(f'Thread "{thread_id}" is with the workers. Wait or cancel.')
        with self.take(thread_id).write() as connection:
            going = {thread_id, *connection.scalars(threads_within(thread_id))}
            keep_figures(connection, self._user, going)
            for one in going:
                self._erase(connection, one)
                erase_checkpoints(connection, one)
                summaries_of(self._database, self._user).erase(connection, one)
        self._database.backend.shrink()

    def _erase(self, connection: Connection, thread_id: str) -> None:
        Memories(self._database, self._user).drop(connection, memories.c.thread_id == thread_id)
        release_values(connection, self._user, thread_id)
        for table in metadata.tables.values():
            if "thread_id" in table.c:
                connection.execute(delete(table).where(table.c.thread_id == thread_id))
        connection.execute(delete(threads).where(threads.c.id == thread_id))

    def _row(self, thread_id: str) -> Row[Any]:
        _check_id(thread_id)
        query = select(threads).where(threads.c.id == thread_id, threads.c.user == self._user)
        with self._database.read() as connection:
            row = connection.execute(query).first()
        if row is None:
            raise _no_such_thread(thread_id)
        return row


def _is_left(row: Row[Any]) -> bool:
    return row.status == "running" and not row.dispatched and not is_alive(row)


def _check_id(thread_id: str) -> None:
    if not re.fullmatch(r"[^\x00-\x1f\x7f\ud800-\udfff]{1,200}", thread_id):
        raise InputError("A thread id has 1 to 200 characters, and no control characters.")


def _no_such_thread(thread_id: str) -> NotFound:
    return NotFound(f'There is no thread "{thread_id}".', in_terminal="`forethought threads` lists them.")
