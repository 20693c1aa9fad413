"""The settings of how a plan is made and weighed, and of how far an answer is trusted."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, model_validator

from forethought.text.display import did_you_mean

# "doubtful" means only where code has found a reason to doubt.
When = Annotated[
    Literal["off", "doubtful", "always"],
    # YAML reads a bare `off` as false.
    BeforeValidator(lambda given: {False: "off", True: "always"}[given] if isinstance(given, bool) else given),
]
# A count in the pattern would take tens of milliseconds to compile, at the start of every command.
Name = Annotated[str, StringConstraints(pattern=r"^[\w-]+$", max_length=64)]
Share = Annotated[float, Field(ge=0, le=1)]


def _listed(given: Any) -> Any:
    return [part.strip() for part in given.split(",") if part.strip()] if isinstance(given, str) else given


def _names_or_a_question(given: Any) -> Any:
    return [given] if isinstance(given, str) and any(" " in part for part in _listed(given)) else _listed(given)


Names = Annotated[list[Name], BeforeValidator(_listed)]
_Text = Annotated[str, Field(min_length=1, max_length=300)]
Texts = Annotated[list[_Text], BeforeValidator(_listed)]
Reflections = Annotated[list[_Text], BeforeValidator(_names_or_a_question)]

BUILTIN_STRATEGIES = ("direct", "memory_first", "tool_chain", "deep_analysis", "phases")
REFLECTIONS = {
    "alternatives": "Is there a simpler or a safer way with these tools?",
    "assumptions": "What does the plan take for granted that no result has shown?",
    "risks": "What could go wrong, and could it be undone?",
    "completeness": "Which part of the request does no step serve?",
    "restraint": "Does a step do something that the request does not ask for?",
}
# What each value of `optimise` sets, where nothing else does.
PREFERENCES: dict[str, dict[str, Any]] = {
    "speed": {"context": "tight", "planning": {"verification": "off"}},
    "cost": {"context": "tight", "planning": {"verification": "off"}, "memory": {"extraction": False}},
    "accuracy": {
        "context": "full",
        "planning": {"critique": "doubtful", "verification": "doubtful"},
        "confidence": {"estimate": "always", "when_low": "verify"},
    },
}


class Strategy(BaseModel):
    """A user's own way to go about a kind of request."""

    model_config = ConfigDict(extra="forbid")

    # When it fits. The planner chooses by this.
    description: str = Field(min_length=1, max_length=300)
    instructions: str = Field(default="", max_length=4000)
    # It is offered only for a request with one of these words, or with none listed, for every request.
    cues: Texts = []
    # With none listed, the planner has every tool.
    tools: Names = []
    # The context providers that it draws on.
    context: Names = []


class PlanningSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    mode: Literal["plan", "react", "orchestrator", "interactive"] = "plan"
    strategy: str = "auto"
    strategies: dict[Name, Strategy] = {}
    optimise: Literal["balanced", "speed", "accuracy", "cost"] = "balanced"
    phases: bool = True
    replanning: bool = True
    parallel: bool = True
    required_tools: Names = []
    # Names or globs.
    forbidden_tools: Annotated[list[Annotated[str, Field(pattern=r"^[\w*?-]+$")]], BeforeValidator(_listed)] = []
    effort: Literal["normal", "high"] = "normal"
    # At high effort: how many plans are written afresh, and how many more are refinements.
    candidates: int = Field(default=3, ge=1, le=6)
    refinements: int = Field(default=2, ge=0, le=20)
    critique: When = "off"
    # Names from the library, or questions of your own.
    reflections: Reflections = Field(default=["alternatives", "assumptions", "risks"], min_length=1, max_length=8)
    # Whether the planner is asked for each step's chance, preconditions, outcomes and fallback.
    uncertainty: bool = False
    verification: When = "off"
    # A step with a lower chance than this is doubtful.
    doubt: Share = 0.7

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        for name in set(self.strategies) & {"auto", *BUILTIN_STRATEGIES}:
            raise ValueError(f'has a strategy named "{name}", which is built in. Choose another name')
        for name in (name for name in self.reflections if " " not in name and name not in REFLECTIONS):
            raise ValueError(f'has no reflection "{name}". Write a question, or choose from {", ".join(REFLECTIONS)}')
        return self

    @property
    def leaves_plans_alone(self) -> bool:
        """Whether a plan that was learned under other settings is as good as a new one."""
        is_constrained = self.required_tools or self.forbidden_tools or self.strategy != "auto"
        return self.mode in ("plan", "interactive") and self.effort == "normal" and not is_constrained

    def unknown_strategy(self) -> str:
        """Only the settings as a whole can tell, since one source may define a strategy and another choose it."""
        known = ["auto", *BUILTIN_STRATEGIES, *self.strategies]
        if self.strategy in known:
            return ""
        hint = did_you_mean(self.strategy, known) or f" Choose one of {', '.join(known)}."
        return f'There is no strategy "{self.strategy}".{hint}'


class ConfidenceSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    threshold: Share = 0.5
    when_low: Literal["say", "verify", "ask", "nothing"] = "nothing"
    logprobs: bool = True
    # Whether the model is asked what it makes of its own answer, which takes a call.
    estimate: When = "off"
