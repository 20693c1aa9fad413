"""`agent.feedback`: thumbs and corrections."""

import time
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel
from sqlalchemy import delete, insert, select

from forethought.context import UserContext
from forethought.errors import InputError
from forethought.learning.reuse import PlanLibrary
from forethought.state.run import Run
from forethought.storage.database import Database
from forethought.storage.tables import feedback
from forethought.system.threads import in_thread

Rating = Literal["up", "down"]


CORRECTION_CHARACTERS = 20_000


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


@dataclass(frozen=True)
class FeedbackLog:
    _context: UserContext

    async def give(
        self, thread: str, turn: int | None = None, *, rating: Rating | None = None, correction: str = ""
    ) -> None:
        """Replace a turn's feedback. With neither a rating nor a correction, remove it."""
        if rating not in ("up", "down", None):
            raise InputError(f'A rating is "up" or "down", and was given {rating!r}.')
        if len(correction) > CORRECTION_CHARACTERS:
            raise InputError(f"A correction may have {CORRECTION_CHARACTERS} characters. Shorten it.")
        correction = correction.encode(errors="replace").decode().strip()
        database, user = await self._context.database(), self._context.user
        run = await self._context.turn(thread, turn)
        await in_thread(save_feedback, database, user, run, rating, correction)
        if rating == "down" or correction:
            await in_thread(PlanLibrary(database, user).retire_for, run)

    async def find(self, thread: str | None = None) -> list[Feedback]:
        """One thread's feedback, or all of it, oldest first."""
        return await in_thread(read_feedback, await self._context.database(), self._context.user, thread)
