"""Takes the operator's paths out of every reply to a member, whichever route or protocol made it."""

from collections.abc import Callable

from starlette.datastructures import MutableHeaders
from starlette.types import Message, Send

# The rest is the page of docs, and its scripts.
_DATA = ("application/json", "text/event-stream", "text/plain")


def masking(send: Send, mask: Callable[[str], str]) -> Send:
    """Each piece of a body is a whole reply or a whole event, so no path is split between two."""
    is_data = False

    async def send_masked(message: Message) -> None:
        nonlocal is_data
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            if is_data := headers.get("content-type", "").startswith(_DATA):
                del headers["content-length"]
        elif is_data and (body := message.get("body")):
            message["body"] = mask(body.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        await send(message)

    return send_masked
