"""What `recall` hands to the planner."""

from pydantic import BaseModel

from forethought.state.plan import Mark


class Turn(BaseModel):
    request: str
    answer: str


class Recalled(BaseModel):
    history: list[Turn] = []
    # The workspace's AGENTS.md.
    guidance: str = ""
    # Columns and sample rows of the tables that the request names, by path.
    tables: dict[str, str] = {}
    marks: list[Mark] = []
