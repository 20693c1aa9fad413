"""One row of a thread's journal."""

import time
import uuid
from typing import Any

from pydantic import BaseModel, Field


def new_id() -> str:
    return uuid.uuid4().hex[:16]


class Event(BaseModel):
    """Something that happened at `at`. An event that has `seconds` is a span, recorded when it ended."""

    id: str = Field(default_factory=new_id)
    # The place in the thread's journal, from 1; 0 until the event is stored.
    number: int = 0
    # The place among the events of all threads; 0 unless the event was read from storage.
    offset: int = 0
    # Whose it is; set only on an event of the feed, which may go to a receiver that a whole team shares.
    user: str | None = None
    type: str
    thread_id: str
    run_id: str
    round: int | None = None
    step_id: str | None = None
    parent_id: str | None = None
    at: float = Field(default_factory=time.time)
    seconds: float | None = None
    data: dict[str, Any] = {}
