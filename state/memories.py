"""What outlives a thread."""

import re
import time
from typing import Any, Literal

from pydantic import BaseModel, Field

from forethought.state.plan import Mark
from forethought.text.words import sentences

Kind = Literal["note", "fact", "cause", "episode"]
# Records of past work stand apart, so that a hundred like tasks cannot crowd out the one note about them.
Shelf = Literal["knowledge", "work"]

# The `source` of what a person added directly, of what they said in a thread, and of what code saw a run do.
BY_HAND, SAID, OBSERVED = "by hand", "user", "run"
# The subject of a fact that the user told about themselves.
USER = "user"
MEMORY_CHARACTERS = 20_000

CAUSES = "causes"

SEARCH_MEMORY = "search_memory"

CHAT_COMMANDS_HELP = (
    "/set_preference NAME VALUE sets a preference, such as style concise, and /remember TEXT adds a memory. "
    "/prompts lists the commands of your MCP servers."
)

_WORDINGS = {
    "lives in": r"(lives?|living|resides?|based|settled) in|(moved?|relocated) to",
    "works at": r"(works?|working) (at|for)|employed (at|by)",
    "reports to": r"reports? to|managed by|(manager|boss)( is)?",
    "is called": r"called|named|name( is)?|goes by",
}
_FILLER = re.compile(r"\b(is|am|are|has|have|just|now|currently|recently) ")

PASSAGE_CHARACTERS = 240
# An index numbers a passage as its memory's id times this, plus its place.
MOST_PASSAGES = 256


class Memory(BaseModel):
    """A fact or a cause is also an edge: `subject`, `relation`, `object`."""

    id: int = 0
    kind: Kind
    text: str
    # An episode's answer, or what mended a cause.
    detail: str = ""
    subject: str = ""
    relation: str = ""
    object: str = ""
    # One of the three above, or the tool whose result it was taken from.
    source: str = BY_HAND
    # These two lead to its trace.
    thread_id: str | None = None
    run_id: str | None = None
    # The only workspace that recalls it, if it is not for all.
    workspace: str | None = None
    at: float = Field(default_factory=time.time)
    confidence: float = 1
    marks: list[Mark] = []
    # False once a duplicate or a newer fact stands for it.
    current: bool = True

    @property
    def untrusted(self) -> bool:
        return "untrusted" in self.marks

    def holds_in(self, workspace: str) -> bool:
        return self.workspace in (None, workspace)

    @property
    def shelf(self) -> Shelf:
        return "work" if self.source == OBSERVED else "knowledge"


class Hit(Memory):
    score: float
    # The part that matched best.
    passage: str
    # The cosine of that part and the query, or None if only its words matched.
    similarity: float | None = None


class Gap(BaseModel):
    """Something that a run needed and did not know."""

    id: int = 0
    request: str
    kind: Literal["low confidence", "admitted", "missing information"]
    detail: str
    thread_id: str
    run_id: str
    turn: int
    at: float = Field(default_factory=time.time)
    # "person", or the id of the run that answered the request. None while it is open.
    closed_by: str | None = None


def causal_link(cause: str, effect: str, **fields: Any) -> Memory:
    text = f"{cause} {CAUSES} {effect}"
    return Memory(kind="cause", text=text, subject=cause, relation=CAUSES, object=effect, **fields)


def usual_wording(relation: str) -> str:
    bare = _FILLER.sub("", relation).removesuffix(" now")
    return next((usual for usual, wordings in _WORDINGS.items() if re.fullmatch(wordings, bare)), relation)


def passages(memory: Memory) -> list[str]:
    """One vector for a long message would blur its details."""
    found: list[str] = []
    for sentence in sentences(f"{memory.text}\n{memory.detail}"):
        if found and len(found[-1]) + len(sentence) < PASSAGE_CHARACTERS:
            found[-1] += f" {sentence}"
        else:
            found += re.findall(rf"\S.{{0,{PASSAGE_CHARACTERS * 2}}}(?!\S)|\S{{1,{PASSAGE_CHARACTERS}}}", sentence)
    return found[:MOST_PASSAGES]
