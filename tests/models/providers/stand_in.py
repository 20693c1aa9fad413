"""What the stand-ins for hosted services share. Each speaks one wire format, and refuses what its service refuses."""

import json
import re
from dataclasses import dataclass, field

JSON = {"Content-Type": "application/json"}
# Of every reply: the prompt's tokens in all, those of them that were read from the cache or written to it, and its own.
PROMPT, READ, WRITTEN, OWN = 1000, 600, 300, 20


@dataclass
class Says:
    text: str = ""
    # Each is a name and arguments.
    calls: list = field(default_factory=list)
    reasoning: str = ""
    # "length", or "malformed" where the service has such a reason.
    stop: str = ""


class Busy:
    """A 429 that asks for seven seconds, where the service can say so."""


class StopsHalfway(Says):
    """The stream ends in good order, but before the reply does."""


class Dropped:
    """The connection is closed with no reply."""


class TooLong:
    """The prompt is past the context."""


@dataclass
class Heard:
    """A request, in no service's words."""

    tools: dict
    results: list
    # The reasoning that came back, by its signature or else its text.
    reasoning: list
    is_streamed: bool
    cache_points: int
    body: dict


class Refused(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Refused(message)


def words(text):
    return re.findall(r"\S+\s*", text)


def halves(arguments):
    text = json.dumps(arguments)
    return text[: len(text) // 2], text[len(text) // 2 :]


def signature(reasoning):
    return f"signed{reasoning.encode().hex()}"


def events(items, named=False):
    def line(item):
        name = f"event: {item['type']}\n" if named else ""
        return f"{name}data: {item if isinstance(item, str) else json.dumps(item)}\n\n"

    return 200, "".join(map(line, items)).encode(), {"Content-Type": "text/event-stream"}


class StandIn:
    # Whether its 429 says how long to wait, and the tokens that it reports as read from the cache and as written.
    tells_wait = True
    cached = READ, 0

    def __init__(self, replies):
        self.replies, self.heard, self.refused = list(replies), [], []
        # The reasoning that led to each call.
        self.issued = {}

    def __call__(self, request):
        if (page := self.page(request)) is not None:
            return page
        try:
            heard = self.hear(request, json.loads(request.body))
        except Refused as refusal:
            self.refused.append(str(refusal))
            return self.error(400, str(refusal))
        self.heard.append(heard)
        reply = self.replies.pop(0)
        reply = reply(heard) if callable(reply) else reply
        if isinstance(reply, Busy):
            return self.busy()
        if isinstance(reply, Dropped):
            return None
        if isinstance(reply, StopsHalfway):
            status, data, headers = self.stream(reply, [], heard.body)
            return status, self.first_half(data), headers
        if isinstance(reply, TooLong):
            return self.error(400, self.too_long)
        calls = [(f"call_{len(self.heard)}_{n}", *call) for n, call in enumerate(reply.calls)]
        self.issued |= {call[0]: reply.reasoning for call in calls}
        return (self.stream if heard.is_streamed else self.whole)(reply, calls, heard.body)

    def first_half(self, data):
        end = b"\n\n" if b"\n\n" in data else b"\n"
        return data[: data.index(end, data.index(b"Yes")) + len(end)]

    def page(self, request):
        return (404, {}, JSON) if request.method == "GET" else None

    def busy(self):
        status, body, headers = self.error(429, "Too many requests.")
        return status, body, headers | ({"Retry-After": "7"} if self.tells_wait else {})
