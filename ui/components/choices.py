"""Tabs and other choices that are kept in the address, so that a reload or a link shows the same thing."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import streamlit as st

from forethought.ui.components.html import errors_shown
from forethought.ui.navigation import change_query
from forethought.ui.visit import current_visit

T = TypeVar("T")


def choice_in_address(
    label: str, name: str, labels: Mapping[str, str], default: str | None, clears: Sequence[str] = (), **look: Any
) -> str | None:
    """None if the address names what is not among the choices. A new choice takes `clears` out of the address."""
    key, named = f"address-{name}", st.query_params.get(name) or default
    chosen = named if named in labels else None

    def choose() -> None:
        change_query(current_visit(), {**dict.fromkeys(clears), name: st.session_state[key]})

    if st.session_state.get(key, chosen) != chosen:
        st.session_state[key] = chosen
    index = None if chosen is None or default is None else list(labels).index(chosen)
    if index is None and key not in st.session_state:
        st.session_state[key] = chosen
    st.selectbox(label, list(labels), index, lambda one: labels.get(one, one), key=key, on_change=choose, **look)
    return chosen


def draw_tabs(sections: Mapping[str, Callable[[T], object]], given: T) -> None:
    """An error in one section leaves the others drawn."""
    for tab, section in zip(
        st.tabs(list(sections), key="section", bind="query-params"), sections.values(), strict=True
    ):
        with tab, errors_shown():
            section(given)
