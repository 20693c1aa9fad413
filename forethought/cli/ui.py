"""The command that serves the app."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from forethought.cli import options
from forethought.cli.listening import address_of, listen
from forethought.cli.output import say


def ui(
    port: options.Port = 8501,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but a loopback address needs FORETHOUGHT_UI_PASSWORD.")
    ] = "127.0.0.1",
    workspace: options.Workspace = Path(),
    model: options.Model = None,
    persona: options.Persona = None,
    tools: options.Tools = None,
    mcp_config: options.McpConfig = None,
    no_builtins: options.NoBuiltins = False,
) -> None:
    """Serve the app: a chat beside its live plan, with traces, a monitor and settings."""
    from forethought import Agent
    from forethought.ui.runner import Runner
    from forethought.ui.server import PASSWORD_VARIABLE, serve

    # Taken out of the environment, so that no tool's process inherits it.
    password = os.environ.pop(PASSWORD_VARIABLE, "")
    with listen(host, port, password, PASSWORD_VARIABLE) as listener:
        runner = Runner(
            lambda notify: Agent(
                model,
                tools or [],
                workspace,
                mcp_servers=mcp_config,
                builtins=not no_builtins,
                persona=persona,
                notify=notify,
            ),
            say,
        )
        serve(runner, listener, password, lambda: say(f"Forethought is at {address_of(listener)} (Ctrl-C stops it)"))
