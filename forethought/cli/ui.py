"""The command that serves the app."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from forethought.cli import options
from forethought.cli.output import say


def ui(
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes any free port.")] = 8501,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but a loopback address needs FORETHOUGHT_UI_PASSWORD.")
    ] = "127.0.0.1",
    workspace: options.Workspace = Path(),
    model: options.Model = None,
    persona: options.Persona = None,
    tools: options.Tools = None,
    no_builtins: options.NoBuiltins = False,
) -> None:
    """Serve the app: a chat beside its live plan, with traces, a monitor and settings."""
    from forethought import Agent
    from forethought.ui.runner import Runner
    from forethought.ui.server import PASSWORD_VARIABLE, listen, serve

    # Taken out of the environment, so that no tool's process inherits it.
    password = os.environ.pop(PASSWORD_VARIABLE, "")
    with listen(host, port, password) as listener:
        runner = Runner(
            lambda notify: Agent(
                model, tools or [], workspace, builtins=not no_builtins, persona=persona, notify=notify
            ),
            say,
        )
        serve(runner, listener, password, say)
