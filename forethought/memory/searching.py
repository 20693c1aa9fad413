"""The tool with which a model searches what is remembered, past work too."""

from collections.abc import Callable
from typing import Any

from forethought.memory.relevant import line_for
from forethought.state.memories import SEARCH_MEMORY, Memory
from forethought.state.shapes import object_of
from forethought.system.threads import in_thread
from forethought.tools.base import StepContext, Tool


def memory_tool(find: Callable[[str], list[Memory]]) -> Tool:
    """Its results count as a stranger's, since an earlier answer may hold a stranger's text."""

    async def search(arguments: dict[str, Any], context: StepContext) -> dict[str, list[str]]:
        return {"memories": list(map(line_for, await in_thread(find, arguments["query"])))}

    description = "Search other conversations: what the user said and asked there, and what you answered."
    takes = object_of({"query": {"type": "string"}})
    return Tool(SEARCH_MEMORY, description, takes, search, "read", source="outside", builtin=True)
