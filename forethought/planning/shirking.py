"""Says when the planner may not answer yet. A small model would often rather invent a result than get it."""

from collections.abc import Mapping

from forethought.memory.text import stems
from forethought.planning.intentions import ordered_effects
from forethought.planning.wording import asks_or_declines, sets_a_condition, words
from forethought.state.ledger import Entry
from forethought.state.plan import Plan
from forethought.state.recalled import Recalled
from forethought.tools.base import Tool


def owes_steps(plan: Plan, entries: Mapping[str, Entry], tools: Mapping[str, Tool]) -> bool:
    """After a round that left its action undone, or after a first wrong query or path that gave nothing."""
    if all(entry.status == "done" for entry in entries.values() if entry.round == plan.round):
        return plan.owes_steps and not any(entry.status == "denied" for entry in entries.values())
    failed = [entry for entry in entries.values() if entry.status == "failed" and entry.effect == "read"]
    is_first_slip = bool(failed) and all(entry.round == plan.round and tools[entry.tool].builtin for entry in failed)
    return is_first_slip and not any(entry.status in ("done", "denied") for entry in entries.values())


def claims_an_action(answer: str, request: str, tools: Mapping[str, Tool]) -> bool:
    """Whether a direct answer passes over an action that the request orders, with no question or refusal."""
    return bool(ordered_effects(tools, request)) and not sets_a_condition(request) and not asks_or_declines(answer)


def answered_unread(needs: str, answer: str, request: str, recalled: Recalled, tools: Mapping[str, Tool]) -> bool:
    """Whether a direct answer needed what a tool is named for, and no earlier turn or memory has given it."""
    # The first word of a tool's name is its verb.
    subjects = {word for name in tools if name != "ask_user" for word in words(name)[1:] if len(word) > 3}
    is_borne_out = len(stems(answer) - stems(" ".join([request, *recalled.memories]))) <= len(stems(answer)) / 4
    shown = recalled.images or recalled.captions or recalled.provided or (recalled.phase and recalled.phase.earlier)
    was_told = recalled.history or shown or (recalled.memories and is_borne_out)
    return not was_told and bool(subjects & set(words(needs)))
