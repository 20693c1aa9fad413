"""Threads, and feedback on their turns."""

from typing import Literal

from fastapi import APIRouter
from pydantic import Field

from forethought import Event, Feedback, ThreadInfo
from forethought.server.api.access import Me
from forethought.server.api.shapes import Body, Limit, Run, Turn

router = APIRouter(tags=["threads"])


class Renaming(Body):
    title: str = Field(max_length=200)


class NewFeedback(Body):
    rating: Literal["up", "down"] | None = None
    correction: str = ""


@router.get("/threads")
async def list_threads(me: Me, search: str = "", limit: Limit = 50) -> list[ThreadInfo]:
    """The latest first. `search` looks in ids, titles, requests and answers."""
    return await me.threads.find(search, limit)


@router.get("/threads/{thread_id}")
async def read_turn(thread_id: str, me: Me, turn: Turn = None) -> Run:
    return Run.of(await me.threads.result(thread_id, turn))


@router.get("/threads/{thread_id}/runs")
async def list_turns(thread_id: str, me: Me, limit: Limit = 50) -> list[Run]:
    """The last turns, oldest first."""
    return list(map(Run.of, await me.history(thread_id, limit)))


@router.get("/threads/{thread_id}/trace")
async def read_trace(thread_id: str, me: Me, turn: Turn = None) -> list[Event]:
    """A turn's events, followed by those of its sub-tasks."""
    return await me.threads.trace(thread_id, turn or (await me.threads.result(thread_id)).turn)


@router.patch("/threads/{thread_id}", status_code=204)
async def rename_thread(thread_id: str, renaming: Renaming, me: Me) -> None:
    await me.threads.rename(thread_id, renaming.title)


@router.delete("/threads/{thread_id}", status_code=204)
async def delete_thread(thread_id: str, me: Me) -> None:
    """With all that was remembered and learned from it."""
    await me.threads.delete(thread_id)


@router.post("/threads/{thread_id}/fork", status_code=201)
async def fork_thread(thread_id: str, me: Me, turn: Turn = None) -> Run:
    """Gives the last turn of a new thread that goes on from there."""
    return Run.of(await me.threads.result(await me.threads.fork(thread_id, turn)))


@router.put("/threads/{thread_id}/feedback", status_code=204)
async def give_feedback(thread_id: str, given: NewFeedback, me: Me, turn: Turn = None) -> None:
    """Replaces a turn's feedback. With neither a rating nor a correction, it removes it."""
    await me.feedback.give(thread_id, turn, rating=given.rating, correction=given.correction)


@router.get("/feedback")
async def list_feedback(me: Me, thread_id: str | None = None) -> list[Feedback]:
    return await me.feedback.find(thread_id)
