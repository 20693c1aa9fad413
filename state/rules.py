"""The rules that a user writes in a policy file."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from forethought.state.plan import Effect

Action = Literal["allow", "ask", "deny"]


class Rule(BaseModel):
    """Matches a call when its tool, its effect and every listed argument match. Values are globs."""

    model_config = ConfigDict(extra="forbid")

    action: Action
    name: str = ""
    tool: str = "*"
    effect: Effect | None = None
    args: dict[str, str] = {}
    # The arguments that untrusted text may fill. It counts only when `tool` and the other arguments are pinned.
    untrusted: list[str] = []


class TextRule(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str
    pattern: str
    action: Literal["block", "mask"]
    where: list[Literal["request", "answer", "prompt"]] = ["request", "answer", "prompt"]


class Policy(BaseModel):
    model_config = ConfigDict(extra="forbid")

    rules: list[Rule] = []
    text: list[TextRule] = []
    # When there are any, a model reviews each effect against them, and can only tighten the decision.
    principles: list[str] = []
