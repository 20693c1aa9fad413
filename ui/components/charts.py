"""Vega-Lite charts in the app's colours."""

from typing import Any

import streamlit as st

ACCENT = "#6b70e6"


def draw_chart(points: list[dict[str, Any]], mark: dict[str, Any], height: int = 240, **encoding: Any) -> None:
    spec = {"mark": {"color": ACCENT, "tooltip": True, **mark}, "encoding": encoding}
    st.vega_lite_chart(points, spec, width="stretch", height=height)
