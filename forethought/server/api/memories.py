"""A member's memory."""

from fastapi import APIRouter

from forethought import Hit, Memory
from forethought.server.api.access import Me
from forethought.server.api.shapes import Body, Limit
from forethought.state.memories import Kind

router = APIRouter(prefix="/memories", tags=["memory"])


class NewMemory(Body):
    text: str


@router.get("")
async def list_memories(me: Me, kind: Kind | None = None, limit: Limit = 50) -> list[Memory]:
    """The newest first."""
    return await me.memory.list(kind, limit)


@router.post("", status_code=201)
async def add_memory(new: NewMemory, me: Me) -> Memory:
    return await me.memory.add(new.text)


@router.get("/search")
async def search_memories(query: str, me: Me, limit: Limit = 5) -> list[Hit]:
    """By meaning and by keyword, the best first."""
    return await me.memory.search(query, limit)


@router.delete("/{memory_id}")
async def forget_memory(memory_id: int, me: Me) -> list[Memory]:
    """Gives all that went: also its history, the note and episode of its turn, and what derives from it."""
    return await me.memory.forget(memory_id)
