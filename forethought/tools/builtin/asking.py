"""Steps that ask the user."""

from typing_extensions import TypedDict

from forethought.errors import NeedsAnswer
from forethought.tools.functions import tool


class Answer(TypedDict):
    answer: str


@tool(effect="read")
async def ask_user(question: str) -> Answer:
    """Ask the user for something that only they know."""
    raise NeedsAnswer(question)


@tool(effect="read")
async def person_task(task: str) -> Answer:
    """Hand a task to a person, and wait until they say how it went."""
    raise NeedsAnswer(task)
