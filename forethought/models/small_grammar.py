"""The schema that a small model's reply is held to, as a grammar."""

from collections.abc import Sequence

from forethought.models.profile import Help
from forethought.models.prompt import Prompt, ToolSpec
from forethought.models.shapes import simplify
from forethought.state.shapes import TEXT, Schema, fields_of, object_of

# Code reads none of these: they are there to steer the rest of the reply.
STEERING_KEYS = frozenset({"tools", "fits", "next"})


def small_reply(prompt: Prompt, help: Help) -> Schema:
    sentence = TEXT | {"maxLength": help.thought_characters}
    # After a thought that only sums up a result, it would make the same call again.
    calling = answering = {"thought": sentence} | ({"next": sentence} if prompt.tools else {})
    aim = TEXT | {"pattern": rf'^I need to [^"\\]{{1,{help.thought_characters}}}$'}
    if prompt.is_stalled:
        # A thought that begins with the error gives up.
        calling = answering = {"thought": aim}
    if prompt.opens_turn and prompt.tools:
        # A first thought that begins with a fact makes the fact up.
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


def may_mix(tools: Sequence[ToolSpec]) -> bool:
    """Whether a reply may call several tools. With no read among them, one seldom needs another's result."""
    return not any(tool.only_reads for tool in tools)


def _only(value: bool) -> Schema:
    return {"type": "boolean", "enum": [value]}


def _rounds(tools: tuple[ToolSpec, ...], help: Help) -> list[tuple[list[ToolSpec], int]]:
    """The tools that may share a reply, and its most calls. A small model makes up a result that it lacks."""
    offered = [tool for tool in tools if not tool.is_spent]
    if may_mix(tools):
        return [(offered, help.calls_a_round)]
    # If a list may not go on with the tool that the model means, it goes on with the same. That must not be an effect.
    return [([tool], help.calls_a_round if tool.only_reads and fields_of(tool.parameters) else 1) for tool in offered]
