"""What the routes have in common."""

import json
from typing import Annotated, Self

from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field, model_validator

from forethought import Result
from forethought.config.documents import MAX_DEPTH, deeper_than

MOST_ITEMS = 1000
LONGEST_WAIT = 60

Limit = Annotated[int, Query(ge=1, le=MOST_ITEMS)]
Turn = Annotated[int | None, Query(ge=1, lt=2**31, description="From 1. Left out, it is the latest.")]
Wait = Annotated[
    float, Query(ge=0, le=LONGEST_WAIT, description="Seconds to wait for the run to end, or to need a person.")
]


class Body(BaseModel):
    """A field that is not known is refused, so nothing but what is listed can be set."""

    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _can_be_stored(cls, given: object) -> object:
        """Python reads more than is JSON, such as NaN and half a character."""
        json.dumps(given, ensure_ascii=False, allow_nan=False).encode()
        if deeper_than(given, MAX_DEPTH):
            raise ValueError(f"it may be nested {MAX_DEPTH} levels deep")
        return given


class Run(Result):
    as_of: float = Field(description="When the latest of what is pending was asked. Decisions quote it.")

    @classmethod
    def of(cls, result: Result) -> Self:
        return cls(**dict(result), as_of=max((ask.asked_at for ask in result.pending), default=0))
