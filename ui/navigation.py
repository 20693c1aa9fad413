"""Goes from one page to another.

A timed refresh names the page that the browser was on. One that arrives just after `st.switch_page` makes Streamlit
blank the whole app. So the old page is first drawn empty, which stops its timers, and left once the browser says so.
"""

from collections.abc import Mapping
from typing import Any

import streamlit as st
from streamlit.components.v2 import component

from forethought.ui.visit import Visit

# The rest of a query belongs to widgets, which alone may change it.
_OURS = ("thread", "turn", "file", "setup")


def has_arrived(visit: Visit, current: str, pages: Mapping[str, Any]) -> bool:
    """Follows the visit's destination, if it has one. Until it has arrived, the page must stay empty."""
    if visit.destination is None:
        return True
    page, query = visit.destination
    if page == current:
        for name in (name for name in _OURS if name in st.query_params and name not in query):
            del st.query_params[name]
        st.query_params.update(query)
        visit.destination = None
    elif _receipt()(key="leaving", on_drawn_change=lambda: None).get("drawn"):
        visit.destination = None
        st.switch_page(pages[page], query_params=query)
    return page == current


@st.cache_resource(show_spinner=False)
def _receipt() -> Any:
    return component("forethought_receipt", js='export default (part) => part.setTriggerValue("drawn", true);')
