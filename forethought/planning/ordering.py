"""Infers the order that a model means by listing steps, where no data joins them."""

import re
from collections.abc import Mapping

from forethought.state.plan import Step
from forethought.state.references import inputs_of
from forethought.tools.base import Tool

# Only the order rests on this guess. The gate goes by the declared effect.
_LOOK_UP = re.compile(
    r"(get|list|search|find|fetch|look_?up|read|check|query|count|describe|show|retrieve|view|calculate|compute|estimate)"
    r"(_|$|[A-Z])"
)
_IN_TURN = re.compile(r"(?i)\b(then|after|afterwards|before|finally|sequen\w+|in (order|turn)|(step|phase) \d)\b")
_SIDE_BY_SIDE = re.compile(r"(?i)\b(parallel|concurrent\w*|side by side|at the same time)\b")


def only_looks(tool: Tool) -> bool:
    return tool.effect == "read" or (
        tool.effect == "external" and not tool.is_subtask and starts_with_a_look(tool.name)
    )


def starts_with_a_look(name: str) -> bool:
    return bool(_LOOK_UP.match(name))


def is_in_turn(request: str) -> bool:
    return bool(_IN_TURN.search(request)) and not _SIDE_BY_SIDE.search(request)


def add_order(steps: list[Step], tools: Mapping[str, Tool], ids: set[str], request: str = "") -> list[Step]:
    """An effect keeps its place among the steps that it could touch. All else may run side by side."""
    ordered: list[Step] = []
    ancestors: dict[str, set[str]] = {}
    for step in steps:
        known = ancestors[step.id] = set()
        for name in inputs_of(step, ids):
            known |= {name, *ancestors.get(name, ())}
        after = []
        for earlier in reversed(ordered):
            if earlier.id not in known and _may_interfere(earlier, step, tools, request):
                after.append(earlier.id)
                known |= {earlier.id, *ancestors[earlier.id]}
        ordered.append(step.model_copy(update={"after": after}))
    return ordered


def _may_interfere(first: Step, second: Step, tools: Mapping[str, Tool], request: str) -> bool:
    if first.tool not in tools or second.tool not in tools:
        return False
    one, other = tools[first.tool], tools[second.tool]
    if one.is_subtask and other.is_subtask:
        return is_in_turn(request)
    if "person_task" in (one.name, other.name):
        return True
    if only_looks(one) and only_looks(other):
        return False
    if one is other and one.effect == "external" and not one.builtin:
        # Two messages to two people need no order. Two calls about one thing do.
        return next(iter(first.args.values()), None) == next(iter(second.args.values()), None)
    return True
