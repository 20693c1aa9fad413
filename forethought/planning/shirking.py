"""Says when the planner may not answer yet. A small model would often rather invent a result than get it."""

import re
from collections.abc import Mapping

from forethought.memory.text import stems
from forethought.memory.wording import only_tells
from forethought.planning.intentions import ordered_effects
from forethought.planning.naming import CODE, is_identifier
from forethought.planning.wiring import Wiring
from forethought.planning.wording import asks_or_declines, sets_a_condition, words
from forethought.state.ledger import Entry
from forethought.state.plan import Plan
from forethought.state.recalled import Recalled
from forethought.state.shapes import paths_in
from forethought.tools.base import Tool

# Not a year, and not part of a sum.
_NUMBER_AS_A_NAME = re.compile(r"(?i)(?:[a-z] |#)(?!(?:19|20)\d\d\b)\d{3,}\b(?! ?[-+*/x.,]? ?\d)")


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


def answered_unread(needs: str, answer: str, request: str, recalled: Recalled, wiring: Wiring) -> bool:
    """Whether a direct answer needed what a tool is there for, and no earlier turn or memory has given it."""
    is_borne_out = len(stems(answer) - stems(" ".join([request, *recalled.memories]))) <= len(stems(answer)) / 4
    shown = recalled.images or recalled.captions or recalled.provided or (recalled.phase and recalled.phase.earlier)
    if recalled.history or shown or (recalled.memories and is_borne_out):
        return False
    # The first word of a tool's name is its verb.
    subjects = {word for name in wiring.tools if name != "ask_user" for word in words(name)[1:] if len(word) > 3}
    if subjects & set(words(needs)):
        return True
    has_a_source = bool(recalled.files and "read_file" in wiring.tools) or _could_be_looked_up(needs, request, wiring)
    return has_a_source and not asks_or_declines(answer) and not only_tells(request)


def _could_be_looked_up(needs: str, request: str, wiring: Wiring) -> bool:
    """Whether a look-up gives a field that is needed, or the request holds what looks like a key for one."""
    paths = (path for name in wiring.look_ups for path in paths_in(wiring.shapes[name]))
    fields = {word for path in paths for word in words(str(path[-1])) if len(word) > 3} - {"name"}
    has_a_code = any(map(is_identifier, wiring.look_ups.values())) and CODE.search(request)
    has_a_key = has_a_code or (wiring.takes_numbers and _NUMBER_AS_A_NAME.search(request))
    return bool(fields & set(words(needs)) or has_a_key)
