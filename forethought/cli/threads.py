"""The commands that read and keep threads."""

from datetime import datetime
from typing import Annotated

from typer import Context, Option, Typer

from forethought.cli import options
from forethought.cli.output import call, say, show, show_json
from forethought.text.display import one_line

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


def diff(thread: options.ThreadId, turn: options.Turn = None) -> None:
    """Show a run's file edits as one diff."""
    if text := call(lambda agent: agent.threads.diff(thread, turn)):
        show(text.removesuffix("\n"))
    else:
        say("That turn edited no file.")


def undo(thread: options.ThreadId, turn: options.Turn = None) -> None:
    """Put back the files that a run edited."""
    paths = call(lambda agent: agent.threads.undo(thread, turn))
    say("\n".join(f"Put back {path}" for path in paths) or "There is nothing to undo.")
