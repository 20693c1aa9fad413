"""What a model is told of a step, from the ledger, and how it gets any part of a long result."""

from collections.abc import Callable
from typing import Any

from forethought.errors import ToolError
from forethought.state.memories import SEARCH_MEMORY
from forethought.state.outcomes import Entries, outcome_text
from forethought.state.shapes import object_of
from forethought.system.threads import in_thread
from forethought.tools.base import StepContext, Tool


def result_reader(name: str, entries_of: Callable[[int], Entries], mask: Callable[[str], str]) -> Tool:
    """`entries_of` gives a turn's ledger. It blocks."""

    async def read(arguments: dict[str, Any], context: StepContext) -> str:
        turn, _, step = arguments["result"].partition("/")
        entries = await in_thread(entries_of, int(turn)) if turn.isdecimal() and len(turn) < 9 else {}
        if step not in entries:
            raise ToolError(f'There is no result "{arguments["result"]}". Copy its name from the excerpt.')
        if entries[step].tool == SEARCH_MEMORY:
            raise ToolError("What it found may have been forgotten since. Search again.")
        text, start, end = mask(outcome_text(step, entries)), int(arguments["start"]), int(arguments["end"])
        if not 0 <= start < min(end, len(text)):
            raise ToolError(f"{start} to {end} is no part of it. It has {len(text)} characters, counted from 0.")
        return text[start:end]

    takes = object_of({"result": {"type": "string"}, "start": {"type": "integer"}, "end": {"type": "integer"}})
    description = "Read any range of characters of a result that was shown as an excerpt."
    return Tool(name, description, takes, read, "read", builtin=True, is_hidden=True)
