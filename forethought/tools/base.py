"""A tool, and what it is told about the step that calls it."""

import hashlib
import json
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from forethought.state.ledger import Entry
from forethought.state.plan import Effect, Mark, Step
from forethought.state.transcript import Image
from forethought.tools.workspace import Workspace

# In a sub-task, LangGraph's runtime of the outermost run, which has the host's context and store.
OUTER_RUNTIME: ContextVar[Any] = ContextVar("outer_runtime", default=None)


class Think(Protocol):
    async def __call__(self, task: str, data: str, schema: dict[str, Any] | None = None) -> Any:
        """The model's text, or with a JSON schema of an object, its fields."""


@dataclass(frozen=True)
class StepContext:
    """A tool receives this by giving a parameter the type `StepContext`."""

    thread_id: str
    run_id: str
    step_id: str
    # The same on every try of this step, in any process.
    idempotency_key: str
    # When the step times out, in seconds since the epoch.
    deadline: float
    workspace: Workspace
    # Whether a person, `--yes` or a rule of the user's allowed this call, rather than a default.
    approved: bool = False
    sandbox: bool = False
    auto: bool = False
    # The workspace's files and folders that the snapshot before this call has left out, and `undo` cannot restore.
    left_out: Sequence[Path] = ()
    result_bytes: int = 10_000_000
    # For `shell`: the command as it is run, and the variables that carry its referenced values.
    script: str | None = None
    variables: dict[str, str] = field(default_factory=dict)
    # For `shell` within a run, which has more arguments and keeps background commands.
    run_shell: "Callable[[dict[str, Any], StepContext], Awaitable[Any]] | None" = None
    # Stores a file's old bytes (None if it is new) and new bytes. Call it before writing; it blocks.
    record_edit: Callable[[Path, bytes | None, bytes], None] = lambda path, before, after: None
    # Asks the run's model to do a task on some data.
    think: Think | None = None
    # Gives the text of an image, a PDF or speech, from its name, media type and bytes.
    read_media: Callable[[str, str, bytes], Awaitable[str]] | None = None
    # Raises unless the policy lets a redirect to that address be followed.
    judge_redirect: Callable[[str], Awaitable[None]] | None = None
    # The same for a file that came in a reply. It gives an image as it is to a model that sees, and never raises.
    take_media: Callable[[str, str, bytes], Awaitable[tuple[str, list[Image]]]] | None = None
    # Tells whoever watches the run how much is done, of what total if that is known, and in words.
    progress: Callable[[float, float | None, str], None] = lambda done, total, message: None
    # A person's answers to the tool's questions, by key, with None for a refusal, and whether one has just come.
    answers: Mapping[str, str | None] = field(default_factory=dict)
    was_asked: bool = False
    # The conversation, as LangChain's messages. `Agent` keeps the last few, and a host all of them.
    messages: Sequence[Any] = ()
    # Takes a call that is left running on its thread when the step ends.
    runs_on: Callable[[Future[Any]], None] = lambda work: None
    # The tool adds each field of its result that is not whole, with the cause. No step can then refer to that.
    cut: dict[str, str] = field(default_factory=dict)
    # The tool adds what the model is to see beside its result.
    remarks: list[str] = field(default_factory=list)
    images: list[Image] = field(default_factory=list)
    # The tool adds the marks that this one result has, beyond those of its `source`.
    marks: set[Mark] = field(default_factory=set)


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    # A JSON schema of type object, without $ref.
    parameters: dict[str, Any]
    # Gives a value that JSON can hold.
    run: Callable[[dict[str, Any], StepContext], Awaitable[Any]]
    effect: Effect = "external"
    result_schema: dict[str, Any] | None = None
    idempotent: bool = False
    # Where results come from, which decides their marks. An `external` tool's always count as "outside".
    source: Literal["own", "workspace", "outside"] = "own"
    builtin: bool = False
    # For each optional parameter whose default may be learned, the values to choose from.
    tunable: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    # The MCP server, API or setting that it comes from, and its name there if that had to be changed.
    origin: str = ""
    own_name: str = ""
    # What its server says of all its tools.
    instructions: str = ""
    # Whether it is a sub-task: a run of its own, whose steps each pass the gate.
    is_subtask: bool = False
    # Whether it works only through a web service, and so changes no file of the workspace.
    is_remote: bool = False
    # Code may call it, and the planner is never shown it.
    is_hidden: bool = False
    # For a hidden tool, whether the run's rows so far call for it to be offered.
    is_due: Callable[[Iterable[Entry]], bool] = lambda rows: False
    # Set for a context provider: the words that call for it. With none, every request does.
    cues: Sequence[str] | None = None

    @property
    def version(self) -> str:
        """Changes with whatever a plan may have counted on."""
        described = [self.name, self.description, self.parameters, self.result_schema, self.effect]
        return hashlib.sha256(json.dumps(described, default=str).encode()).hexdigest()


def has_effect(step: Step, tools: Mapping[str, Tool]) -> bool:
    return any(call.tool in tools and tools[call.tool].effect != "read" for call in (step, step.fallback) if call)


class RecentCalls(NamedTuple):
    """How a tool has fared lately. `seconds` is the median."""

    calls: int = 0
    successes: int = 0
    seconds: float = 0
