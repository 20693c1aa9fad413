"""What people said about answers."""

import time
from typing import Literal

from pydantic import BaseModel
from sqlalchemy import delete, insert, select

from forethought.state.run import Run
from forethought.storage.database import Database
from forethought.storage.tables import feedback

Rating = Literal["up", "down"]


class Feedback(BaseModel):
    """Its `run_id` is that of the turn's events, which ties it to the trace."""

    run_id: str
    thread_id: str
    turn: int
    rating: Rating | None
    correction: str
    at: float


def save_feedback(database: Database, user: str, run: Run, rating: Rating | None, correction: str) -> None:
    given = Feedback(
        run_id=run.id, thread_id=run.thread_id, turn=run.number, rating=rating, correction=correction, at=time.time()
    )
    with database.write() as connection:
        connection.execute(delete(feedback).where(feedback.c.run_id == run.id))
        if rating or correction:
            connection.execute(insert(feedback), {**given.model_dump(), "user": user})


def read_feedback(database: Database, user: str, thread_id: str | None) -> list[Feedback]:
    query = select(feedback).where(feedback.c.user == user).order_by(feedback.c.at)
    if thread_id is not None:
        query = query.where(feedback.c.thread_id == thread_id)
    with database.read() as connection:
        return [Feedback.model_validate(dict(row)) for row in connection.execute(query).mappings()]
