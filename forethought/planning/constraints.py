"""The constraints and preferences of a run: as settings, as words for the planner, and as checks."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase

from forethought.config.deliberation import PlanningSettings
from forethought.config.settings import Settings
from forethought.errors import InputError
from forethought.state.ledger import Entry
from forethought.state.recipe import PHASE, Recipe
from forethought.state.rules import Rule
from forethought.text.display import did_you_mean
from forethought.tools.base import Tool

PREFERENCE_NOTES = {
    "speed": "Time matters most: use few steps, and let none wait for another unless it must.",
    "cost": "Cost matters most: use as few steps as can do it.",
    "accuracy": "Being right matters most: look up whatever you are not sure of.",
}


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


def denials(planning: PlanningSettings) -> list[Rule]:
    """The planner is not shown these tools, and the gate stops a plan that has them all the same."""
    tools = "|".join(planning.forbidden_tools)
    return [Rule(action="deny", name="forbidden_tools", tool=tools)] if tools else []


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


def required_and_unused(planning: PlanningSettings, entries: Iterable[Entry]) -> list[str]:
    done = [entry for entry in entries if entry.status == "done"]
    in_phases = (name for entry in done if entry.tool == PHASE and entry.is_own for name in entry.result["tools"])
    used = {*(entry.tool for entry in done), *in_phases}
    return [name for name in planning.required_tools if name not in used]


def _is_forbidden(name: str, planning: PlanningSettings) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in planning.forbidden_tools)
