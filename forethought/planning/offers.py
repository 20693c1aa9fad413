"""Narrows what the planner may write, where a small model is known to go wrong."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from forethought.planning.intentions import is_unasked
from forethought.planning.ordering import only_looks
from forethought.planning.repeats import is_blamed, with_defaults
from forethought.planning.wording import words
from forethought.state.ledger import Entry
from forethought.state.plan import Step
from forethought.state.shapes import Schema, fields_of
from forethought.tools.base import Tool


@dataclass(frozen=True)
class Objection:
    """Why a call was left out. If the model is asked again, it reads the reason and is not offered the tool."""

    tool: str
    reason: str


def offered(tools: Mapping[str, Tool], entries: Iterable[Entry], request: str, faulty: list[Step]) -> list[Tool]:
    """`faulty` is the last try, if it did not pass the check."""
    tried = list(entries)
    errors = " ".join(entry.error or "" for entry in tried)
    # The model would go on mending a step that it should drop.
    spare = {s.tool for s in faulty if s.tool in tools and is_unasked(tools[s.tool], tools, request, errors)}
    narrowed = [_without_failed_choices(tool, tried) for name, tool in tools.items() if name not in spare]
    if tried and all(entry.status != "done" for entry in tried) and tried[0].tool == "query_table":
        # A model that cannot query a table would otherwise set about mending the table.
        narrowed = [tool for tool in narrowed if only_looks(tool) or not tool.builtin]
    may_read_a_range = "line" in words(request) or any(entry.tool in ("read_file", "search_files") for entry in tried)
    return [tool if may_read_a_range else _whole_files_only(tool) for tool in narrowed]


def _whole_files_only(tool: Tool) -> Tool:
    """A range of lines in a file that nobody has seen is a guess."""
    if not (tool.builtin and tool.name == "read_file"):
        return tool
    return with_parameters(tool, {"path": fields_of(tool.parameters)["path"]}, ["path"])


def _without_failed_choices(tool: Tool, tried: list[Entry]) -> Tool:
    """A choice that the tool's latest error names, such as a route that is down, is not offered again."""
    last = next((entry for entry in reversed(tried) if entry.tool == tool.name and entry.started_at), None)
    if last is None or last.status != "failed":
        return tool
    fields, required = dict(fields_of(tool.parameters)), list(tool.parameters.get("required", []))
    for name, value in with_defaults(tool, last.args).items():
        others = [choice for choice in fields.get(name, {}).get("enum", []) if choice != value]
        if others and is_blamed(value, last.error):
            fields[name] = fields[name] | {"enum": others}
            required += [name] * (name not in required)
    return with_parameters(tool, fields, required)


def with_parameters(tool: Tool, fields: dict[str, Schema], required: list[str]) -> Tool:
    return replace(tool, parameters=tool.parameters | {"properties": fields, "required": required})
