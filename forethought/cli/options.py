"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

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
NoBuiltins = Annotated[bool, Option("--no-builtins", help="Offer only the tools that were passed.")]
Yes = Annotated[bool, Option("--yes", help="Approve every step that would ask, even one that untrusted text shaped.")]
Review = Annotated[bool, Option("--review", help="Show each plan for approval before any of it runs.")]
Limit = Annotated[list[str] | None, Option("--limit", metavar="NAME=VALUE", help="Set a limit. Repeatable.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def pairs(written: list[str] | None, flag: str) -> dict[str, str]:
    for pair in written or []:
        if "=" not in pair:
            raise InputError(f'{flag} takes NAME=VALUE, and was given "{pair}".')
    return dict(pair.split("=", 1) for pair in written or [])
