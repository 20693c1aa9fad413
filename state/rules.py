"""The rules that a user writes in a policy file."""

import json
import re
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from forethought.state.plan import Effect

Action = Literal["allow", "ask", "deny"]


def argument_text(value: Any) -> str:
    """An argument as a rule's glob sees it. 5.0 and 5 are the same amount."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


class Rule(BaseModel):
    """Matches a call when its tool, its effect and every listed argument match. Values are globs."""

    model_config = ConfigDict(extra="forbid")

    action: Action
    name: str = ""
    # Several are parted by "|".
    tool: str = "*"
    effect: Effect | None = None
    args: dict[str, str] = {}
    # The arguments that untrusted text may fill. It counts only when `tool` is exact.
    untrusted: list[str] = []
    # Whether untrusted text may decide that a planned call runs, or how often.
    untrusted_control: bool = False

    @property
    def tools(self) -> list[str]:
        return [name.strip() for name in self.tool.split("|")]

    @property
    def label(self) -> str:
        """The name, or for a rule without one, what it says."""
        effect = f" with the effect {self.effect}" if self.effect else ""
        args = "".join(f" {name}={value}" for name, value in self.args.items())
        return self.name or f"{self.action} {'any tool' if self.tool == '*' else self.tool}{effect}{args}"

    @property
    def meaning(self) -> str:
        """All that it says, for a person who is asked to grant it. A name could hide that."""
        filled = f"; untrusted text may fill {', '.join(self.untrusted)}" if self.untrusted else ""
        decided = "; untrusted text may decide whether it runs" * self.untrusted_control
        return self.model_copy(update={"name": ""}).label + filled + decided

    @field_validator("tool")
    @classmethod
    def _names_tools(cls, tool: str) -> str:
        if not all(re.fullmatch(r"[^\s,{}()]+", name.strip()) for name in tool.split("|")):
            raise ValueError('should be a name, a glob, or several parted by "|", as in write_file|edit_file')
        return tool

    @field_validator("args", mode="before")
    @classmethod
    def _scalars_as_text(cls, args: Any) -> Any:
        if not isinstance(args, dict):
            return args
        return {name: argument_text(value) if isinstance(value, int | float) else value for name, value in args.items()}

    @model_validator(mode="after")
    def _untrusted_can_count(self) -> Self:
        for name in ("untrusted", "untrusted_control"):
            if getattr(self, name) and self.action != "allow":
                raise ValueError(f"`{name}` belongs to an allow rule. Remove it")
        return self


class TextRule(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str = Field(min_length=1)
    pattern: str
    action: Literal["block", "mask"]
    where: list[Literal["request", "answer", "prompt"]] = Field(default=["request", "answer", "prompt"], min_length=1)

    @field_validator("pattern")
    @classmethod
    def _is_regular_expression(cls, pattern: str) -> str:
        try:
            compiled = re.compile(pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"is not a valid regular expression: {error}") from None
        if not compiled.pattern:
            raise ValueError("is empty. Write a regular expression")
        return pattern


class Policy(BaseModel):
    model_config = ConfigDict(extra="forbid")

    rules: list[Rule] = []
    text: list[TextRule] = []
    # When there are any, a model reviews each effect against them, and can only tighten the decision.
    principles: list[str] = []

    @field_validator("rules", "text", "principles", mode="before")
    @classmethod
    def _empty_section(cls, entries: Any) -> Any:
        """A heading whose entries are all commented out reads as null."""
        return [] if entries is None else entries
