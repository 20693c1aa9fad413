"""A run as it is stored, and as it is shown to callers."""

import time
from collections.abc import Iterable
from functools import reduce
from typing import Any, Literal

from pydantic import BaseModel, Field

from forethought.state.event import new_id
from forethought.state.ledger import StepStatus
from forethought.state.limits import Usage
from forethought.state.plan import Evaluation, Mark, Plan
from forethought.state.recipe import Recipe

# "interrupted" is never stored: it is a running run whose owner has gone.
RunStatus = Literal["running", "interrupted", "waiting", "done", "failed", "refused", "cancelled", "planned"]


LOW_CONFIDENCE = 0.5

UNSURE = "I am unsure of this answer."

CANCELLED = "The run was cancelled."


class Halt(BaseModel):
    """Why a run stopped early, and at which node."""

    kind: Literal["limit", "cancelled", "model", "settings", "blocked"]
    message: str
    node: str
    # The name of the limit that was reached.
    limit: str = ""

    @property
    def resumable(self) -> bool:
        return self.kind in ("limit", "model", "settings")


class Confidence(BaseModel):
    score: float
    reasons: list[str]
    # The ids of the steps that the answer rests on.
    steps: list[str] = []
    # The reasons that speak against it.
    doubts: list[str] = []
    # What built-in tools have assumed or left out, in sub-tasks too.
    notes: list[str] = []


class Dispatch(BaseModel):
    """What a worker needs to know of a run that was handed to the workers."""

    retry: bool = False
    # How often a worker has taken it up since it last came to rest.
    tries: int = 0
    # For a sub-task: the round and the event of its parent's step.
    round: int = 0
    event_id: str = ""


class Run(BaseModel):
    id: str = Field(default_factory=new_id)
    thread_id: str
    # The turn of the thread, from 1.
    number: int
    recipe: Recipe
    status: RunStatus = "running"
    plan: Plan = Plan()
    answer: str | None = None
    # The digest of a big answer. On disk, `answer` is then only its start.
    stored_answer: str = ""
    confidence: Confidence | None = None
    halt: Halt | None = None
    usage: Usage = Usage()
    marks: list[Mark] = []
    # The user's own tools, and the connected ones that its plan uses. A resume must have these too.
    tools: list[str] = []
    # Whether its checkpoints are kept by Studio or another graph, which alone can resume it.
    hosted: bool = False
    # The times of the host's checkpoints before and after its last node, and the digest of the host's messages then.
    bookmarks: list[float] = []
    heard: str = ""
    # The thread's earlier runs that are on other branches, and whether this run is the one that has left any.
    abandoned: list[str] = []
    branches_off: bool = False
    dispatch: Dispatch | None = None
    # For each sub-task that workers have had, by its thread: how much of its usage is in this run's.
    charged: dict[str, Usage] = {}
    # Of a request that came with an idempotency key.
    request_digest: str = ""
    # What keeps the placeholders of masked text the same through a thread, and what was masked in the request.
    mask_key: str = ""
    masked: list[str] = []
    # Whether a person has added to the request while it ran.
    steered: bool = False
    started_at: float = Field(default_factory=time.time)
    # When its owner is next to save it, which dates a crash.
    save_due: float = 0
    ended_at: float | None = None

    @property
    def unfinished(self) -> bool:
        return self.status in ("running", "waiting")

    @property
    def is_with_workers(self) -> bool:
        return self.status == "running" and self.dispatch is not None

    def uncharged(self, children: "Iterable[Run]") -> Usage:
        """What these sub-tasks have used on other workers, and is not in this run's usage yet."""
        theirs = (child for child in children if child.dispatch)
        return reduce(Usage.plus, (c.usage.minus(self.charged.get(c.thread_id, Usage())) for c in theirs), Usage())

    @property
    def resumable(self) -> bool:
        return self.unfinished or (self.status == "failed" and self.halt is not None and self.halt.resumable)


class SubTask(BaseModel):
    """The run that a step, or one of its items, has started on a thread of its own."""

    step: str
    thread_id: str
    status: RunStatus
    steps: list["StepResult"]


class StepResult(BaseModel):
    id: str
    tool: str
    args: dict[str, Any]
    status: StepStatus
    result: Any = None
    error: str | None = None
    phase: str | None = None
    round: int = 0
    depends_on: list[str] = []
    # Those of them without which it is skipped. It only waits for the others.
    needs: list[str] = []
    seconds: float | None = None
    subtasks: list[SubTask] = []
    chance: float | None = None
    requires: list[str] = []
    outcomes: list[str] = []
    verifies: str = ""
    # Whether a person has changed its arguments, or has taken it out of the plan.
    edited: bool = False
    removed: bool = False
    # What it has asked a person, once that is settled.
    question: str = ""


class PlanResult(BaseModel):
    goal: str = ""
    steps: list[StepResult] = []
    strategy: str = ""
    evaluation: Evaluation | None = None


class Pending(BaseModel):
    step: str
    kind: Literal["approval", "question", "in_doubt"]
    tool: str
    args: dict[str, Any]
    reason: str
    rule: str = ""
    # Where untrusted text has reached the call from, a sentence each.
    origins: list[str] = []
    asked_at: float = 0


class Result(BaseModel):
    """One turn of a thread. Its fields are those of `--json`."""

    thread_id: str
    run_id: str
    turn: int
    request: str
    status: RunStatus
    answer: str | None
    # What built-in tools have assumed or left out. Show them with the answer.
    notes: list[str] = []
    confidence: float | None
    confidence_reasons: list[str]
    rests_on: list[str]
    plan: PlanResult
    pending: list[Pending]
    usage: Usage
    # The model calls that are to follow the answer, to take notes. They join the stored turn's `usage` when made.
    later_calls: int = 0
    # Set when a limit, a cancel, a rule or the model stopped the run early.
    halt: Halt | None
    started_at: float


class Steering(BaseModel):
    """A message that a person has typed during a turn."""

    turn: int
    text: str
    # Whether the model has replied to a prompt that held it.
    was_read: bool


class ThreadInfo(BaseModel):
    thread_id: str
    title: str
    status: RunStatus
    turns: int
    updated_at: float
    forked_from: str | None = None


def with_doubt(answer: str, confidence: Confidence) -> str:
    return f"{answer}\n\n{UNSURE} {' '.join(confidence.doubts)}".strip()


def without_doubt(answer: str) -> str:
    return answer.rpartition(f"\n\n{UNSURE}")[0] or answer
