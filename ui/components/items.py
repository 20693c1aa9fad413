"""A list of stored things, each with its own buttons. No row moves while its page is open."""

from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import streamlit as st

from forethought.ui.components.actions import action, confirmed, keep
from forethought.ui.components.html import now, show
from forethought.ui.site import Site
from forethought.ui.visit import Outcome, Work, current_visit

T = TypeVar("T")
AT_ONCE = 20
MOST_GONE = 50


def steady(name: str, present: Mapping[str, T], most: int) -> dict[str, T]:
    """Those that were shown before, in their places even if they have gone, and then new ones up to `most`."""
    kept = current_visit().kept
    before: dict[str, T] = kept.get(f"list-{name}", {})
    dropped = [key for key in before if key not in present][:-MOST_GONE]
    shown = {key: present.get(key, old) for key, old in before.items() if key not in dropped}
    room = max(most - len(shown.keys() & present.keys()), 0)
    kept[f"list-{name}"] = shown = shown | dict([(key, one) for key, one in present.items() if key not in shown][:room])
    return shown


def shown_count(name: str) -> int:
    return int(current_visit().kept.get(f"shown-{name}", AT_ONCE))


def more_button(name: str, total: int) -> None:
    if total > shown_count(name):
        more = keep(f"shown-{name}", shown_count(name) + AT_ONCE)
        st.button("Show more", key=f"more-{name}", type="tertiary", on_click=more)


@dataclass(frozen=True)
class Row:
    """One that has gone keeps its size, shows only what became of it, and has no buttons that work."""

    site: Site
    key: str
    is_gone: bool

    @contextmanager
    def showing(
        self,
        text: str,
        detail: str = "",
        badges: Mapping[str, str] = {},
        note: str = "",
        if_gone: str = "It is no longer in this list.",
    ) -> Iterator[None]:
        """`badges` gives each badge's tone by its text."""
        visit = current_visit()
        outcome = visit.outcomes.get(self.key)
        # What was said of a row no longer holds once the row has gone, or has come back, without it.
        if outcome and visit.kept.setdefault(f"said-{id(outcome)}", (outcome, self.is_gone))[1] != self.is_gone:
            outcome = None
        if self.is_gone and outcome is None:
            outcome = Outcome(if_gone, "info")
        key = f"{'gone' if self.is_gone else 'item'}-{self.key}"
        with st.container(border=True, horizontal=True, vertical_alignment="center", key=key):
            show("item", text=text, detail=detail, badges=badges, note=note, outcome=outcome, is_gone=self.is_gone)
            yield

    def act(self, label: str, work: Work, about: str = "", **look: Any) -> None:
        action(label, self.key, work, about, **{"type": "tertiary", "disabled": self.is_gone} | look)

    def call(self, label: str, said: str, work: Callable[..., Coroutine[Any, Any, Any]], *args: Any) -> None:
        """`act`, for one call of the agent."""
        self.act(label, self.saying(said, work, *args))

    def confirm(self, label: str, warning: Callable[[], str], yes: str, work: Work) -> None:
        confirmed(label, self.key, warning, yes, work, type="tertiary", disabled=self.is_gone)

    def link(self, label: str, page: str, **query: str) -> None:
        self.act(label, lambda: self.site.go(page, **query))

    def saying(self, said: str, work: Callable[..., Coroutine[Any, Any, Any]], *args: Any) -> Work:
        def call() -> str:
            self.site.runner.call(work(*args))
            return f"{said} ({now()})"

        return call


def rows(
    site: Site, name: str, things: Sequence[T], key: Callable[[T], object], if_none: str
) -> Iterator[tuple[T, Row]]:
    """The first few, and then a button for more. `name` must change with a filter, which makes it another list."""
    present = {f"{name.partition(':')[0]}-{key(one)}": one for one in things}
    for place, one in steady(name, present, shown_count(name)).items():
        yield one, Row(site, place, place not in present)
    if if_none and not things:
        st.caption(if_none)
    more_button(name, len(things))
