"""Which turns hold something that the user has had forgotten. Each has an event that says so, which a fork copies."""

from collections.abc import Collection
from typing import Literal

from sqlalchemy import ColumnElement, Connection, select

from forethought.state.event import Event
from forethought.storage.database import Database
from forethought.storage.tables import events, runs

RECALLED, FORGOTTEN = "memory.recalled", "memory.forgotten"

# The "answer" is all that followed the request. The whole "turn" goes if the memory was taken from it.
Part = Literal["answer", "turn"]


def forgotten_turns(database: Database, run_ids: Collection[str]) -> dict[str, Part]:
    with database.read() as connection:
        return forgotten_where(connection, events.c.run_id.in_(run_ids))


def forgotten_requests(database: Database, thread_id: str) -> set[int]:
    """The numbers of the thread's turns of which nothing may be shown."""
    with database.read() as connection:
        gone = [
            id for id, part in forgotten_where(connection, events.c.thread_id == thread_id).items() if part == "turn"
        ]
        return set(connection.scalars(select(runs.c.number).where(runs.c.id.in_(gone))))


def forgotten_where(connection: Connection, condition: ColumnElement[bool]) -> dict[str, Part]:
    """By run. The condition is on events."""
    query = select(events.c.body).where(condition, events.c.type == FORGOTTEN).order_by(events.c.position)
    return {event.run_id: event.data["part"] for event in map(Event.model_validate_json, connection.scalars(query))}
