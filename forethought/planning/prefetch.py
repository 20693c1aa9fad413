"""The reads that code makes for a small model, which cannot chain look-ups: each follows a key in a result."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from forethought.state.ledger import Entry, done_outcome, fingerprint
from forethought.state.plan import Plan, Step, free_id
from forethought.state.references import Part, Reference
from forethought.state.shapes import fields_of, fits, shape_of
from forethought.tools.base import Tool

# In one turn.
MOST_FOLLOWED = 12
# Records of every kind have these, so a parameter of the same name is so by chance.
_NO_KEYS = ("name", "title", "date")


class Lookup(NamedTuple):
    tool: Tool
    key: str
    value: str | int
    source: Reference


def lookups_after(plan: Plan, entries: Mapping[str, Entry], tools: Mapping[str, Tool]) -> list[Lookup]:
    """Where a read of the latest round gave a field that is the one argument of another read of the user's."""
    reads = [tool for tool in tools.values() if tool.effect == "read" and not (tool.builtin or tool.is_subtask)]
    takers = [(tool, required[0]) for tool in reads if len(required := tool.parameters.get("required", [])) == 1]
    made, lookups = {fingerprint(row.tool, row.args) for row in entries.values()}, list[Lookup]()
    for step in plan.latest_steps:
        row = done_outcome(entries, step.id)
        # Untrusted text adds no step.
        if row is None or row.marks or all(tool.name != row.tool for tool in reads):
            continue
        for field, path, value in _keys_in(row.result):
            found = [(tool, key) for tool, key in takers if _is_a(field, key) and tool.name != row.tool]
            if len(found) != 1:
                continue
            [(tool, key)] = found
            call = fingerprint(tool.name, {key: value})
            if call not in made and fits(shape_of(value), fields_of(tool.parameters).get(key)):
                made.add(call)
                lookups.append(Lookup(tool, key, value, Reference(step.id, path)))
    # Some of a list would pass for all of it.
    return lookups if len(lookups) + sum(step.by_code for step in plan.steps) <= MOST_FOLLOWED else []


def with_lookups(plan: Plan, lookups: list[Lookup]) -> Plan:
    steps, marks = list(plan.steps), plan.steps[-1].marks
    for lookup in lookups:
        name, args = free_id(lookup.tool.name, {step.id for step in steps}), {lookup.key: str(lookup.source)}
        own = {"round": plan.round + 1, "marks": marks, "on_error": "continue", "by_code": True}
        steps.append(Step.model_validate({"id": name, "tool": lookup.tool.name, "args": args, **own}))
    return plan.model_copy(update={"steps": steps})


def _is_a(field: str, key: str) -> bool:
    """`order_id`, `latest_order_id` and `order_ids` each hold an `order_id`."""
    is_named_so = key in (field, field.removesuffix("s")) and key not in _NO_KEYS
    return is_named_so or ("_" in key and field.removesuffix("s").endswith(f"_{key}"))


def _keys_in(value: Any, field: str = "", path: tuple[Part, ...] = ()) -> Iterator[tuple[str, tuple[Part, ...], Any]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _keys_in(inner, name, (*path, name)) if name.isidentifier() else ()
    elif isinstance(value, list):
        for place, inner in enumerate(value):
            yield from _keys_in(inner, field, (*path, place))
    elif isinstance(value, str | int) and not isinstance(value, bool) and value != "":
        yield field, path, value
