"""Goes from one page to another.

A timed refresh names the page that the browser was on. One that arrives just after `st.switch_page` makes Streamlit
blank the whole app. So the old page is first drawn empty, which stops its timers, and left once the browser says so.
"""

import time
from collections.abc import Mapping
from typing import Any

import streamlit as st
from streamlit.components.v2 import component

from forethought.ui.visit import Move, Visit

# The rest of a query belongs to widgets, which alone may change it.
_OURS = ("thread", "turn", "file", "setup")
# For this long after the address is changed, a request that the browser sent before it knew may still arrive.
_STALE_SECONDS = 3


def change_query(visit: Visit, changes: Mapping[str, str | None]) -> None:
    """None takes a name out of the address."""
    visit.last_move = Move(visit.address[0], st.query_params.to_dict(), changes, time.monotonic())
    _apply(changes)


def has_arrived(visit: Visit, current: str, pages: Mapping[str, Any]) -> bool:
    """Follows the visit's destination, if it has one. Until it has arrived, the page must stay empty."""
    if (move := visit.last_move) and _is_from_before(move, current):
        _apply(move.changes)
    if visit.destination is None:
        return True
    page, query = visit.destination
    if page == current:
        change_query(visit, dict.fromkeys(_OURS) | query)
        visit.destination = None
    elif _receipt()(key="leaving", on_drawn_change=lambda: None).get("drawn"):
        visit.destination = None
        st.switch_page(pages[page], query_params=query)
    return page == current


def _is_from_before(move: Move, page: str) -> bool:
    is_recent = time.monotonic() - move.at < _STALE_SECONDS
    return is_recent and (move.page, move.before) == (page, st.query_params.to_dict())


def _apply(changes: Mapping[str, str | None]) -> None:
    for name in (name for name, value in changes.items() if value is None and name in st.query_params):
        del st.query_params[name]
    st.query_params.update({name: value for name, value in changes.items() if value is not None})


@st.cache_resource(show_spinner=False)
def _receipt() -> Any:
    return component("forethought_receipt", js='export default (part) => part.setTriggerValue("drawn", true);')
