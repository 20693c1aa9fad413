"""Goes from one page to another.

A timed refresh names the page that the browser was on. One that arrives just after `st.switch_page` makes Streamlit
blank the whole app. So the old page is first drawn empty, which stops its timers, and left once the browser says so.
"""

from collections.abc import Mapping
from typing import Any

import streamlit as st
from streamlit.components.v2 import component

_DESTINATION = "destination"


def leave_for(page: str, query: dict[str, str]) -> None:
    st.session_state[_DESTINATION] = page, query
    st.rerun()


def is_leaving() -> bool:
    return _DESTINATION in st.session_state


def finish_leaving(pages: Mapping[str, Any]) -> None:
    if _receipt()(key="leaving", on_drawn_change=lambda: None).get("drawn"):
        page, query = st.session_state.pop(_DESTINATION)
        st.switch_page(pages[page], query_params=query)


@st.cache_resource(show_spinner=False)
def _receipt() -> Any:
    return component("forethought_receipt", js='export default (part) => part.setTriggerValue("drawn", true);')
