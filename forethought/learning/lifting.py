"""Makes one plan of a run's rounds, by turning the values that a later round copied from results into references."""

from collections.abc import Iterator, Mapping
from typing import Any

from forethought.learning.slots import has_value
from forethought.planning.naming import is_identifier, is_named_for
from forethought.planning.ordering import add_order, only_looks
from forethought.planning.wording import picks_some, sets_a_condition
from forethought.state.ledger import Entry, done_outcome
from forethought.state.plan import Plan, Step
from forethought.state.references import Reference, inputs_of, split
from forethought.tools.base import Tool


class _Judged(Exception):
    """The planner chose or wrote something after it had read a result, so it must read the next run's too."""


def as_one_round(
    request: str, opening: Plan, plan: Plan, entries: Mapping[str, Entry], tools: Mapping[str, Tool]
) -> Plan | None:
    """The whole plan if no round but the first took judgement, or else the first as it was, with its way back."""
    steps = [step for step in plan.steps if done_outcome(entries, step.id)]
    if plan.round == 1 and not opening.open:
        return opening if len(steps) == len(opening.steps) else None
    is_a_choice = plan.decided or sets_a_condition(request) or picks_some(request)
    is_a_choice = is_a_choice or any(step.verifies for step in plan.steps)
    if not is_a_choice and set(opening.intended) <= {step.tool for step in steps}:
        try:
            return _lifted(request, opening, steps, entries, tools)
        except _Judged:
            pass
    return opening if opening.open and all(done_outcome(entries, step.id) for step in opening.steps) else None


def _lifted(
    request: str, opening: Plan, steps: list[Step], entries: Mapping[str, Entry], tools: Mapping[str, Tool]
) -> Plan:
    ids, lifted = {step.id for step in steps}, []
    # Text that the planner has read since must not be able to add an effect to every later run.
    foreseen = {*opening.intended, *(step.tool for step in opening.steps)}
    for step in steps:
        if step.round > 1:
            tool = tools[step.tool]
            if tool.builtin or not (only_looks(tool) or step.tool in foreseen) or isinstance(step.for_each, list):
                raise _Judged
            seen = {one.id: entries[one.id].result for one in steps if one.round < step.round and not one.for_each}
            args = {name: _lift(name, value, request, seen, ids) for name, value in step.args.items()}
            step = step.model_copy(update={"args": args, "round": 1})
        lifted.append(step)
    if any(name not in ids for step in lifted for name in inputs_of(step, set(entries))):
        raise _Judged
    return Plan(goal=opening.goal, strategy=opening.strategy, steps=add_order(lifted, tools, ids, request))


def _lift(name: str, value: Any, request: str, seen: dict[str, Any], ids: set[str]) -> Any:
    if isinstance(value, dict | list | bool):
        raise _Judged
    written = [piece.strip() for piece in split(str(value), ids) if isinstance(piece, str)]
    if all(has_value(request, piece) for piece in written if piece):
        return value
    is_telling = isinstance(value, str) and (is_identifier(name) or len(value) > 3)
    for source, result in seen.items():
        paths = [path for path, found in _fields(result) if found == value]
        named = [path for path in paths if is_named_for("_".join(path), name)]
        if len(chosen := named or paths * is_telling) == 1:
            return str(Reference(source, chosen[0]))
    raise _Judged


def _fields(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Lists are left out: to take one item is to choose."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _fields(inner, (*path, key))
    elif not isinstance(value, list):
        yield path, value
