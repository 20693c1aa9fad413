"""Steps that ask the model or the user."""

from typing import Annotated

from pydantic import BeforeValidator
from typing_extensions import TypedDict

from forethought.errors import NeedsAnswer, ToolError
from forethought.state.references import as_text
from forethought.tools.base import StepContext
from forethought.tools.functions import tool


class Thought(TypedDict):
    text: str


class Answer(TypedDict):
    answer: str


@tool(effect="read")
async def think(context: StepContext, task: str, data: Annotated[str, BeforeValidator(as_text)] = "") -> Thought:
    """Have the model summarise, extract or write text from earlier results."""
    if context.think is None:
        raise ToolError("think needs a model, and this run has none. Choose one.")
    return {"text": await context.think(task, data)}


@tool(effect="read")
async def ask_user(question: str) -> Answer:
    """Ask the user for something that only they know."""
    raise NeedsAnswer(question)


@tool(effect="read")
async def person_task(task: str) -> Answer:
    """Hand a task to a person, and wait until they say how it went."""
    raise NeedsAnswer(task)
