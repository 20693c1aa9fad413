"""The graph's state under a host, where a person can go back to any checkpoint and edit it."""

import hashlib
import json
from collections.abc import Sequence
from itertools import accumulate
from typing import Annotated, Any, Literal

from langchain_core.messages import AnyMessage
from langgraph.graph.message import add_messages
from pydantic import BaseModel
from typing_extensions import TypedDict

from forethought.state.graph import AgentState
from forethought.state.ledger import Entry
from forethought.state.plan import Plan
from forethought.state.recipe import Recipe


class AssistantContext(TypedDict, total=False):
    """What an assistant may choose. Whatever it leaves out comes from the settings."""

    model: str | None
    instructions: str | None
    mode: Literal["plan", "react", "orchestrator", "interactive"] | None
    auto: bool | None


class Bookmark(BaseModel):
    """How things stood when a node ended. The ledger goes on from there, and the rest of the state may be edited."""

    at: float = 0
    # The round and the digest of each step.
    steps: dict[str, tuple[int, str]] = {}
    # The digests of the messages up to the request, and of all of them.
    asked: str = ""
    heard: str = ""
    # The rows that wait for a person.
    held: list[Entry] = []
    # The id under which clients know the model's last reply, and its text as it was streamed.
    reply_id: str = ""
    streamed: str = ""


class HostedInput(BaseModel):
    """A conversation that ends with a user's message, or a recipe."""

    messages: Annotated[list[AnyMessage], add_messages] = []
    recipe: Recipe | None = None


class HostedState(AgentState):
    messages: Annotated[list[AnyMessage], add_messages] = []  # noqa: RUF012
    bookmark: Bookmark = Bookmark()
    # Whether the last node has met an edit, and has sent the run to where that counts.
    rerouted: bool = False

    @property
    def edited_steps(self) -> set[str]:
        """Those that a person has changed, added or removed since the bookmark."""
        now, then = digests_of_steps(self.plan), self.bookmark.steps
        return {id for id in now | then if now.get(id) != then.get(id)} if self.bookmark.at else set()

    @property
    def turn_start(self) -> int:
        """The place after the request."""
        return max((place for place, one in enumerate(self.messages, 1) if one.type == "human"), default=0)


def digests_of_steps(plan: Plan) -> dict[str, tuple[int, str]]:
    digests: dict[str, tuple[int, str]] = {}
    for step in plan.steps:
        # A step that repeats an id changes that id's digest.
        digests[step.id] = step.round, _digest([digests.get(step.id), step.model_dump(mode="json")])
    return digests


def digests_of_messages(messages: Sequence[AnyMessage]) -> list[str]:
    """Of the first none, one, two and so on. Ids are left out, since a client that keeps no thread has none."""

    def chained(before: str, message: AnyMessage) -> str:
        if message.type == "system":
            # It is read anew for each turn, and may well have the time in it.
            return before
        media = [block for block in message.content if isinstance(block, dict) and block.get("type") != "text"]
        calls = [(call["name"], call["id"]) for call in getattr(message, "tool_calls", [])]
        return _digest([before, message.type, message.text, media, calls])

    return list(accumulate(messages, chained, initial=""))


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]
