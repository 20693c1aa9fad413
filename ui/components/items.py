"""A list of stored things, each with its own buttons."""

from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import streamlit as st

from forethought.ui.components.html import errors_shown, show
from forethought.ui.site import Site

T = TypeVar("T")
AT_ONCE = 20


@contextmanager
def item(key: str, text: str, detail: str = "", badges: dict[str, str] | None = None, note: str = "") -> Iterator[None]:
    """`badges` gives each badge's tone by its text."""
    with st.container(border=True, horizontal=True, vertical_alignment="center", key=f"item-{key}"):
        show("item", text=text, detail=detail, badges=badges or {}, note=note)
        yield


def act(site: Site, label: str, key: str, work: Callable[..., Coroutine[Any, Any, Any]], *args: Any) -> None:
    if st.button(label, key=f"{label}-{key}", type="tertiary"):
        with errors_shown():
            site.runner.call(work(*args))
            st.rerun()


def shown_count(name: str) -> int:
    return int(st.session_state.get(f"shown-{name}", AT_ONCE))


def some(items: Sequence[T], name: str, if_none: str) -> Iterator[T]:
    """The first few, and then a button for more."""
    yield from items[: shown_count(name)]
    if not items:
        st.caption(if_none)
    elif len(items) > shown_count(name):
        more = {f"shown-{name}": shown_count(name) + AT_ONCE}
        st.button("Show more", key=f"more-{name}", type="tertiary", on_click=st.session_state.update, args=[more])
