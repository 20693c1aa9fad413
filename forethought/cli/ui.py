"""The command that serves the app."""

import os
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from forethought.cli import options
from forethought.cli.output import say
from forethought.cli.serving import address_of, listen

if TYPE_CHECKING:
    from forethought import Agent
    from forethought.ui.members import SignIn


def ui(
    port: options.Port = 8501,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but a loopback address needs FORETHOUGHT_UI_PASSWORD or OIDC.")
    ] = "127.0.0.1",
    browser: Annotated[bool, Option(help="Open the app in a browser, unless it has a password or OIDC.")] = True,
    workspace: options.Workspace = Path(),
    model: options.Model = None,
    persona: options.Persona = None,
    tools: options.Tools = None,
    mcp_config: options.McpConfig = None,
    no_builtins: options.NoBuiltins = False,
) -> None:
    """Serve the app: a chat beside its live plan, with traces, a monitor and settings."""
    from forethought import Agent
    from forethought.config.loading import load_settings
    from forethought.ui.entry import Entry
    from forethought.ui.members import take_sign_in
    from forethought.ui.runner import Runner
    from forethought.ui.server import PASSWORD_VARIABLE, serve

    # Taken out of the environment, so that no tool's process inherits it.
    password = os.environ.pop(PASSWORD_VARIABLE, "")
    given: dict[str, Any] = {"mcp_servers": mcp_config, "builtins": not no_builtins, "persona": persona}
    # As a team reads them: the workspace has no say in who may sign in.
    if sign_in := take_sign_in(load_settings(workspace, None, {"confined": True, "persona": persona})):
        _serve_team(sign_in, host, port, model=model, tools=tools or [], **given)
        return
    with listen(host, port, password, PASSWORD_VARIABLE) as listener:
        runner = Runner(lambda notify: Agent(model, tools or [], workspace, notify=notify, **given), say)
        origin, way_in = address_of(listener), password or Entry.of(runner.agent.settings.home)

        def on_ready() -> None:
            say(f"Forethought is at {origin if isinstance(way_in, str) else way_in.address(origin)} (Ctrl-C stops it)")
            if browser and isinstance(way_in, Entry):
                way_in.open_browser(origin)

        serve(runner, listener, way_in, on_ready)


def _serve_team(sign_in: "SignIn", host: str, port: int, **given: Any) -> None:
    import asyncio

    from forethought.team import Team
    from forethought.ui.members import Members
    from forethought.ui.server import serve_team

    # Cookies are signed with what comes of the client secret, so it must be as sound as a password.
    with (
        listen(host, port, sign_in.client_secret, sign_in.oidc.client_secret_variable) as listener,
        closing(Team(notify=say, **given)) as team,
    ):
        asyncio.run(_check(team.operator()))
        ready = f"Forethought is at {sign_in.origin} for the team, and listens on {address_of(listener)}"
        serve_team(Members(team, sign_in, say), listener, lambda: say(f"{ready} (Ctrl-C stops it)"))


async def _check(operator: "Agent") -> None:
    """No member can mend a faulty tool file or set up a model."""
    async with operator:
        await operator.tools.list()
        if obstacle := await operator.setup.model_obstacle():
            say(obstacle)
