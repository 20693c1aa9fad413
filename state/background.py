"""Work that is stored to be run later: schedules and their firings, watchers and their proposals."""

import re
import time
from datetime import datetime
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    model_validator,
)

from forethought.errors import faulty
from forethought.state.recipe import REQUEST_CHARACTERS, Recipe, merged
from forethought.state.references import map_texts
from forethought.text.display import did_you_mean

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_AMOUNT = r"(\d{1,9}(?:\.\d+)?) ?(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?|rs?)?|d(?:ays?)?|w(?:eeks?)?) ?"
TEN_YEARS = 3650 * _UNITS["d"]
NO_WORKER = "No worker is alive, so nothing will run. Start one with: forethought worker"


def _seconds(given: Any) -> Any:
    if not isinstance(given, str) or re.fullmatch(r"[\d.]+", given):
        return given.total_seconds() if hasattr(given, "total_seconds") else given
    if not re.fullmatch(f"(?:{_AMOUNT})+", text := given.strip().lower()):
        raise ValueError("should be a length of time, such as 30s, 5m, 1h30m or 2d")
    return sum(float(amount) * _UNITS[unit[0]] for amount, unit in re.findall(_AMOUNT, text))


def _name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,79}", name):
        raise ValueError("should have 1 to 80 letters, digits, dots, dashes and underscores")
    return name


Seconds = Annotated[float, BeforeValidator(_seconds), Field(gt=0, le=TEN_YEARS)]
Name = Annotated[str, AfterValidator(_name)]


def spell_seconds(seconds: float) -> str:
    unit = next((unit for unit, size in reversed(_UNITS.items()) if seconds % size == 0), "s")
    return f"{seconds / _UNITS[unit]:g}{unit}"


class Task(BaseModel):
    """What to run, and with what. Its files are read afresh for each run."""

    model_config = ConfigDict(extra="forbid")

    request: str = Field("", max_length=REQUEST_CHARACTERS)
    recipe: str | None = None
    plan: str | None = None
    params: dict[str, Any] = {}
    workspace: str
    model: str | None = None
    persona: str | None = None
    limits: dict[str, Any] = {}
    tools: list[str] = []
    mcp_configs: list[str] = []
    builtins: bool = True
    only_tools: list[str] | None = None
    yes: bool = False
    auto: bool = False
    # What it has from the `Agent` that added it. Only a worker in such a program has the last two.
    settings: dict[str, Any] = {}
    program_tools: list[str] = []
    program_model: bool = False

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if sum(map(bool, (self.request.strip(), self.recipe, self.plan))) != 1:
            raise ValueError("Give one of a request, a recipe and a plan file")
        return self

    @property
    def subject(self) -> str:
        return self.recipe or self.plan or self.request

    def as_recipe(self) -> Recipe:
        """All but what its recipe or plan file holds."""
        chosen = {"model": self.model, "persona": self.persona, "limits": self.limits}
        return Recipe(
            prompt=self.request,
            tool_files=self.tools,
            settings=merged(self.settings, {name: value for name, value in chosen.items() if value}),
            **self.model_dump(include=_AS_THEY_ARE),
        )


_AS_THEY_ARE = {"params", "workspace", "mcp_configs", "builtins", "only_tools", "yes", "auto", "program_tools"}


class Schedule(Task):
    name: Name
    every: Annotated[Seconds, Field(ge=1)] | None = None
    cron: str | None = Field(None, max_length=200)
    timezone: str
    # Of several that are due, the highest gets the next free place.
    priority: int = Field(0, ge=-1000, le=1000)
    # What becomes of the times at which no worker ran: one late run for them all, or none.
    missed: Literal["once", "skip"] = "once"
    retries: int = Field(2, ge=0, le=20)
    # Whether a retry may repeat an effect that failed at its target. Giving `retries` asks for that.
    retries_effects: bool = False
    # The pause before the first retry. Each later one is twice the last.
    backoff: Seconds = 30
    approval_timeout: Seconds = 86_400
    # How long the thread of a run is kept.
    keep: Seconds = 30 * 86_400
    # None while it is paused.
    next_due: float | None = None

    @model_validator(mode="after")
    def _has_one_timing(self) -> Self:
        if (self.every is None) == (self.cron is None):
            raise ValueError("Give either an interval (every) or a cron line (cron)")
        return self

    @property
    def paused(self) -> bool:
        return self.next_due is None

    @property
    def timing(self) -> str:
        return f"every {spell_seconds(self.every)}" if self.every else f"{self.cron} ({self.timezone})"


FiringStatus = Literal[
    "queued", "running", "retrying", "waiting", "done", "failed", "refused", "cancelled", "expired", "skipped", "missed"
]


class Firing(BaseModel):
    """One time at which a schedule was due, and what came of it."""

    id: int
    schedule: str
    due: float
    status: FiringStatus
    # None until there is a run.
    thread_id: str | None
    tries: int
    started_at: float | None
    ended_at: float | None
    # The start of the answer, or why there is none.
    detail: str


class Watcher(Task):
    name: Name
    folder: str
    # A glob of names. With "**/" before it, the folders below are watched too.
    pattern: str = Field("*", max_length=200)
    # How long a file must stay as it is before it counts as complete.
    settle: Annotated[NonNegativeFloat, BeforeValidator(_seconds), Field(le=TEN_YEARS)] = 2

    @model_validator(mode="after")
    def _has_a_plain_pattern(self) -> Self:
        if not re.fullmatch(r"(\*\*/)?[^/]+", self.pattern):
            raise ValueError("The pattern should be a glob of names, such as *.txt, or **/*.txt for folders below")
        return self

    def task_for(self, path: str) -> Task:
        """`{path}` stands for the file. A request that does not say it is told the file at its end."""
        task = self.model_dump(include=set(Task.model_fields))
        request = self.request if "{path}" in self.request or not self.request else f"{self.request} File: {{path}}"
        filled = map_texts({"request": request, "params": self.params}, lambda text: text.replace("{path}", path))
        return Task(**task | filled)


class Proposal(BaseModel):
    """A goal that a watcher suggests. Nothing runs until a person accepts it."""

    id: int = 0
    watcher: str
    path: str
    task: Task
    at: float = Field(default_factory=time.time)

    @property
    def goal(self) -> str:
        return self.task.request or f"Run {self.task.subject} for {self.path}"


def local_time(schedule: Schedule, moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, zone_named(schedule.timezone)):%Y-%m-%d %H:%M:%S %Z}"


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        hint = did_you_mean(name, available_timezones()) or " Write one such as Europe/Berlin or UTC."
        raise faulty("timezone", f'There is no time zone "{name}".{hint}') from None
