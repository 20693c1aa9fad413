"""The commands of a team: its server, its workers and its keys."""

from contextlib import closing
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from forethought.cli import options
from forethought.cli.output import day, say, show, show_items
from forethought.cli.serving import address_of, open_port, until_stopped
from forethought.errors import InputError

if TYPE_CHECKING:
    from asyncio import Event

    from forethought.team import Team

keys = Typer(help="API keys for `forethought serve`.", no_args_is_help=True)


def serve(
    port: options.Port = 8000,
    host: Annotated[str, Option(metavar="ADDRESS")] = "127.0.0.1",
    url: options.Url = None,
    no_worker: Annotated[bool, Option("--no-worker", help="Leave all runs to `forethought worker`.")] = False,
    model: options.Model = None,
    persona: options.Persona = None,
    tools: options.Tools = None,
    mcp_config: options.McpConfig = None,
    no_builtins: options.NoBuiltins = False,
) -> None:
    """Serve a team: the HTTP API, with the MCP and A2A endpoints."""
    from forethought.errors import needing
    from forethought.team import Team

    with needing("server", "The server"):
        from forethought.server.api import app as api

    async def run(stop: "Event") -> None:
        async with Team(
            model, tools or [], say, mcp_servers=mcp_config, builtins=not no_builtins, persona=persona
        ) as team:
            if no_worker and not team.has_shared_queue:
                raise InputError("Other workers can take runs only from PostgreSQL. Leave out --no-worker.")
            await team.check()
            say(f"Forethought is at {address_of(listener)}, and describes its API at /docs (Ctrl-C stops it)")
            if not (team.settings.team.oidc or team.keys.all()):
                say("Nobody has a key yet. Make one with: forethought keys create USER")
            await api.serve(team, listener, url, not no_worker, stop)

    with open_port(host, port) as listener:
        until_stopped(run)


def worker() -> None:
    """Run the schedules, watch the folders and deliver events. On PostgreSQL, do a whole team's runs too."""
    from forethought import Agent
    from forethought.team import Team, is_on_postgres

    async def run(stop: "Event") -> None:
        ending = "Ctrl-C lets the runs end, and a second one leaves them."
        if is_on_postgres():
            from forethought.team import work

            async with Team(notify=say) as team:
                say(f"Working for everyone on {team.database.name}. {ending}")
                await work(team, stop)
        else:
            with closing(Agent(notify=say)) as agent:
                say(f"Working for {agent.settings.home}. {ending}")
                await agent.schedules.work(stop)

    until_stopped(run)


@keys.command()
def create(
    user: Annotated[str, Argument(metavar="USER")],
    label: Annotated[str, Option(metavar="TEXT", help="What it is for.")] = "",
) -> None:
    """Print a new key, which is shown only this once."""
    with _team() as team:
        team.workspace_of(user)
        show(team.keys.create(user, label))


@keys.command("list")
def list_keys(as_json: options.Json = False) -> None:
    """List the keys by their ids."""
    with _team() as team:
        rows = team.keys.all()
    show_items(rows, as_json, lambda key: [key.id, key.user, day(key.created_at), key.label], "There are no keys.")


@keys.command()
def revoke(id: Annotated[str, Argument(metavar="ID")]) -> None:
    """End a key at once. Its user's threads and schedules stay."""
    with _team() as team:
        team.keys.revoke(id)
    say("The key is revoked.")


def _team() -> "closing[Team]":
    from forethought.team import Team

    return closing(Team())
