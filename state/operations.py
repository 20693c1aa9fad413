"""An operation of a REST API: all that is needed to offer it and to call it."""

import hashlib
from typing import Any, Literal

from pydantic import BaseModel

from forethought.state.plan import Effect

READING_METHODS = ("GET", "HEAD", "OPTIONS")
# "field" is one property of the body, and "body" is the whole of it.
Place = Literal["path", "query", "header", "cookie", "field", "file", "body"]


class Parameter(BaseModel):
    name: str
    place: Place
    # OpenAPI's styles, and "json" for a value that is sent as JSON text.
    style: str = "form"
    explode: bool = True


class Credential(BaseModel):
    variable: str
    # Whether the user chose the variable, and so expects it to be sent.
    is_named: bool
    place: Literal["bearer", "basic", "header", "query", "cookie"]
    name: str = ""


class Operation(BaseModel):
    id: str
    method: str
    path: str
    base_url: str
    description: str
    deprecated: bool
    arguments: dict[str, Any]
    result: dict[str, Any] | None
    # By argument.
    parameters: dict[str, Parameter]
    media_type: str
    needs_body: bool
    # Any one of the lists will do, with all that it holds.
    security: list[list[Credential]]

    @property
    def key(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def effect(self) -> Effect:
        return "read" if self.method in READING_METHODS else "external"

    @property
    def version(self) -> str:
        """An approval is of this. It covers the description too, since the planner reads that."""
        return hashlib.sha256(self.model_dump_json(exclude_defaults=True).encode()).hexdigest()[:32]


class Candidate(BaseModel):
    """An imported operation, as a person sees it before and after approving it."""

    name: str
    description: str
    effect: Effect
    api: str
    # The method and the address.
    request: str
    risk: str
    # "changed" was approved, and is not what it was then.
    status: Literal["candidate", "approved", "changed"]
    version: str
    # From 0 to 3, if the model has been asked.
    relevance: int | None = None
