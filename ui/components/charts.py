"""Vega-Lite charts in the app's colours."""

from typing import Any

import streamlit as st

ACCENT = "#6b70e6"


def draw_chart(points: list[dict[str, Any]], mark: dict[str, Any], height: int = 240, **encoding: Any) -> None:
    spec = {"mark": {"color": ACCENT, "tooltip": True, **mark}, "encoding": encoding}
    st.vega_lite_chart(points, spec, width="stretch", height=height)


def draw_reliability(points: list[dict[str, Any]], colour: dict[str, Any]) -> None:
    """Each point has `confidence`, `done` and `cases`. Honest confidence lies on the diagonal."""
    share = {"type": "quantitative", "scale": {"domain": [0, 1]}, "axis": {"format": "%", "tickCount": 5}}
    axes = {"x": share | {"field": "confidence"}, "y": share | {"field": "done", "title": "share done"}}
    ends = [{"confidence": end, "done": end} for end in (0, 1)]
    size = {"field": "cases", "type": "quantitative", "scale": {"range": [20, 400]}, "legend": None}
    layers = [
        {"data": {"values": ends}, "mark": {"type": "line", "color": "gray", "strokeDash": [4, 4], "strokeWidth": 1}},
        {"mark": "line", "encoding": {"color": colour}},
        {"mark": {"type": "circle", "tooltip": True, "opacity": 1}, "encoding": {"color": colour, "size": size}},
    ]
    st.vega_lite_chart(points, {"encoding": axes, "layer": layers}, width="stretch", height=340)
