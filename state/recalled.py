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
    # The files in the folders that it names, and the other files that it names.
    folders: dict[str, list[str]] = {}
    files: list[str] = []
    marks: list[Mark] = []
