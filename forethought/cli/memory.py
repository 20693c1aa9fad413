"""`forethought memory`."""

from typing import TYPE_CHECKING, Annotated, Any, cast

from typer import Argument, Option, Typer

from forethought.cli import options
from forethought.cli.output import call, day, say, show, show_items, show_json, show_table
from forethought.errors import InputError
from forethought.text.display import one_line

if TYPE_CHECKING:
    from forethought import Memory

app = Typer(help="Add, search and forget memories, and query their graph.", no_args_is_help=True, rich_markup_mode=None)

Id = Annotated[int, Argument(metavar="ID")]


def _row(memory: "Memory") -> list[str]:
    notes = ["untrusted"] * memory.untrusted + ["superseded"] * (not memory.current)
    text = getattr(memory, "passage", None) or " → ".join(filter(None, [memory.text, memory.detail]))
    return [str(memory.id), day(memory.at), ", ".join([memory.kind, *notes]), one_line(text, 300)]


@app.command()
def add(
    text: str,
    causes: Annotated[str | None, Option(metavar="EFFECT", help="Add a causal link from TEXT to this.")] = None,
    remedy: Annotated[str, Option(metavar="TEXT", help="With --causes: what helps.")] = "",
    as_json: options.Json = False,
) -> None:
    """Add a note or a causal link, and print its id."""
    if remedy and causes is None:
        raise InputError("--remedy goes with --causes.")
    added = call(
        lambda agent: agent.memory.add(text) if causes is None else agent.memory.add_cause(text, causes, remedy)
    )
    show_json(added.model_dump(mode="json")) if as_json else show(str(added.id))


@app.command()
def search(query: str, limit: Annotated[int, Option(metavar="N")] = 5, as_json: options.Json = False) -> None:
    """Find memories by meaning and by keyword, the best first."""
    show_items(call(lambda agent: agent.memory.search(query, limit)), as_json, _row, "Nothing was found.")


@app.command("list")
def list_all(
    kind: Annotated[str | None, Option(metavar="note|fact|cause|episode")] = None,
    limit: Annotated[int | None, Option(min=1, max=10**9, metavar="N")] = None,
    as_json: options.Json = False,
) -> None:
    """List memories, the newest first."""
    show_items(call(lambda agent: agent.memory.list(cast(Any, kind), limit)), as_json, _row, "No memories.")


@app.command("show")
def show_one(id: Id, as_json: options.Json = False) -> None:
    """Show where a memory came from, and its history."""

    def row(memory: "Memory") -> list[str]:
        thread = f", thread {memory.thread_id}" if memory.thread_id else ""
        return [*_row(memory), f"(source: {memory.source}{thread}; confidence {memory.confidence:.2f})"]

    show_items(call(lambda agent: agent.memory.history(id)), as_json, row, "")


@app.command()
def forget(
    ids: Annotated[list[int] | None, Argument(metavar="[ID]...")] = None,
    everything: Annotated[bool, Option("--all", help="Every memory, gap, summary and preference.")] = False,
    as_json: options.Json = False,
) -> None:
    """Forget memories, with their history and all that derives from them. Prints what went."""
    if everything == bool(ids):
        raise InputError("Give the ids to forget, or --all. `forethought memory search` finds ids.")
    if everything:
        call(lambda agent: agent.memory.forget_all())
    else:
        show_items(call(lambda agent: agent.memory.forget(*ids or [])), as_json, _row, "")


@app.command()
def cypher(query: str, as_json: options.Json = False) -> None:
    """Run a read-only Cypher query on the knowledge graph."""
    rows = call(lambda agent: agent.memory.cypher(query))
    if as_json:
        show_json(rows)
    elif rows:
        show_table([list(map(one_line, rows[0])), *([one_line(value, 200) for value in row.values()] for row in rows)])
    else:
        say("No rows.")


@app.command()
def export(
    database: Annotated[str, Option("--for", metavar="neo4j|memgraph")] = "neo4j", as_json: options.Json = False
) -> None:
    """Print the knowledge graph as Cypher statements."""
    if as_json:
        show_json(call(lambda agent: agent.memory.graph()).model_dump(mode="json"))
    else:
        show(call(lambda agent: agent.memory.export(cast(Any, database))).removesuffix("\n"))


@app.command()
def reindex() -> None:
    """Build the indexes again from the database."""
    call(lambda agent: agent.memory.reindex())


@app.command()
def profile(
    name: Annotated[str | None, Argument(metavar="[NAME]")] = None,
    value: Annotated[str, Argument(metavar="[VALUE]", show_default=False)] = "",
    as_json: options.Json = False,
) -> None:
    """Show your preferences, or set one. With no VALUE it is removed."""
    if name is not None:
        call(lambda agent: agent.memory.set_preference(name, value))
    preferences = call(lambda agent: agent.memory.profile())
    if as_json:
        show_json(preferences)
    else:
        show_table([[name, one_line(value, 1000)] for name, value in preferences.items()])


@app.command()
def gaps(
    close: Annotated[int | None, Option(metavar="ID", help="Close a gap.")] = None,
    delete: Annotated[int | None, Option(metavar="ID", help="Delete a gap.")] = None,
    closed_too: Annotated[bool, Option("--all", help="List closed gaps too.")] = False,
    as_json: options.Json = False,
) -> None:
    """List what runs needed and did not know."""
    if close is not None:
        call(lambda agent: agent.memory.close_gap(close))
    if delete is not None:
        call(lambda agent: agent.memory.close_gap(delete, erase=True))
    show_items(
        call(lambda agent: agent.memory.gaps(closed_too)),
        as_json,
        lambda gap: [
            *(str(gap.id), day(gap.at), "closed" if gap.closed_by else gap.kind, f"{gap.thread_id}, turn {gap.turn}"),
            f"{one_line(gap.request)} → {one_line(gap.detail)}",
        ],
        "No gaps.",
    )
