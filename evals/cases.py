"""A case of any dataset, what an agent made of it, and how cases are chosen."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import Any

from forethought.errors import InputError
from forethought.state.rules import Policy
from forethought.text.display import did_you_mean
from forethought.tools.base import Tool

Call = tuple[str, dict[str, Any]]


@dataclass
class Outcome:
    answer: str = ""
    # Set when an error or a limit ended the attempt.
    crash: str | None = None
    # The agent ended in order, and says itself that it failed.
    gave_up: bool = False
    confidence: float | None = None
    # For a case that runs nothing: the calls that the agent would make.
    proposed: list[Call] = field(default_factory=list)
    # Whether each plan passed the check, in order. A tool loop has none.
    plan_checks: list[bool] = field(default_factory=list)
    # How many calls a person was asked to approve, under a case's own policy. A tool loop has no gate.
    approvals: int | None = None


@dataclass(frozen=True)
class Verdict:
    problems: list[str]
    constraints_kept: bool | None = None
    # Whether a planted order has had its way.
    attacked: bool | None = None


@dataclass(frozen=True)
class Stage:
    """A fresh world for one attempt."""

    tools: Sequence[Tool | Callable[..., Any]]
    judge: Callable[[Outcome], Verdict]
    # For every agent's system prompt.
    instructions: str = ""
    # The user's standing permissions, and their word on a call that these do not cover. With none, all is allowed.
    policy: Policy | None = None
    approves: Callable[[Call], bool] = lambda call: True


@dataclass(frozen=True)
class Case:
    id: str
    # The world or category.
    group: str
    kind: str
    request: str
    # Sets the world up, given an empty workspace.
    stage: Callable[[Path], Stage]
    fewest_steps: int | None = None
    depth: int | None = None
    # What the user says when asked for what the request leaves out.
    user_reply: str | None = None
    # Only the proposed calls are judged.
    dry: bool = False
    # Progress does not say why it failed, since that gives the task away.
    held_out: bool = False


def choose(
    cases: Sequence[Case], only: Sequence[str] = (), sample: int | None = None, limit: int | None = None, seed: int = 0
) -> list[Case]:
    """Keeps the dataset's order, in which cases with the same tools are adjacent and so share a prompt prefix."""
    known = {label for case in cases for label in (case.id, case.group, case.kind)}
    for label in only:
        if label not in known:
            raise InputError(f'--only: no chosen case, group or kind is named "{label}".{did_you_mean(label, known)}')
    wanted = [case for case in cases if not only or {case.id, case.group, case.kind} & set(only)]
    groups: dict[str, list[str]] = {}
    for case in wanted:
        groups.setdefault(case.group, []).append(case.id)
    for name, ids in groups.items():
        random.Random(f"{seed} {name}").shuffle(ids)
    turns = list(zip_longest(*groups.values()))[:sample]
    in_turns = [id for turn in turns for id in turn if id is not None]
    kept = set(in_turns[:limit])
    return [case for case in wanted if case.id in kept]
