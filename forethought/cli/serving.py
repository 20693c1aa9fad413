"""The commands that serve the agent to other agents."""

import os
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from forethought.cli import options
from forethought.cli.listening import address_of, listen
from forethought.cli.output import say

TOKEN_VARIABLE = "FORETHOUGHT_A2A_TOKEN"


def mcp(
    workspace: options.Workspace = Path(),
    model: options.Model = None,
    persona: options.Persona = None,
    tools: options.Tools = None,
    mcp_config: options.McpConfig = None,
    no_builtins: options.NoBuiltins = False,
) -> None:
    """Be an MCP server on stdin and stdout, for goose, Claude Desktop or an editor."""
    from forethought import Agent
    from forethought.server.mcp import mcp_server

    agent = Agent(
        model, tools or [], workspace, mcp_servers=mcp_config, builtins=not no_builtins, persona=persona, notify=say
    )
    with closing(agent), suppress(KeyboardInterrupt):
        mcp_server(lambda: agent).run(show_banner=False, log_level="ERROR")


def a2a(
    port: options.Port = 8502,
    host: Annotated[
        str, Option(metavar="ADDRESS", help=f"Other machines, and other users, need {TOKEN_VARIABLE}.")
    ] = "127.0.0.1",
    url: options.Url = None,
    workspace: options.Workspace = Path(),
    model: options.Model = None,
    persona: options.Persona = None,
    tools: options.Tools = None,
    mcp_config: options.McpConfig = None,
    no_builtins: options.NoBuiltins = False,
) -> None:
    """Take tasks from other agents over A2A."""
    import uvicorn

    from forethought import Agent
    from forethought.server.a2a import a2a_app

    # Taken out of the environment, so that no tool's process inherits it.
    token = os.environ.pop(TOKEN_VARIABLE, "")
    with listen(host, port, token, TOKEN_VARIABLE) as listener:
        # A caller is not the user: it is told nothing that they said, and leaves nothing for their runs.
        agent = Agent(
            model,
            tools or [],
            workspace,
            memory=False,
            learning=False,
            mcp_servers=mcp_config,
            builtins=not no_builtins,
            persona=persona,
            notify=say,
        )
        address = address_of(listener)
        app = a2a_app(agent, url or address, token, lambda: say(f"Forethought takes A2A tasks at {address}"))
        config = uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=3)
        with closing(agent), suppress(KeyboardInterrupt):
            uvicorn.Server(config).run(sockets=[listener])
