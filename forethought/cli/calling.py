"""Makes one call to an agent of the user's home, and shows what it gives."""

from collections.abc import Callable, Coroutine, Sequence
from contextlib import closing
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypeVar

from forethought.cli.output import say, show_json, show_table

if TYPE_CHECKING:
    from pydantic import BaseModel

    from forethought import Agent

T = TypeVar("T")
Item = TypeVar("Item", bound="BaseModel")


def call(work: Callable[["Agent"], Coroutine[Any, Any, T]], model: str | None = None, **options: Any) -> T:
    import asyncio

    from forethought import Agent

    with closing(Agent(model, notify=say, **options)) as agent:
        return asyncio.run(work(agent))


def show_items(items: Sequence[Item], as_json: bool, row: Callable[[Item], list[str]], if_none: str) -> None:
    if as_json:
        show_json([item.model_dump(mode="json") for item in items])
    elif items:
        show_table(list(map(row, items)))
    else:
        say(if_none)


def day(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds):%Y-%m-%d}"
