"""`forethought inbox` and `forethought watch`."""

from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option, Typer

from forethought.cli import options, tasks
from forethought.cli.output import call, describe, say, show, show_items, show_json
from forethought.text.display import one_line

if TYPE_CHECKING:
    from forethought import Agent, Proposal, Result, Watcher

app = Typer(rich_markup_mode=None)
watch = Typer(help="Propose a goal for each new file in a folder.", no_args_is_help=True, rich_markup_mode=None)

ProposalId = Annotated[int, Argument(metavar="ID")]


@app.callback(invoke_without_command=True)
def show_inbox(context: Context, as_json: options.Json = False) -> None:
    """Show the runs that wait for you, and the watchers' proposals."""
    from forethought.state.results import ways_on

    async def read(agent: "Agent") -> "tuple[list[Result], list[Proposal]]":
        return await agent.inbox.waiting(), await agent.inbox.proposals()

    if context.invoked_subcommand:
        return None
    waiting, proposals = call(read)
    if as_json:
        shown = [one.model_dump(mode="json") | {"goal": one.goal} for one in proposals]
        return show_json({"waiting": [one.model_dump(mode="json") for one in waiting], "proposals": shown})
    parts = [
        [f"Thread {one.thread_id}: {one_line(one.request)}", *map(describe, one.pending), *ways_on(one)]
        for one in waiting
    ]
    for one in proposals:
        way_on = f"To run it (or dismiss): forethought inbox accept {one.id}"
        parts.append([f"Proposal {one.id}, from {one.watcher}: {one_line(one.goal, 300)}", way_on])
    return show("\n\n".join(map("\n".join, parts))) if parts else say("Nothing waits for you.")


@app.command()
def accept(id: ProposalId, thread: options.Thread = None, as_json: options.Json = False) -> None:
    """Run a proposal."""
    from forethought import Agent
    from forethought.cli.conversation import conclude

    with closing(Agent(notify=say)) as agent:
        raise Exit(conclude(agent, thread, partial(agent.inbox.accept, id, thread), as_json))


@app.command()
def dismiss(id: ProposalId) -> None:
    """Drop a proposal."""
    call(lambda agent: agent.inbox.dismiss(id))


@watch.command()
def add(
    name: tasks.Name,
    folder: Annotated[Path, Argument(metavar="DIR")],
    request: tasks.Request = "",
    pattern: Annotated[str, Option(metavar="GLOB", help="Such as *.txt, or **/*.txt for the folders below too.")] = "*",
    settle: Annotated[
        str | None, Option(metavar="TIME", help="How long a file must stay as it is. By default, 2s.")
    ] = None,
    recipe: options.Recipe = None,
    plan: tasks.Plan = None,
    params: options.Params = None,
    workspace: tasks.Workspace = None,
    model: options.Model = None,
    tools: options.Tools = None,
    mcp_config: options.McpConfig = None,
    limit: options.Limit = None,
) -> None:
    """Watch a folder. In the request and in parameters, {path} stands for the new file."""
    what = {"recipe": recipe, "plan": plan, "workspace": workspace, "pattern": pattern, "settle": settle}
    fields = tasks.given_fields(params, limit, model=model, tools=tools, mcp_configs=mcp_config, **what)

    async def save(agent: "Agent") -> None:
        await agent.watchers.add(name, folder, request, **fields)
        await tasks.warn_if_alone(agent)

    call(save)


@watch.command("list")
def list_watchers(as_json: options.Json = False) -> None:
    """List the watchers."""

    def row(one: "Watcher") -> list[str]:
        return [one.name, one_line(f"{one.folder}/{one.pattern}", 300), one_line(one.subject, 60)]

    show_items(call(lambda agent: agent.watchers.list()), as_json, row, "No watchers.")


@watch.command()
def remove(name: tasks.Name) -> None:
    """Stop watching. Its proposals stay in the inbox."""
    call(lambda agent: agent.watchers.remove(name))
