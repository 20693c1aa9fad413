"""What a run may use, and what it has used."""

from contextlib import suppress
from datetime import date, datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

# A smaller number was meant as a duration, and a larger one is past what a date can hold.
_EPOCH_SECONDS = (1e9, 1e11)


class Limits(BaseModel):
    model_config = ConfigDict(extra="forbid")

    plan_steps: PositiveInt = 100
    failed_replans: PositiveInt = 5
    rounds: PositiveInt = 1000
    parallel_steps: PositiveInt = 8
    step_seconds: PositiveFloat = 900
    run_seconds: PositiveFloat = 14_400
    tokens: PositiveInt | None = None
    model_calls: PositiveInt | None = None
    cost: PositiveFloat | None = None
    fan_out: PositiveInt = 1000
    result_bytes: PositiveInt = 10_000_000
    # Of all of a run's results.
    stored_bytes: PositiveInt = 250_000_000
    # How deep sub-tasks may nest.
    depth: NonNegativeInt = 3
    # Tool calls in all, with those of sub-tasks.
    steps: PositiveInt | None = None
    # Given as a date and a time, and kept as seconds since the epoch.
    deadline: float | None = None

    @field_validator("deadline", mode="before")
    @classmethod
    def _as_epoch_seconds(cls, given: Any) -> Any:
        if isinstance(given, str | date):
            with suppress(ValueError, OverflowError):
                given = datetime.fromisoformat(str(given)).timestamp()
        if given is None or (isinstance(given, int | float) and _EPOCH_SECONDS[0] < given < _EPOCH_SECONDS[1]):
            return given
        raise ValueError("should be a date and a time, as in 2031-05-17T18:00. For a duration, set run_seconds")


def limit_text(name: str, value: float) -> str:
    """As a person would set it."""
    if name == "deadline":
        return datetime.fromtimestamp(value).astimezone().isoformat(timespec="seconds")
    return f"{value:.15g}"


class Usage(BaseModel):
    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    # The parts of `input_tokens` that were read from the provider's cache, and written to it.
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    # US dollars; None until a model with a known price is called.
    cost: float | None = None
    # Time spent in tools and models. Waiting is left out.
    seconds: float = 0
    # Tool calls. A retry or a poll is not a new one.
    steps: int = 0

    def plus(self, other: "Usage", times: int = 1) -> "Usage":
        """The seconds stay as they are, since sub-tasks work side by side."""
        known = ((name, used) for name, used in other if used is not None and name != "seconds")
        added = {name: (getattr(self, name) or 0) + times * used for name, used in known}
        return self.model_copy(update=added)

    def minus(self, other: "Usage") -> "Usage":
        return self.plus(other, -1)
