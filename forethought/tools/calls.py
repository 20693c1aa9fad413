"""A call of a tool with its arguments filled in, and the gate's verdict on it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from forethought.errors import NeedsApproval, ToolError
from forethought.state.ledger import Ask, Entry
from forethought.state.plan import Mark
from forethought.state.rules import Action
from forethought.tools.base import Tool
from forethought.tools.shell_binding import BoundCommand

# The built-in tools that change a file, all of it or nothing.
WRITERS = ("write_file", "edit_file")
STOP_COMMAND = "stop_command"


@dataclass(frozen=True)
class Call:
    tool: Tool
    # Arguments that are not known yet are left out.
    args: dict[str, Any]
    # By argument.
    marks: dict[str, frozenset[Mark]]
    # What the model that wrote the step had read. Every argument carries these, and so does a call without any.
    plan_marks: frozenset[Mark] = frozenset()
    # Whether untrusted text has decided that it runs, or how often: by a `when`, a `for_each` or the like.
    is_controlled: bool = False
    # Set while `args` lacks some, so that an unknown argument is not taken for its default.
    partial: bool = False
    # Whether a masked text has been put back into it, and is not just going back to the file that it came from.
    reveals: bool = False
    # Set for the command of a recipe's MCP server, which is judged as a shell call but runs in no sandbox.
    is_server: bool = False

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


def flag_in(args: Mapping[str, Any], name: str, default: bool = False) -> bool:
    """The gate and the shell both read it here, so that a value from a reference means the same to both."""
    from pydantic import TypeAdapter, ValidationError

    try:
        return default if args.get(name) is None else TypeAdapter(bool).validate_python(args[name])
    except ValidationError:
        raise ToolError(f"{name} is true or false.") from None


def secrets_in(args: Mapping[str, Any]) -> list[str]:
    """The names of those that a shell call is to be given."""
    given = args.get("secrets") or []
    return list(map(str, given if isinstance(given, list) else [given]))


def marks_of_arguments(call: Call) -> frozenset[Mark]:
    """With those of what has chosen the call."""
    marks = call.plan_marks.union(*call.marks.values())
    return marks | {"untrusted"} if call.is_controlled else marks


@dataclass(frozen=True)
class PreparedCall:
    call: Call
    entry: Entry
    command: BoundCommand | None
    # Given the request, says where untrusted text has reached the call from. It reads every result, so it blocks.
    origins: Callable[[str], list[str]] = lambda request: []


class RedirectAsks(NeedsApproval):
    def __init__(self, reason: str, rule: str, question: str) -> None:
        super().__init__(reason)
        self.rule = rule
        self.question = question


def stopped_by(verdict: Verdict, entry: Entry) -> Entry:
    """The row of a call that the gate did not allow."""
    if verdict.action == "deny":
        return entry.end("denied", error=f'Denied by the rule "{verdict.rule}": {verdict.reason}')
    ask = Ask(kind="approval", reason=verdict.reason, rule=verdict.rule)
    return entry.change(forks_at=verdict.forks_at or entry.forks_at).hold(ask)
