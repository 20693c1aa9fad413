"""The commands that read and keep threads."""

import os
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option, Typer

from forethought.cli import options
from forethought.cli.output import call, say, show, show_json
from forethought.text.display import one_line

if TYPE_CHECKING:
    from forethought import Agent

app = Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def find(
    context: Context,
    search: Annotated[str, Option(metavar="TEXT", help="Look in titles, requests and answers.")] = "",
    as_json: options.Json = False,
) -> None:
    """List, search, fork, rename, export and delete threads."""
    if context.invoked_subcommand:
        return
    found = call(lambda agent: agent.threads.find(search))
    if as_json:
        show_json([thread.model_dump() for thread in found])
        return
    width = max((len(thread.thread_id) for thread in found), default=0)
    for thread in found:
        when = f"{datetime.fromtimestamp(thread.updated_at):%Y-%m-%d %H:%M}"
        show(f"{thread.thread_id:{width}}  {thread.status:11}  {when}  {one_line(thread.title, 60)}")
    if not found:
        say("No threads.")


@app.command()
def fork(
    thread: options.ThreadId,
    turn: options.Turn = None,
    name: Annotated[str | None, Option(metavar="ID", help="The new thread's id.")] = None,
) -> None:
    """Copy a thread up to a turn, and print the new id."""
    show(call(lambda agent: agent.threads.fork(thread, turn, name)))


@app.command()
def rename(thread: options.ThreadId, title: str) -> None:
    """Change a thread's title."""
    call(lambda agent: agent.threads.rename(thread, title))


@app.command()
def export(thread: options.ThreadId) -> None:
    """Print a thread's turns and events as JSON."""
    show_json(call(lambda agent: agent.threads.export(thread)))


@app.command()
def delete(thread: options.ThreadId) -> None:
    """Delete a thread and all its records, with what was remembered and learned from it."""
    call(lambda agent: agent.threads.delete(thread))


def trace(
    thread: options.ThreadId,
    turn: options.Turn = None,
    as_json: options.Json = False,
    jsonl: Annotated[bool, Option("--jsonl", help="Print one event a line.")] = False,
) -> None:
    """Draw a thread's journal as a tree."""
    from forethought.cli.trace import draw_trace

    events = call(lambda agent: agent.threads.trace(thread, turn))
    if as_json:
        show_json([event.model_dump(mode="json") for event in events])
    elif jsonl:
        print("\n".join(event.model_dump_json(ensure_ascii=True) for event in events))
    else:
        draw_trace(events)


Since = Annotated[int | None, Option(metavar="N", help="Take turn N and all after it together.")]


def diff(thread: options.ThreadId, turn: options.Turn = None, since: Since = None) -> None:
    """Show what a turn changed in the workspace, as one diff."""

    async def work(agent: "Agent") -> None:
        if text := await agent.threads.diff(thread, turn, since=since):
            show(text.removesuffix("\n"))
        else:
            say("There is no change to show.")
        for note in await agent.outputs.left_out(thread, turn, since=since):
            say(f"Note: {note}")

    call(work)


def undo(
    thread: options.ThreadId,
    turn: options.Turn = None,
    since: Since = None,
    partial: Annotated[
        bool, Option("--partial", help="Leave files that have other changes, and undo the rest.")
    ] = False,
    shared: Annotated[bool, Option("--shared", help="Also undo what changed while another run was at work.")] = False,
) -> None:
    """Put back what a turn changed in the workspace."""

    async def work(agent: "Agent") -> None:
        paths = await agent.threads.undo(thread, turn, since=since, partial=partial, shared=shared)
        lines = [f"{'Put back' if os.path.lexists(path) else 'Removed'} {path}" for path in paths]
        say("\n".join(lines) or "There is nothing to undo.")
        for note in await agent.outputs.left_out(thread, turn, since=since, shared=shared):
            say(f"Note: {note}")

    call(work)
