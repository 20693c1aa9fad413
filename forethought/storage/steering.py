"""What a person types while a run is under way. Any process may add to it, so it needs no lease."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import bindparam, insert, select, update

from forethought.errors import InputError
from forethought.state.placeholders import without_placeholders
from forethought.state.run import Steering
from forethought.storage.database import Database
from forethought.storage.tables import runs, steering
from forethought.storage.threads import Lease

MOST_UNREAD = 20

# Built once, since that costs more than running it.
_OF_RUN = select(steering.c.number, steering.c.text, steering.c.masked).where(steering.c.run_id == bindparam("run"))
_OF_RUN = _OF_RUN.order_by(steering.c.number)


class Typed(NamedTuple):
    # Its place among those of its turn, from 1.
    number: int
    text: str
    # What the placeholders in it stand for.
    masked: list[str]


def add_steering(database: Database, run_id: str, text: str, masked: list[str]) -> bool:
    """False if the run has ended."""
    is_unfinished = runs.c.status.in_(("running", "waiting"))
    query = select(runs.c.thread_id, runs.c.user).where(runs.c.id == run_id, is_unfinished)
    with database.write() as connection:
        if not (run := connection.execute(query).first()):
            return False
        were_read = connection.scalars(select(steering.c.was_read).filter_by(run_id=run_id)).all()
        if were_read.count(False) >= MOST_UNREAD:
            raise InputError(f"{MOST_UNREAD} messages are waiting for this run already.")
        place = {**run._asdict(), "run_id": run_id, "number": len(were_read) + 1}
        connection.execute(insert(steering), {**place, "text": text, "masked": masked, "was_read": False})
        return True


def steering_for(database: Database, run_id: str) -> list[Typed]:
    with database.read() as connection:
        return [Typed(*row) for row in connection.execute(_OF_RUN, {"run": run_id})]


def mark_as_read(lease: Lease, run_id: str, last: int) -> None:
    with lease.write() as connection:
        connection.execute(
            update(steering).filter_by(run_id=run_id).where(steering.c.number <= last), {"was_read": True}
        )


def copy_steering(lease: Lease, run_ids: Mapping[str, str]) -> None:
    """For the copies of those runs."""
    with lease.write() as connection:
        for row in connection.execute(select(steering).where(steering.c.run_id.in_(run_ids))).all():
            connection.execute(insert(steering), {**row._asdict(), **lease.row_values, "run_id": run_ids[row.run_id]})


def steering_in(database: Database, user: str, thread_id: str) -> list[Steering]:
    query = select(runs.c.number, steering.c.text, steering.c.was_read).join(runs, runs.c.id == steering.c.run_id)
    query = query.where(steering.c.thread_id == thread_id, steering.c.user == user)
    with database.read() as connection:
        rows = connection.execute(query.order_by(runs.c.number, steering.c.number))
        return [
            Steering(turn=turn, text=without_placeholders(text), was_read=was_read) for turn, text, was_read in rows
        ]
