"""What the ledger knows about a step, and what a person can say about it."""

import hashlib
import json
import re
import time
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from forethought.state.plan import Effect, Mark, Plan, Step
from forethought.state.references import map_texts, needs_of
from forethought.state.transcript import Image

StepStatus = Literal["pending", "running", "done", "failed", "skipped", "waiting", "denied", "in_doubt"]
ENDED = ("done", "failed", "skipped", "denied")
HELD = ("waiting", "in_doubt")
# The round of rows that are no step of the plan: a recipe's servers and checks, and effects of its earlier tries.
ASIDE = -1
# A sub-task's effects and questions have copies in its parent's ledger, under the key "step:its-own-key".
INSIDE = ":"
_TRY = "try/"
# The "tools" of rows that a host has given: a file that came with the request, and a result or file from before it.
ATTACHED = "(attached)"
GIVEN = "(given)"
CRASHED = "The process stopped while it ran"
MAY_GO_ON = "It may still be under way."
# Work that takes longer is stored at once, even if it is safe to do again.
QUICK_SECONDS = 0.05


class Ask(BaseModel):
    kind: Literal["approval", "question", "in_doubt"]
    reason: str
    rule: str = ""
    # Where untrusted text has reached the call from, a sentence each.
    origins: list[str] = []
    at: float = Field(default_factory=time.time)


class FileVersion(BaseModel):
    # The file's real place, from the workspace.
    path: str
    # None if there is no such file.
    digest: str | None


class Decision(BaseModel):
    """A person's reply to what is pending. With no `steps` it covers all that it can."""

    model_config = ConfigDict(extra="forbid")

    # "allow" approves, and allows that kind of step for the rest of the thread.
    # "edit" and "remove" change a step that has not begun, and the plan then waits to be approved.
    action: Literal["approve", "allow", "reject", "answer", "edit", "remove"]
    steps: list[str] = []
    # The answer, or the reason for a rejection.
    text: str = ""
    # Arguments to change before an approved step runs.
    args: dict[str, Any] | None = None
    # The file of a write as the person saw it, if that was later than when they were asked.
    file: FileVersion | None = None

    @field_validator("text", "args", mode="before")
    @classmethod
    def _is_storable(cls, value: Any) -> Any:
        """Bytes of a command line that are not UTF-8 arrive as lone surrogates."""
        return map_texts(value, lambda text: text.encode(errors="replace").decode())

    @model_validator(mode="after")
    def _edits_only_what_runs(self) -> Self:
        if self.args is not None and self.action not in ("approve", "allow", "edit"):
            raise ValueError("new arguments go with approve, allow or edit")
        if self.revises and len(self.steps) != 1:
            raise ValueError(f"{self.action} takes one step")
        return self

    @property
    def revises(self) -> bool:
        return self.action in ("edit", "remove")


class Reply(BaseModel):
    """A decision on a sub-task's step, on its way down to that sub-task."""

    decision: Decision
    asked_at: float


class Underway(BaseModel):
    """An effect's call that has not been seen to end, and the process that makes it."""

    call_id: str
    process: dict[str, Any]


# Its lists and mappings have factories, since pydantic would make a deep copy of `[]` for each row.
class Entry(BaseModel):
    """One row of the ledger: a step, one item of its `for_each`, or a fallback."""

    # The step's id, then "[3]" for an item and "/fallback" for a fallback.
    key: str
    step_id: str
    round: int = 0
    tool: str
    # None on the row that only sums up a `for_each`.
    effect: Effect | None = None
    idempotent: bool = False
    args: dict[str, Any] = Field(default_factory=dict)
    # A hash of the tool and the arguments.
    fingerprint: str = ""
    status: StepStatus = "pending"
    result: Any = None
    # What came beside the result, for the model to see with it: images, and words such as "there are more pages".
    images: list[Image] = Field(default_factory=list)
    remarks: list[str] = Field(default_factory=list)
    error: str | None = None
    marks: list[Mark] = Field(default_factory=list)
    failures: int = 0
    ask: Ask | None = None
    # The fingerprint that a person approved.
    approved: str | None = None
    # Whether `args` are a person's, in place of the plan's.
    edited: bool = False
    # A step's arguments as a person has rewritten them in the plan, with any references still in them.
    rewritten: dict[str, Any] | None = None
    # Whether a person has taken the step out of the plan.
    removed: bool = False
    # What a person was asked, once they have answered or declined.
    question: str = ""
    # A tool's own questions: the key of the one that its open call has asked, and the answers. None is a refusal.
    asking: str = ""
    answers: dict[str, str | None] = Field(default_factory=dict)
    # The time before which its service has asked not to be called again.
    not_before: float = 0
    # Whether the effect may have happened although the step is not done.
    doubted: bool = False
    # Whether it was skipped by a condition, and not for a failure.
    unneeded: bool = False
    started_at: float | None = None
    ended_at: float | None = None
    # When a call whose end was not seen can last have been at work. It `ended` only once a person had decided.
    lost_at: float | None = None
    reply: Reply | None = None
    # For a sub-task's step: whether the workers have it, or it waits for fewer of them to be under way.
    awaits: Literal["workers", "room"] | None = None
    # The file as it was when a person was asked about it, or else when the step read or wrote it.
    file: FileVersion | None = None
    # The rule and the origin of each redirect that a person has been asked about.
    redirects: list[str] = Field(default_factory=list)
    # When a fork last did the same, as far as a person has been told.
    forks_at: float = 0
    # Whether the call was made by the thread that this one was forked from.
    copied: bool = False
    underway: Underway | None = None
    # Whether a call that failed is known to have done nothing.
    untouched: bool = False
    # The bytes of its result, and why any field of that is not whole. "" stands for all of it.
    size: int = 0
    cut: dict[str, str] = Field(default_factory=dict)
    # Only on disk: the fields that have big parts, with references in place of those.
    packed: dict[str, Any] = Field(default_factory=dict)

    @property
    def is_own(self) -> bool:
        """Whether it is the work of this run's plan."""
        return self.round != ASIDE and INSIDE not in self.key

    @property
    def is_edited(self) -> bool:
        return self.edited or self.rewritten is not None

    @property
    def began_an_effect(self) -> bool:
        return self.effect in ("write", "external") and self.started_at is not None

    @property
    def failed_at_its_target(self) -> bool:
        """Whether a retry could do again what this try has done."""
        return self.status == "failed" and self.began_an_effect and not (self.untouched or self.idempotent)

    def change(self, **fields: Any) -> "Entry":
        return self.model_copy(update=fields)

    def end(self, status: StepStatus, **fields: Any) -> "Entry":
        return self.change(status=status, ask=None, ended_at=time.time(), **fields)

    def hold(self, ask: Ask) -> "Entry":
        in_doubt = ask.kind == "in_doubt"
        return self.change(status="in_doubt" if in_doubt else "waiting", ask=ask, doubted=self.doubted or in_doubt)

    def asked_anew(self) -> "Entry":
        """A decision that was made before now does not reach it."""
        return self.change(ask=self.ask and self.ask.model_copy(update={"at": time.time()}))

    def cut_short(self, cause: str, at: float = 0) -> "Entry":
        """The row of a call whose end was not seen. Only a call that is safe to repeat goes back to pending."""
        if self.effect in (None, "read") or self.idempotent:
            return self.change(status="pending", doubted=self.effect not in (None, "read"))
        # The doubt dates from the call, so a decision that is made before anyone recorded it still reaches it.
        reason = f"{cause}, so it may or may not have happened. {MAY_GO_ON}"
        ask = Ask(kind="in_doubt", reason=reason, at=self.started_at or 0)
        return self.change(lost_at=max(at, ask.at)).hold(ask)


def step_of(key: str) -> str:
    """The id of the step that a row belongs to."""
    return re.split(rf"[\[/{INSIDE}]", key)[0]


def fallback_key(key: str) -> str:
    return f"{key}/fallback"


def review_key(round: int) -> str:
    """The row that holds a person's word on a whole plan."""
    return f"plan/{round}"


def review_of(plan: Plan, reason: str) -> Entry:
    key, steps = review_key(plan.round), [step.id for step in plan.latest_steps]
    whole = Entry(key=key, step_id=key, round=plan.round, tool="plan", args={"steps": steps})
    return whole.hold(Ask(kind="approval", reason=reason, rule="review"))


def as_rewritten(plan: Plan, entries: Mapping[str, Entry]) -> Plan:
    """The plan with a person's arguments in it. A step still needs those that it has stopped referring to."""
    changed = {key: row.rewritten for key, row in entries.items() if row.rewritten is not None}
    if not changed:
        return plan
    ids = {step.id for step in plan.steps}

    def rewritten(old: Step) -> Step:
        new = old.model_copy(update={"args": changed[old.id]})
        dropped = [name for name in needs_of(old, ids) if name not in needs_of(new, ids)]
        return new.model_copy(update={"after": [*old.after, *dropped]})

    return plan.model_copy(update={"steps": [rewritten(step) if step.id in changed else step for step in plan.steps]})


def restart_key(number: int) -> str:
    """The row that says that a fixed plan started over after that try."""
    return f"{_TRY}{number}"


def restarts_in(entries: Mapping[str, Entry]) -> int:
    return sum(entry.round == ASIDE and entry.tool == "plan" for entry in entries.values())


def waits_for_workers(entries: Mapping[str, Entry]) -> bool:
    return any(entry.awaits and entry.status == "waiting" for entry in entries.values())


def outcome_of(entries: Mapping[str, Entry], key: str) -> Entry | None:
    """The row that speaks for a step or an item: its fallback's, once that has been tried."""
    return entries.get(fallback_key(key)) or entries.get(key)


def done_outcome(entries: Mapping[str, Entry], key: str) -> Entry | None:
    """That row, if it has a result."""
    entry = outcome_of(entries, key)
    return entry if entry and entry.status == "done" else None


def last_done(plan: Plan, entries: Mapping[str, Entry]) -> Entry | None:
    return next(filter(None, (done_outcome(entries, step.id) for step in reversed(plan.steps))), None)


def results_of(plan: Plan, entries: Mapping[str, Entry]) -> list[Any]:
    return [entry.result for step in plan.steps if (entry := done_outcome(entries, step.id))]


def marks_with(known: Iterable[Mark], entries: Mapping[str, Entry]) -> list[Mark]:
    return sorted({*known, *(mark for entry in entries.values() for mark in entry.marks)})


def fingerprint(tool: str, args: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps([tool, args], sort_keys=True, default=str).encode()).hexdigest()[:32]


def cut_short(entries: Iterable[Entry], cause: str = CRASHED, at: float = 0) -> list[Entry]:
    """What becomes of the rows that were left running at that time."""
    return [entry.cut_short(cause, at) for entry in entries if entry.status == "running"]


def to_try_again(plan: Plan, entries: Mapping[str, Entry]) -> list[Entry]:
    """The latest round's rows that are known to have failed, with their fallbacks' and those that were skipped."""
    latest = {step.id: step for step in plan.latest_steps}
    rows = [entry for entry in entries.values() if entry.is_own and entry.step_id in latest]

    def has_failed(entry: Entry) -> bool:
        outcome = outcome_of(entries, entry.key) or entry
        return outcome.status == "failed" and not outcome.doubted and latest[entry.step_id].on_error != "continue"

    failed = list(filter(has_failed, rows))
    return [*failed, *(entry for entry in rows if entry.status == "skipped" and not entry.removed)] if failed else []


def abandon(plan: Plan, entries: Mapping[str, Entry], cause: str) -> list[Entry]:
    """The rows of all that will now never run. What is in doubt stays so, with nobody asked any more."""
    rows = {s.id: Entry(key=s.id, step_id=s.id, round=s.round, tool=s.tool, args=s.args) for s in plan.steps}
    return [
        row.change(status="in_doubt", ask=None) if row.doubted else row.end("skipped", error=cause)
        for row in (rows | dict(entries)).values()
        if row.status not in ENDED
    ]


def copies_for(step: Entry, rows: Iterable[Entry]) -> list[Entry]:
    """A sub-task's questions and effects, as rows of the parent whose step it is. A recipe's checks are no effects."""

    def is_an_effect(row: Entry) -> bool:
        return row.began_an_effect and (row.round != ASIDE or row.key.startswith(_TRY))

    place = {"step_id": step.step_id, "round": step.round, "result": None, "images": [], "remarks": [], "reply": None}
    return [row.change(key=f"{step.key}{INSIDE}{row.key}", **place) for row in rows if row.ask or is_an_effect(row)]
