"""Events, as server-sent events."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Query
from fastapi.sse import EventSourceResponse, ServerSentEvent

from forethought import Event
from forethought.server.api.access import Me, Streaming
from forethought.state.event import types_matching

router = APIRouter(tags=["events"])


async def _subscription(
    me: Me,
    thread_id: Annotated[str | None, Query(description="Only this thread's, and its sub-tasks'.")] = None,
    types: Annotated[list[str] | None, Query(description="Names of types, or globs of them.")] = None,
    after: Annotated[int, Query(ge=0, lt=2**62, description="The `offset` of the last event that you have.")] = 0,
    last_event_id: Annotated[int | None, Header(ge=0, lt=2**62, description="It wins over `after`.")] = None,
    follow: Annotated[bool, Query(description="If false, the stream ends at the last stored event.")] = True,
) -> AsyncIterator[Event]:
    """Checked here, since a stream that has begun can give no error."""
    types_matching(types or [])
    if thread_id is not None:
        await me.history(thread_id, limit=0)
    after = after if last_event_id is None else last_event_id
    return me.events.subscribe(thread_id, types=types or [], after=after, follow=follow)


@router.get("/events", response_class=EventSourceResponse)
async def stream_events(
    visit: Streaming, events: Annotated[AsyncIterator[Event], Depends(_subscription)]
) -> AsyncIterator[ServerSentEvent]:
    """Each has its type as `event`, its offset as `id`, and itself as `data`."""
    async for event in events:
        if not await visit.is_still_welcome():
            return
        yield ServerSentEvent(data=event, event=event.type, id=str(event.offset))
