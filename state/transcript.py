"""The messages of a thread's transcript, and of a prompt."""

import secrets
from collections.abc import Callable
from typing import Any, Literal

from pydantic import BaseModel, Field

from forethought.state.plan import Mark
from forethought.state.references import map_texts


def new_call_id() -> str:
    """Nine letters and digits, which is the only form that Mistral takes."""
    return secrets.token_hex(5)[:9]


class ToolCall(BaseModel):
    id: str = Field(default_factory=new_call_id)
    name: str
    args: dict[str, Any] = {}
    # What the model wrote for the arguments, if that is no JSON object.
    unreadable: str | None = None

    def with_texts(self, change: Callable[[str], str]) -> "ToolCall":
        return self.model_copy(update={"args": map_texts(self.args, change)})


class Image(BaseModel):
    name: str
    media_type: str
    base64: str = Field(repr=False)


class Said(BaseModel):
    turn: int
    text: str
    is_steering: bool = False


class Compaction(BaseModel):
    """What has given way in a thread's prompts. The stored messages stay whole."""

    # The first message whose results and arguments are not cut down to handles.
    results_from: str = ""
    # The first that the notes below do not stand for, and its turn.
    shown_from: str = ""
    turn: int = 0
    summary: str = ""
    # The user's own words, the skills and folders' instructions that were read, and the ledger's lines.
    said: list[Said] = []
    standing: list[str] = []
    effects: list[str] = []


class Message(BaseModel):
    # A "note" is code's own word to the model, which reads it as the user's.
    role: Literal["system", "user", "assistant", "tool", "note"]
    text: str = ""
    images: list[Image] = []

    # Its place in a thread. `since` is the first turn that was still in view when it was written.
    id: str = ""
    parent_id: str = ""
    run_id: str = ""
    turn: int = 0
    since: int = 1
    marks: list[Mark] = []
    # Whether a host has given it, as part of the conversation before its turn.
    given: bool = False
    # On the first message after a compaction. It holds for the branch until the next.
    compaction: Compaction | None = None
    # For a note that a person has typed during the turn, its number.
    steering: int = 0

    # What rides on a request or a note: facts of the day, memories by id, and a shortlist of many tools.
    context: str = ""
    memories: dict[int, str] = {}
    tools: list[str] = []

    # A reply's calls, and who wrote it in which format.
    calls: list[ToolCall] = []
    model: str = ""
    format: str = ""
    # What `text` and `calls` were read from: the whole text, or the provider's own blocks, reasoning among them.
    original: str | dict[str, Any] | None = None

    # The call that a tool message answers.
    call_id: str = ""
    # The steps whose outcomes it shows, each with the name that the model knows it by. The ledger has the outcomes.
    steps: dict[str, str] = {}
    is_error: bool = False

    @property
    def is_answer(self) -> bool:
        return self.role == "assistant" and not self.calls
