"""A plan: a flat DAG of steps whose ids are unique across planning rounds."""

import re
from collections.abc import Collection
from functools import lru_cache
from itertools import takewhile
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from forethought.state.scalars import Place, restore_spelled

Effect = Literal["read", "write", "external"]

# Where a value came from. "untrusted" text may hold orders; "workspace" text may be private.
Mark = Literal["untrusted", "workspace"]


RESERVED_IDS = ("item", "params")

CRITIQUE_SAYS = "A critique says:"


@lru_cache(maxsize=4096)
def numbered(step_id: str) -> str:
    """What a model may call a plain call's step. A tool's bare name could mean any of its calls."""
    return step_id if re.search(r"_\d+$", step_id) else f"{step_id}_1"


def free_id(written: str, taken: Collection[str]) -> str:
    stem = re.sub(r"\W+", "_", written).strip("_")[:60] or "step"
    candidates = (stem if number == 1 else f"{stem}_{number}" for number in range(1, len(taken) + 2))
    return next(candidate for candidate in candidates if candidate not in taken)


class Fallback(BaseModel):
    """The call to make once a step is known to have failed."""

    model_config = ConfigDict(extra="forbid")

    tool: str
    args: dict[str, Any] = {}


class Step(BaseModel):
    """One tool call, or one for each item of a list."""

    model_config = ConfigDict(extra="forbid")

    id: str = Field(pattern=r"^\w[\w-]*$", max_length=80, coerce_numbers_to_str=True)
    tool: str
    args: dict[str, Any] = {}
    after: list[str] = []
    for_each: str | list[Any] | None = None
    when: str | bool | None = None
    until: str | None = None
    retries: int = Field(default=0, ge=0, le=100)
    timeout: float | None = Field(default=None, gt=0)
    fallback: Fallback | None = None
    on_error: Literal["stop", "continue", "replan"] = "stop"
    phase: str | None = None
    # How likely its author thinks it is to work.
    chance: float | None = Field(default=None, ge=0, le=1)
    # What must hold before it runs. One with a reference is a condition that code checks, and any other is words.
    requires: list[str] = []
    outcomes: list[str] = []
    # The planner sets the rest, and a plan file cannot. Round 0 is a plan file's.
    round: int = 0
    marks: list[Mark] = []
    # What the model calls it, if an earlier round's step has that id.
    alias: str = ""
    # Whether it is a plain call, whose id the model did not choose.
    unnamed: bool = False
    # The steps that are listed before it and must end first. Only an effect that fell short among them stops it.
    follows: list[str] = []
    # Whether its items run one at a time, each only if the one before has succeeded.
    in_order: bool = False
    # Why it is not to run in this round.
    held: str = ""
    # The tool with an effect that waits for this read.
    verifies: str = ""
    # Whether it is a read that code has added for a small model.
    by_code: bool = False
    # Where `values` has a number or a boolean that keeps a file's spelling.
    spelled: list[Place] = []

    @model_validator(mode="after")
    def _restore_spelled(self) -> Self:
        if self.spelled:
            restore_spelled(self.values, self.spelled)
        return self

    @property
    def values(self) -> dict[str, Any]:
        return {"args": self.args, "for_each": self.for_each, "fallback": self.fallback and self.fallback.args}

    @property
    def preconditions(self) -> list[str]:
        return [text for text in self.requires if "${" in text]


class Evaluation(BaseModel):
    """What code makes of a plan's latest round. Each score is from 0 to 1."""

    completeness: float
    efficiency: float
    feasibility: float
    resources: float
    overall: float
    issues: list[str] = []
    suggestions: list[str] = []
    # Each step's chance of success, from its author and from its tool's record.
    chances: dict[str, float] = {}


class Plan(BaseModel):
    goal: str = ""
    steps: list[Step] = []
    # The steps whose results are a plan file's answer. With none, it is the last result.
    answer: list[str] = []
    # Set on a learned plan that has only the first of its run's rounds.
    open: bool = False
    # Whether the model said of the last round that no result could call for another step.
    complete: bool = False
    # The answer that the model wrote with the last round, with references to its results.
    foreseen: str = ""
    strategy: str = ""
    evaluation: Evaluation | None = None

    @property
    def round(self) -> int:
        return self.steps[-1].round if self.steps else 0

    @property
    def latest_steps(self) -> list[Step]:
        latest = self.round
        return list(takewhile(lambda step: step.round == latest, reversed(self.steps)))[::-1]
