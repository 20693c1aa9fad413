"""A page's sections, as tabs."""

from collections.abc import Callable, Mapping
from typing import TypeVar

import streamlit as st

from forethought.ui.components.html import errors_shown

T = TypeVar("T")


def draw_tabs(sections: Mapping[str, Callable[[T], object]], given: T) -> None:
    """An error in one section leaves the others drawn."""
    for tab, section in zip(
        st.tabs(list(sections), key="section", bind="query-params"), sections.values(), strict=True
    ):
        with tab, errors_shown():
            section(given)
