"""An agent that plans before it acts. What this module exports is the public API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from forethought.errors import ForethoughtError, InputError, OutcomeUnknown, ThreadBusy, ToolError

if TYPE_CHECKING:
    from forethought.agent.agent import Agent
    from forethought.config.deliberation import ConfidenceSettings, PlanningSettings, Strategy
    from forethought.config.settings import ModelSettings
    from forethought.models.scripted import ScriptedModel
    from forethought.state.background import Firing, Proposal, Schedule, Watcher
    from forethought.state.event import Event
    from forethought.state.ledger import Decision
    from forethought.state.limits import Limits
    from forethought.state.memories import Gap, Hit, Memory
    from forethought.state.operations import Candidate
    from forethought.state.rules import Policy
    from forethought.state.run import Pending, Result, StepResult, ThreadInfo
    from forethought.storage.feedback import Feedback
    from forethought.tools.base import StepContext
    from forethought.tools.functions import context_provider, tool

__all__ = [
    "Agent",
    "Candidate",
    "ConfidenceSettings",
    "Decision",
    "Event",
    "Feedback",
    "Firing",
    "ForethoughtError",
    "Gap",
    "Hit",
    "InputError",
    "Limits",
    "Memory",
    "ModelSettings",
    "OutcomeUnknown",
    "Pending",
    "PlanningSettings",
    "Policy",
    "Proposal",
    "Result",
    "Schedule",
    "ScriptedModel",
    "StepContext",
    "StepResult",
    "Strategy",
    "ThreadBusy",
    "ThreadInfo",
    "ToolError",
    "Watcher",
    "context_provider",
    "tool",
]

# Imported on first use, so that `forethought --help` loads none of them.
_MODULES = {
    "Agent": "agent.agent",
    "Candidate": "state.operations",
    "ConfidenceSettings": "config.deliberation",
    "Decision": "state.ledger",
    "Event": "state.event",
    "Feedback": "storage.feedback",
    "Firing": "state.background",
    "Gap": "state.memories",
    "Hit": "state.memories",
    "Limits": "state.limits",
    "Memory": "state.memories",
    "ModelSettings": "config.settings",
    "Pending": "state.run",
    "PlanningSettings": "config.deliberation",
    "Policy": "state.rules",
    "Proposal": "state.background",
    "Result": "state.run",
    "Schedule": "state.background",
    "ScriptedModel": "models.scripted",
    "StepContext": "tools.base",
    "StepResult": "state.run",
    "Strategy": "config.deliberation",
    "ThreadInfo": "state.run",
    "Watcher": "state.background",
    "context_provider": "tools.functions",
    "tool": "tools.functions",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
