"""`forethought events`."""

from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from forethought.cli.output import call, say, show, show_items
from forethought.text.display import one_line

if TYPE_CHECKING:
    from forethought import Agent, Event, Receiver


def events(
    thread: Annotated[str | None, Argument(metavar="[THREAD]", show_default=False)] = None,
    follow: Annotated[bool, Option("--follow", "-f", help="Go on printing events as they come.")] = False,
    after: Annotated[int | None, Option(metavar="OFFSET", help="Start after this event.")] = None,
    types: Annotated[list[str] | None, Option("--type", metavar="GLOB", help="Only this type. Repeatable.")] = None,
    receivers: Annotated[bool, Option("--receivers", help="Show how webhooks and notifications are doing.")] = False,
    deliver: Annotated[bool, Option("--deliver", help="Send what receivers are owed, if no worker does.")] = False,
    prune: Annotated[bool, Option("--prune", help="Apply the retention setting now.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object a line.")] = False,
) -> None:
    """Print the events of a thread or of all. Following all threads starts from now, unless --after says otherwise."""
    start = after if after is not None or (follow and thread is None) else 0

    async def print_them(agent: "Agent") -> None:
        async for event in agent.events.subscribe(thread, types=types or (), after=start, follow=follow):
            show(event.model_dump_json(ensure_ascii=True) if as_json else _line(event))

    if prune:
        say(f"Deleted {call(lambda agent: agent.events.prune()):,} events.")
    elif deliver:
        call(lambda agent: agent.events.deliver())
    elif receivers:
        show_items(call(lambda agent: agent.events.receivers()), as_json, _receiver, "None is set up.")
    else:
        with suppress(KeyboardInterrupt):
            call(print_them)


def _line(event: "Event") -> str:
    from forethought.cli.trace import label_of

    when = f"{datetime.fromtimestamp(event.at):%Y-%m-%d %H:%M:%S}"
    told = label_of(event).removeprefix(event.type)
    return f"{event.offset}  {when}  {one_line(event.thread_id, 60)}  {event.type}  {one_line(told, 140)}"


def _receiver(one: "Receiver") -> list[str]:
    return [
        one_line(one.name),
        f"at offset {one.position}",
        f"{one.failures} failures: {one.error}" if one.failures else "ok",
    ]
