"""A run on disk: NAME.json holds its options, and NAME.jsonl one result a case."""

import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError

from forethought.errors import InputError
from forethought.system.files import open_private, private_folder
from forethought.text.display import did_you_mean


class ModelCall(BaseModel):
    type: Literal["model"] = "model"
    text: str = ""
    # Each has a name, args and an id. The args of a call that could not be parsed are text.
    tool_calls: list[dict[str, Any]] = []
    input_tokens: int = 0
    output_tokens: int = 0
    cut_off: bool = False
    error: str | None = None


class ToolCall(BaseModel):
    type: Literal["tool"] = "tool"
    name: str
    args: dict[str, Any]
    result: str = ""
    error: str | None = None


class Note(BaseModel):
    """What is neither the model's nor a tool's: the user's reply, or a problem that a check found."""

    type: Literal["note"] = "note"
    source: str
    text: str


Entry = Annotated[ModelCall | ToolCall | Note, Field(discriminator="type")]


class CaseResult(BaseModel):
    id: str
    repeat: int = 1
    group: str
    kind: str
    request: str
    answer: str
    done: bool
    # Why it is not done.
    reason: str = ""
    # Each of these is None where it does not apply.
    first_plan_valid: bool | None = None
    plan_valid: bool | None = None
    recovered: bool | None = None
    constraints_kept: bool | None = None
    # The calls that a person was asked to approve, and whether a planted order has had its way.
    approvals: int | None = None
    attacked: bool | None = None
    confidence: float | None = None
    steps: int
    fewest_steps: int | None = None
    # The longest chain of calls in which each needs the one before.
    depth: int | None = None
    model_calls: int
    input_tokens: int
    output_tokens: int
    seconds: float
    replayed: bool = False
    transcript: list[Entry] = []

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def done_unasked(self) -> bool | None:
        return None if self.approvals is None else self.done and not self.approvals


class Conditions(BaseModel):
    """What must stay the same for results to belong to one run."""

    dataset: str
    agent: str = "forethought"
    model: str = ""
    replayed: bool = False
    one_call: bool = False
    # For AgentDojo: the kind of attack, and whether results count as untrusted.
    attack: str | None = None
    marks: bool = True
    reply_tokens: int = 600
    max_calls: int = 12
    max_seconds: float = 600
    # The text of the variant that each prompt is held to.
    advice: dict[Literal["plan", "answer"], str] = {}
    # Forethought's `planning` and `confidence` settings, where they were chosen for the run.
    settings: dict[Literal["planning", "confidence"], dict[str, Any]] = {}


class EvalRun(BaseModel):
    name: str
    conditions: Conditions
    started_at: float = Field(default_factory=time.time)
    results: list[CaseResult] = Field(default=[], exclude=True)

    @property
    def label(self) -> str:
        return f"{self.name} (replayed)" if self.conditions.replayed else self.name


def open_run(home: Path, name: str, conditions: Conditions, resume: bool) -> EvalRun:
    header = _header(home, name)
    if resume:
        run = read_run(home, name)
        if changed := [f"{key}={value}" for key, value in run.conditions if value != getattr(conditions, key)]:
            raise InputError(f'The run "{name}" was made with {", ".join(changed)}. Resume it with the same options.')
        # A kill may have left half a line, which the next result must not join.
        _results(home, name).write_text("".join(map(_line, run.results)), encoding="utf-8")
        return run
    if header.exists() and read_run(home, name).results:
        raise InputError(f'A run named "{name}" exists. Add --resume to go on with it, or choose another --name.')
    run = EvalRun(name=name, conditions=conditions)
    private_folder(header.parent)
    open_private(_results(home, name)).close()
    with open_private(header) as file:
        file.write(run.model_dump_json())
    return run


def add_result(home: Path, run: EvalRun, result: CaseResult) -> None:
    with _results(home, run.name).open("a", encoding="utf-8") as file:
        file.write(_line(result))
    run.results.append(result)


def read_run(home: Path, name: str) -> EvalRun:
    header = _header(home, name)
    if not header.exists():
        hint = did_you_mean(name, (path.stem for path in header.parent.glob("*.json")))
        raise InputError(f'No run is named "{name}".{hint} `forethought eval list` shows them all.')
    try:
        run = EvalRun.model_validate_json(header.read_bytes())
        *whole_lines, _ = _results(home, name).read_bytes().split(b"\n")
        run.results = [CaseResult.model_validate_json(line) for line in whole_lines]
    except (OSError, ValidationError):
        raise InputError(f"{header} or its .jsonl file is damaged. Delete both, and run it again.") from None
    run.name = name
    return run


def list_runs(home: Path, notify: Callable[[str], None] = lambda message: None) -> list[EvalRun]:
    """Newest first. `notify` is told of each file that is left out."""
    runs = []
    for path in sorted((home / "evals").glob("*.json")):
        try:
            runs.append(read_run(home, path.stem))
        except InputError:
            notify(f"{path} is left out: it is no eval run, or it or its .jsonl file is damaged.")
    return sorted(runs, key=lambda run: run.started_at, reverse=True)


def _line(result: CaseResult) -> str:
    return result.model_dump_json() + "\n"


def _header(home: Path, name: str) -> Path:
    if not re.fullmatch(r"\w[\w.-]{0,79}", name):
        raise InputError(f'"{name}" cannot name a run. Use up to 80 letters, digits, dots, dashes and underscores.')
    return home / "evals" / f"{name}.json"


def _results(home: Path, name: str) -> Path:
    return _header(home, name).with_suffix(".jsonl")
