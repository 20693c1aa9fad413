"""The strategy that a setting forces, and those that the model may choose from."""

from forethought.config.deliberation import PlanningSettings
from forethought.planning.planner import Proposal
from forethought.state.recalled import Recalled
from forethought.text.words import mentions, stems

# The model chooses among these by how it replies, at no cost.
IMPLIED = ("direct", "memory_first", "tool_chain")

_DESCRIPTIONS = {
    "deep_analysis": "For weighing several options against criteria, and recommending one.",
    "phases": "For a goal too large for one conversation, or one that the user wants in phases. Each gets a sub-agent.",
}
_INSTRUCTIONS = {
    "tool_chain": "Work from your tools' results, and not from what you know.",
    "deep_analysis": (
        "Gather the facts about every option first. In your answer, name the criteria, "
        "hold each option against them with its figures, and recommend one."
    ),
}


def settled_strategy(settings: PlanningSettings) -> str:
    return "phases" if settings.mode == "orchestrator" else "" if settings.strategy == "auto" else settings.strategy


def on_offer(request: str, settings: PlanningSettings, may_plan: bool) -> dict[str, str]:
    """The user's own by their cues, and the built-in ones to a model that plans."""
    offers = {name: one.description for name, one in settings.strategies.items() if mentions(request, one.cues)}
    if may_plan and settings.mode != "react":
        offers |= {name: text for name, text in _DESCRIPTIONS.items() if settings.phases or name != "phases"}
    return offers


def instructions_of(strategy: str, settings: PlanningSettings) -> str:
    own = settings.strategies.get(strategy)
    return own.instructions if own else _INSTRUCTIONS.get(strategy, "")


def implied_by(proposal: Proposal, request: str, recalled: Recalled) -> str:
    """Only a label for the trace."""
    if proposal.answer is None or proposal.plan.steps:
        return "tool_chain"
    is_recalled = (stems(proposal.answer) - stems(request)) & stems(" ".join(recalled.memories))
    return "memory_first" if is_recalled else "direct"
