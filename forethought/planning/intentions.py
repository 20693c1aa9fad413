"""Finds the actions that a request asks for and that no step takes yet."""

import re
from collections.abc import Mapping

from forethought.planning.ordering import only_looks
from forethought.planning.replies import WrittenPlan
from forethought.planning.wording import file_tool_ordered, orders_in, sets_a_condition, words
from forethought.state.ledger import Entry, outcome_of
from forethought.state.plan import Plan, Step
from forethought.tools.base import Tool

_NO_ACTION = re.compile(r"\W*($|reply|nothing|none|chat|answer|tell|get|find|look|count|calculate|list)", re.IGNORECASE)
_NOT_VERBS = set(words("a an the its his her their my our your"))


def intended_effects(
    earlier: list[str], written: WrittenPlan, steps: list[Step], tools: Mapping[str, Tool], request: str
) -> list[str]:
    """The tools that the model named as its action, or whose verb and subject the request has, and no step calls."""
    effects, called, named = effects_of(tools), {step.tool for step in steps}, ordered_effects(tools, request)
    handed_on = [step for step in steps if step.tool in tools and tools[step.tool].is_subtask]
    called |= {name for step in handed_on for name in ordered_effects(tools, str(step.args.get("task", "")))}
    builtins = {name for name in effects if tools[name].builtin}
    # Of several tools with one verb, such as send_mail and send_text, the model may choose.
    verbs_used = {verb for name in called & effects for verb in words(name)[:1]}
    named |= builtins & {file_tool_ordered(request)} if not effects & called else set()
    meant = {*earlier, *named, *written.action_words} & effects - called - (builtins if builtins & called else set())
    return sorted(name for name in meant if not verbs_used & set(words(name)[:1]))


def ordered_effects(tools: Mapping[str, Tool], request: str) -> set[str]:
    return {name for name in effects_of(tools) if not tools[name].builtin and _is_ordered(name, request)}


def lost_effects(steps: list[Step], entries: Mapping[str, Entry], tools: Mapping[str, Tool]) -> set[str]:
    """The effects that have failed or been skipped since the last one that was done, or is about to be."""
    lost: set[str] = set()
    effects = effects_of(tools)
    for step in (step for step in steps if step.tool in effects):
        entry = outcome_of(entries, step.id)
        is_lost = entry is not None and entry.status in ("failed", "skipped") and not entry.doubted
        lost = lost | {step.tool} if is_lost else set()
    return lost


def left_to_do(plan: Plan, request: str) -> list[str]:
    """Under a condition that is still open, an action may be rightly left out."""
    return [] if sets_a_condition(plan.decided or request) else plan.intended


def stops_short(written: WrittenPlan, steps: list[Step], tools: Mapping[str, Tool]) -> bool:
    """Whether the model spoke of something to do, and planned no step for it."""
    effects, called = effects_of(tools), {step.tool for step in steps}
    if set(written.outline) & effects - called:
        return True
    is_action = not _NO_ACTION.match(written.action) and not written.action_words & called
    return is_action and bool(effects) and not effects & called


def is_unasked(tool: Tool, tools: Mapping[str, Tool], request: str, errors: str) -> bool:
    """Whether each order of the request is some other tool's, and nothing speaks of this one."""
    verbs = {verb for name in tools for verb in words(name)[:1]}
    if tool.builtin or only_looks(tool) or not any(_is_ordered(name, request) for name in effects_of(tools)):
        return False
    # In "its price and its name", no order follows the "and".
    is_accounted_for = all(verb in verbs or _NO_ACTION.match(verb) for verb in orders_in(request) - _NOT_VERBS)
    return is_accounted_for and not set(words(tool.name)) & set(words(f"{request} {errors}"))


def _is_ordered(tool: str, request: str) -> bool:
    name = words(tool)
    return bool(name) and name[0] in orders_in(request) and set(name[:2]) <= set(words(request))


def effects_of(tools: Mapping[str, Tool]) -> set[str]:
    return {name for name, tool in tools.items() if not only_looks(tool)}
