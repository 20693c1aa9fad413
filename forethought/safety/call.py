"""A call as the policy sees it, and the policy's answer."""

from dataclasses import dataclass
from typing import Any

from forethought.state.plan import Mark
from forethought.state.rules import Action
from forethought.tools.base import Tool

# The built-in tools that change a file, all of it or nothing.
WRITERS = ("write_file", "edit_file")


@dataclass(frozen=True)
class Call:
    tool: Tool
    # Arguments that are not known yet are left out.
    args: dict[str, Any]
    # By argument.
    marks: dict[str, frozenset[Mark]]
    # What the model that wrote the step had read. Every argument carries these, and so does a call without any.
    plan_marks: frozenset[Mark] = frozenset()
    # Set while `args` lacks some, so that an unknown argument is not taken for its default.
    partial: bool = False
    # Whether a masked text has been put back into it, and is not just going back to the file that it came from.
    reveals: bool = False

    def is_builtin(self, *names: str) -> bool:
        return self.tool.builtin and self.tool.name in names

    def builtin_text(self, tool: str, argument: str) -> str | None:
        """The argument, if this is a call of that built-in tool and the argument is known."""
        value = self.args.get(argument)
        return value if self.is_builtin(tool) and isinstance(value, str) else None


@dataclass(frozen=True)
class Verdict:
    action: Action
    rule: str
    reason: str
    # An allow that came from a user's rule or a grant, not from a default.
    by_user: bool = False
    # For a question that tells of a fork's effect, the time of that.
    forks_at: float = 0
