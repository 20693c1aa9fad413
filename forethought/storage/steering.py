"""What a person types while a run is under way. Any process may add to it, so it needs no lease."""

from sqlalchemy import bindparam, insert, select, update

from forethought.errors import InputError
from forethought.state.run import Steering
from forethought.storage.database import Database
from forethought.storage.tables import runs, steering
from forethought.storage.threads import Lease

MOST_UNREAD = 20

# Built once, since that costs more than running it.
_OF_RUN = select(steering.c.id, steering.c.text).where(steering.c.run_id == bindparam("run")).order_by(steering.c.id)


def add_steering(database: Database, run_id: str, text: str) -> bool:
    """False if the run has ended."""
    with database.write() as connection:
        is_unfinished = runs.c.status.in_(("running", "waiting"))
        run = connection.execute(
            select(runs.c.thread_id, runs.c.user).where(runs.c.id == run_id, is_unfinished)
        ).first()
        if len(connection.scalars(select(steering.c.id).filter_by(run_id=run_id, was_read=False)).all()) >= MOST_UNREAD:
            raise InputError(f"{MOST_UNREAD} messages are waiting for this run already.")
        if run:
            connection.execute(insert(steering), {**run._asdict(), "run_id": run_id, "text": text, "was_read": False})
        return run is not None


def steering_for(database: Database, run_id: str) -> dict[int, str]:
    """By id, oldest first."""
    with database.read() as connection:
        return {row.id: row.text for row in connection.execute(_OF_RUN, {"run": run_id})}


def mark_as_read(lease: Lease, ids: list[int]) -> None:
    with lease.write() as connection:
        connection.execute(update(steering).where(steering.c.id.in_(ids)).values(was_read=True))


def steering_in(database: Database, user: str, thread_id: str) -> list[Steering]:
    query = select(runs.c.number, steering).join(runs, runs.c.id == steering.c.run_id).order_by(steering.c.id)
    with database.read() as connection:
        rows = connection.execute(query.where(steering.c.thread_id == thread_id, steering.c.user == user))
        return [Steering(turn=row.number, text=row.text, was_read=row.was_read) for row in rows]
