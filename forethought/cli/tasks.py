"""What the commands for schedules and for watchers share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from forethought.cli import options
from forethought.cli.output import say

if TYPE_CHECKING:
    from forethought import Agent

Name = Annotated[str, Argument(metavar="NAME")]
Request = Annotated[str, Argument(metavar="[TEXT]", show_default=False)]
Plan = Annotated[Path | None, Option("--plan", metavar="FILE", help="Run a plan file.")]
Workspace = Annotated[Path | None, Option("--workspace", metavar="DIR", help="By default, the current folder.")]
Builtins = Annotated[bool | None, Option("--builtins/--no-builtins", help="Offer the built-in and connected tools.")]
OnlyTool = Annotated[list[str] | None, Option("--only-tool", metavar="NAME", help="Offer only this tool. Repeatable.")]
Yes = Annotated[bool | None, Option("--yes/--no-yes", help="Approve every step that would ask, in every run.")]


def given_fields(params: list[str] | None, limit: list[str] | None, **fields: Any) -> dict[str, Any]:
    """Without the options that were not given."""
    fields |= {"params": options.pairs(params, "--params"), "limits": options.pairs(limit, "--limit")}
    fields["request"] = fields.get("request") or None
    return {name: value for name, value in fields.items() if value not in (None, [], {})}


async def warn_if_alone(agent: "Agent") -> None:
    from forethought.state.background import NO_WORKER

    if not await agent.schedules.has_worker():
        say(NO_WORKER)
