"""The schema that a small model's reply is held to, as a grammar."""

import re
from collections.abc import Iterator, Sequence

from forethought.models.profile import Help
from forethought.models.prompt import Prompt, ToolSpec
from forethought.models.shapes import simplify
from forethought.state.shapes import TEXT, Schema, object_of

# What a turn's first reply has besides. Code reads neither: they are there to steer the rest of the reply.
OPENING_KEYS = frozenset({"tools", "fits"})


def small_reply(prompt: Prompt, help: Help) -> Schema:
    calling = answering = {"thought": TEXT | {"maxLength": help.thought_characters}}
    if prompt.opens_turn and prompt.tools:
        # A first thought that begins with a fact makes the fact up.
        aim = TEXT | {"pattern": rf'^I need to [^"\\]{{1,{help.thought_characters}}}$'}
        # A list, since after a single name it makes only one of several calls.
        names = {"type": "array", "items": TEXT | {"enum": [tool.name for tool in prompt.tools]}}
        opening = {"thought": aim, "tools": names | {"maxItems": help.calls_a_round}}
        # The grammar bends an imagined tool's name into a real one, so it may still decline once it has seen which.
        # An answer after `"fits": true` would claim that the tool had run.
        calling, answering = opening | {"fits": _only(True)}, opening | {"fits": _only(False)}
    lists = [calls_schema(among, help) | {"maxItems": most} for among, most in _rounds(prompt.tools, help) if among]
    rounds = [calling | {"calls": calls} for calls in lists]
    return {"anyOf": list(map(object_of, [*rounds, answering | {"answer": TEXT}]))}


def calls_schema(tools: Sequence[ToolSpec], help: Help) -> Schema:
    """A list of one or more calls of these tools."""
    each = [
        object_of({"name": TEXT | {"enum": [tool.name]}, "arguments": arguments})
        for tool in tools
        for arguments in [simplify(tool.parameters) if help.calls_a_round else tool.parameters]
    ]
    return {"type": "array", "items": {"anyOf": each}, "minItems": 1}


def _only(value: bool) -> Schema:
    return {"type": "boolean", "enum": [value]}


def _rounds(tools: tuple[ToolSpec, ...], help: Help) -> Iterator[tuple[list[ToolSpec], int]]:
    """The tools that may share a reply, and its most calls. A small model makes up a result that it lacks."""
    reads = [tool for tool in tools if tool.only_reads and not tool.is_spent]
    effects = [tool for tool in tools if not (tool.only_reads or tool.is_spent)]
    yield [tool for tool in reads if not _takes_an_id(tool)], help.calls_a_round
    yield from (([tool], help.calls_a_round) for tool in reads if _takes_an_id(tool))
    # If a list may not go on with the tool that the model means, it goes on with another. That must not be an effect.
    yield effects, help.calls_a_round if len(effects) == len(tools) else 1


def _takes_an_id(tool: ToolSpec) -> bool:
    return any(re.search(r"(?:^|[_-])id$|[a-z]I[dD]$", name) for name in tool.parameters.get("required", []))
