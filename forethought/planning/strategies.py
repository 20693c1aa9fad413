"""The strategies, answering from memory among them, and the constraints that the user's settings put on a plan."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase

from forethought.config.planning import PlanningSettings
from forethought.config.settings import Settings
from forethought.errors import InputError
from forethought.events.journal import Journal
from forethought.planning.conversation import Conversation, Proposal
from forethought.state.graph import AgentState
from forethought.state.recalled import Recalled
from forethought.state.recipe import Recipe
from forethought.state.shapes import object_of
from forethought.text.display import did_you_mean
from forethought.text.words import mentions, stems
from forethought.tools.base import Tool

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

_FROM_MEMORY = object_of(
    {
        "relevant": {"type": "array", "items": {"type": "integer"}, "maxItems": 10},
        "enough": {"type": "boolean"},
        "answer": {"type": "string"},
    }
)

PREFERENCE_NOTES = {
    "speed": "Time matters most: use few steps, and let none wait for another unless it must.",
    "cost": "Cost matters most: use as few steps as can do it.",
    "accuracy": "Being right matters most: look up whatever you are not sure of.",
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


async def answer_from_memory(conversation: Conversation, state: AgentState, journal: Journal) -> str | None:
    """None if what is remembered does not settle the request."""
    if not state.recalled.memories:
        return None
    reply = await conversation.aside("remember", state, _FROM_MEMORY, memories=state.recalled.memories)
    relevant = reply["relevant"] if isinstance(reply["relevant"], list) else []
    answer = str(reply["answer"] or "").strip() if relevant and reply["enough"] is True else ""
    journal.record("memory.judged", relevant=relevant, enough=bool(answer))
    return answer or None


def planning_for(settings: Settings, recipe: Recipe) -> PlanningSettings:
    """What is asked of a whole goal is not asked again of each sub-task."""
    planning, parent = settings.planning, recipe.parent
    if parent is None and settings.limits.depth:
        return planning
    own = parent.overrides.get("planning", {}) if parent else planning.model_dump(include={"required_tools"})
    changes = {
        "phases": False,
        "required_tools": [],
        "mode": "plan" if planning.mode == "orchestrator" else planning.mode,
        "strategy": "auto" if planning.strategy == "phases" else planning.strategy,
    }
    return planning.model_copy(update={name: value for name, value in changes.items() if name not in own})


def with_forbidden_hidden(tools: Mapping[str, Tool], planning: PlanningSettings) -> dict[str, Tool]:
    return {
        name: replace(tool, is_hidden=True) if _is_forbidden(name, planning) else tool for name, tool in tools.items()
    }


def check_tools(tools: Collection[str], planning: PlanningSettings) -> list[str]:
    """Raises for a required tool that cannot be called. Gives a sentence for each other name that looks misspelt."""
    for name in planning.required_tools:
        if _is_forbidden(name, planning):
            raise InputError(f'The tool "{name}" is both required and forbidden. Take it off one list.')
        if name not in tools:
            raise InputError(f'The required tool "{name}" is not among this run\'s tools.{did_you_mean(name, tools)}')
    unknown = [name for name in planning.forbidden_tools if not any(fnmatchcase(tool, name) for tool in tools)]
    doubts = {name: f'No tool matches the forbidden "{name}".' for name in unknown}
    for title, strategy in planning.strategies.items():
        doubts |= {name: f'The strategy "{title}" names "{name}".' for name in strategy.tools if name not in tools}
    return [f"{doubt}{hint}" for name, doubt in doubts.items() if (hint := did_you_mean(name, tools))]


def _is_forbidden(name: str, planning: PlanningSettings) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in planning.forbidden_tools)
