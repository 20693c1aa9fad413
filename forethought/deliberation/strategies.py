"""Which strategy a request gets without asking, and which ones the planner may choose from."""

import re
from collections.abc import Iterable

from forethought.config.deliberation import PlanningSettings
from forethought.memory.text import stems
from forethought.planning.planner import Proposal
from forethought.planning.wording import orders_in, statements_in
from forethought.state.recalled import Recalled

# The planner chooses among these by how it replies, at no cost.
IMPLIED = ("direct", "memory_first", "tool_chain")
MANY_ORDERS = 7
MANY_ITEMS = 5

_NUMBERED_PHASE = re.compile(r"(?i)\b(?:phase|stage) (\d|one|two|three) ?[:(.)-]")
_IN_PHASES = re.compile(r"(?i)\bin (\w+ )?(phases|stages)\s*[:.,]")
_LIST_ITEM = re.compile(r"(?m)^[ \t]*(?:\d+[.)]|[-*]) \S")
_WANTS_ADVICE = re.compile(
    r"(?i)\b(recommend\w*|pros and cons|trade-?offs?|criteria|in depth|which\b[^.?]{0,60}\bshould (I|we))\b"
)


def mentions(request: str, cues: Iterable[str]) -> bool:
    """With no cues, every request does. A cue is the start of a word, so "refund" fits "refunded"."""
    found = [re.search(rf"(?i)(?<!\w){re.escape(cue)}", request) for cue in cues]
    return not found or any(found)


def settled_strategy(request: str, settings: PlanningSettings) -> str:
    """The one that a setting forces or that the request spells out, if any."""
    told = statements_in(request)
    names_phases = len(set(_NUMBERED_PHASE.findall(told))) > 1 or _IN_PHASES.search(told)
    if settings.mode == "orchestrator":
        return "phases"
    if settings.strategy != "auto":
        return settings.strategy
    return "phases" if names_phases and _may_have_phases(settings) else ""


def on_offer(request: str, settings: PlanningSettings) -> dict[str, str]:
    """Each costs a line of the prompt and tempts a small model, so it is offered only where it may fit."""
    offers = {name: one.description for name, one in settings.strategies.items() if mentions(request, one.cues)}
    if _WANTS_ADVICE.search(request):
        offers["deep_analysis"] = "Some requests ask you to weigh options and recommend one."
    is_large = len(orders_in(request)) >= MANY_ORDERS or len(_LIST_ITEM.findall(request)) >= MANY_ITEMS
    if is_large and _may_have_phases(settings):
        offers["phases"] = "Some requests need more than ten steps, in stages that build on each other."
    return offers


def implied_by(proposal: Proposal, request: str, recalled: Recalled) -> str:
    if proposal.answer is None or proposal.plan.steps:
        return "tool_chain"
    is_recalled = (stems(proposal.answer) - stems(request)) & stems(" ".join(recalled.memories))
    return "memory_first" if is_recalled else "direct"


def _may_have_phases(settings: PlanningSettings) -> bool:
    return settings.phases and settings.mode != "react"
