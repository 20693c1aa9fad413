"""A choice that is kept in the address, so that a reload or a link shows the same thing."""

from collections.abc import Mapping, Sequence
from typing import Any

import streamlit as st

from forethought.ui.navigation import change_query
from forethought.ui.visit import current_visit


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
