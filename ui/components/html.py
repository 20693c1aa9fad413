"""Puts templates on the page."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import streamlit as st
from streamlit.components.v2 import component

from forethought import ForethoughtError
from forethought.ui.markup import ASSETS, render


def show(template: str, **values: Any) -> None:
    st.html(render(template, **values))


def show_live(template: str, key: str, **values: Any) -> str | None:
    """For what is redrawn while a person reads it. Gives the `data-choice` of a link that was just clicked."""
    mounted = _live_component()(data=render(template, **values), key=key, on_choice_change=lambda: None)
    choice: str | None = mounted.get("choice")
    return choice


def callout(text: str, tone: Literal["bad", "warn", "good", "info"] = "bad") -> None:
    show("callout", text=text, tone=tone)


@contextmanager
def errors_shown() -> Iterator[None]:
    """An error that is meant for the user ends the block, and not the page."""
    try:
        yield
    except ForethoughtError as error:
        callout(str(error))


@st.cache_resource(show_spinner=False)
def _live_component() -> Any:
    script = (ASSETS / "live.js").read_text(encoding="utf-8")
    return component("forethought_live", html='<div class="ft-live"></div>', js=script, isolate_styles=False)
