"""An agent that plans before it acts. What this module exports is the public API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from forethought.errors import ForethoughtError, InputError, OutcomeUnknown, ThreadBusy, ToolError

if TYPE_CHECKING:
    from forethought.agent.agent import Agent
    from forethought.agent.outputs import Change
    from forethought.agent.tools import ToolInfo
    from forethought.config.planning import ConfidenceSettings, PlanningSettings, Strategy
    from forethought.config.settings import ModelSettings
    from forethought.connections import ApiInfo
    from forethought.learning import Feedback, Template, ToolRecord, Variant
    from forethought.memory import Edge, Graph
    from forethought.models.scripted import ScriptedModel
    from forethought.recipes import Grant, Parameter, RecipeInfo
    from forethought.state.background import Firing, Proposal, Schedule, Watcher
    from forethought.state.event import Event
    from forethought.state.ledger import Decision
    from forethought.state.limits import Limits
    from forethought.state.memories import Gap, Hit, Memory
    from forethought.state.operations import Candidate
    from forethought.state.rules import Policy
    from forethought.state.run import Pending, Result, Steering, StepResult, ThreadInfo
    from forethought.storage.feed import Receiver
    from forethought.tools.base import StepContext
    from forethought.tools.functions import context_provider, tool

__all__ = [
    "Agent",
    "ApiInfo",
    "Candidate",
    "Change",
    "ConfidenceSettings",
    "Decision",
    "Edge",
    "Event",
    "Feedback",
    "Firing",
    "ForethoughtError",
    "Gap",
    "Grant",
    "Graph",
    "Hit",
    "InputError",
    "Limits",
    "Memory",
    "ModelSettings",
    "OutcomeUnknown",
    "Parameter",
    "Pending",
    "PlanningSettings",
    "Policy",
    "Proposal",
    "Receiver",
    "RecipeInfo",
    "Result",
    "Schedule",
    "ScriptedModel",
    "Steering",
    "StepContext",
    "StepResult",
    "Strategy",
    "Template",
    "ThreadBusy",
    "ThreadInfo",
    "ToolError",
    "ToolInfo",
    "ToolRecord",
    "Variant",
    "Watcher",
    "context_provider",
    "tool",
]

# Imported on first use, so that `forethought --help` loads none of them.
_MODULES = {
    "Agent": "agent.agent",
    "ApiInfo": "connections",
    "Candidate": "state.operations",
    "Change": "agent.outputs",
    "ConfidenceSettings": "config.planning",
    "Decision": "state.ledger",
    "Edge": "memory",
    "Event": "state.event",
    "Feedback": "learning",
    "Firing": "state.background",
    "Gap": "state.memories",
    "Grant": "recipes",
    "Graph": "memory",
    "Hit": "state.memories",
    "Limits": "state.limits",
    "Memory": "state.memories",
    "ModelSettings": "config.settings",
    "Parameter": "recipes",
    "Pending": "state.run",
    "PlanningSettings": "config.planning",
    "Policy": "state.rules",
    "Proposal": "state.background",
    "Receiver": "storage.feed",
    "RecipeInfo": "recipes",
    "Result": "state.run",
    "Schedule": "state.background",
    "ScriptedModel": "models.scripted",
    "StepContext": "tools.base",
    "StepResult": "state.run",
    "Strategy": "config.planning",
    "Template": "learning",
    "Steering": "state.run",
    "ThreadInfo": "state.run",
    "ToolInfo": "agent.tools",
    "ToolRecord": "learning",
    "Variant": "learning",
    "Watcher": "state.background",
    "context_provider": "tools.functions",
    "tool": "tools.functions",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
