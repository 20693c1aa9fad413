"""The commands that serve the agent to other agents, and how any server opens its port and is stopped."""

import os
import socket
from collections.abc import Callable, Coroutine
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from forethought.cli import options
from forethought.cli.output import log_to_stderr, say
from forethought.errors import InputError

if TYPE_CHECKING:
    import asyncio


TOKEN_VARIABLE = "FORETHOUGHT_A2A_TOKEN"

SHORTEST_PASSWORD = 8

# Python's own number goes by the cores, but these threads mostly wait for the database.
THREADS = 32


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


def listen(host: str, port: int, password: str, variable: str) -> socket.socket:
    """`variable` is where the password or token comes from."""
    from forethought.system.addresses import is_loopback

    if (password or not is_loopback(host)) and len(password) < SHORTEST_PASSWORD:
        cause = "The password is too short" if password else f'Other machines can reach "{host}", so it needs a sign-in'
        raise InputError(f"{cause}. Set {variable} to at least {SHORTEST_PASSWORD} characters.")
    return open_port(host, port)


def open_port(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}. Change --port or --host.") from None


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def until_stopped(work: Callable[["asyncio.Event"], Coroutine[Any, Any, None]]) -> None:
    """SIGTERM or Ctrl-C sets the event, and a second one cancels the work."""
    import asyncio
    import gc
    import signal
    from concurrent.futures import ThreadPoolExecutor

    async def main() -> None:
        loop, stop = asyncio.get_running_loop(), asyncio.Event()
        loop.set_default_executor(ThreadPoolExecutor(THREADS))
        working = asyncio.ensure_future(work(stop))
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, lambda: working.cancel() if stop.is_set() else stop.set())
        await asyncio.wait([working])
        if not working.cancelled():
            working.result()

    log_to_stderr("INFO")
    # Python's own threshold. The one that speeds a command's start lets garbage pile up in a process that stays.
    gc.set_threshold(700)
    asyncio.run(main())
