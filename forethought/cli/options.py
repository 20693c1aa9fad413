"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from forethought.errors import InputError

ThreadId = Annotated[str, Argument(metavar="THREAD")]
Thread = Annotated[str | None, Option("--thread", metavar="ID", help="A new thread, or one to continue.")]
Turn = Annotated[int | None, Option("--turn", min=1, metavar="N", help="A turn of the thread, from 1.")]
Workspace = Annotated[Path, Option("--workspace", metavar="DIR", help="The folder that file tools stay inside.")]
Model = Annotated[str | None, Option("--model", metavar="NAME", help="provider:name, or local.")]
Persona = Annotated[str | None, Option("--persona", metavar="NAME", help="coach, listener, hr-guide, or your own.")]
Tools = Annotated[list[Path] | None, Option("--tools", metavar="FILE.py", help="Add a file's tools. Repeatable.")]
McpConfig = Annotated[
    list[Path] | None, Option("--mcp-config", metavar="FILE", help="Add a file's MCP servers. Repeatable.")
]
Recipe = Annotated[str | None, Option("--recipe", metavar="FILE", help="Run a recipe, by its path or its name.")]
Params = Annotated[list[str] | None, Option("--params", metavar="KEY=VALUE", help="A parameter. Repeatable.")]
Port = Annotated[int, Option("--port", min=0, max=65535, metavar="N", help="0 takes any free port.")]
Url = Annotated[str | None, Option("--url", metavar="URL", help="The address that callers use, if another.")]
NoBuiltins = Annotated[bool, Option("--no-builtins", help="Offer only the tools that were passed.")]
Yes = Annotated[bool, Option("--yes", help="Approve every step that would ask, even one that untrusted text shaped.")]
Auto = Annotated[bool, Option("--auto", help="Run edits and commands unasked, in a sandbox and after a snapshot.")]
Review = Annotated[bool, Option("--review", help="Show each plan for approval before any of it runs.")]
Limit = Annotated[list[str] | None, Option("--limit", metavar="NAME=VALUE", help="Set a limit. Repeatable.")]
Mode = Annotated[str | None, Option("--mode", metavar="NAME", help="plan, react, orchestrator or interactive.")]
Strategy = Annotated[str | None, Option("--strategy", metavar="NAME", help="Force a strategy, such as phases.")]
Effort = Annotated[str | None, Option("--effort", metavar="normal|high", help="high searches among several plans.")]
Set = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="Set a planning or confidence setting. Repeatable.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def pairs(written: list[str] | None, flag: str) -> dict[str, str]:
    for pair in written or []:
        if "=" not in pair:
            raise InputError(f'{flag} takes NAME=VALUE, and was given "{pair}".')
    return dict(pair.split("=", 1) for pair in written or [])


def deliberation(written: list[str] | None, **flags: str | None) -> dict[str, Any]:
    """The sections `planning` and `confidence`, from --set and from the flags that stand for one setting each."""
    from forethought.config.planning import ConfidenceSettings

    sections: dict[str, Any] = {}
    for path, value in (pairs(written, "--set") | {name: flag for name, flag in flags.items() if flag}).items():
        name = path.removeprefix("planning.").removeprefix("confidence.")
        sections.setdefault("confidence" if name in ConfidenceSettings.model_fields else "planning", {})[name] = value
    return sections
