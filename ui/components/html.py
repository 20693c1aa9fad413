"""Puts templates on the page."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

import streamlit as st
from streamlit.components.v2 import component

from forethought import ForethoughtError
from forethought.ui.markup import ASSETS, render
from forethought.ui.runner import sentence
from forethought.ui.visit import Tone


def show(template: str, **values: Any) -> None:
    st.html(render(template, **values))


def show_live(template: str, key: str, on_choice: Callable[[str], None] | None = None, **values: Any) -> None:
    """For what is redrawn while a person reads it. `on_choice` gets the `data-choice` of what they click."""

    def chosen() -> None:
        if on_choice and (choice := st.session_state[key].get("choice")):
            on_choice(choice)

    _component("live", '<div class="ft-live"></div>')(data=render(template, **values), key=key, on_choice_change=chosen)


def guard_clicks() -> None:
    _component("clicks", None)(key="clicks")


def callout(text: str, tone: Tone = "bad") -> None:
    show("callout", text=text, tone=tone)


def when(moment: float) -> str:
    return f"{_in_the_browser(moment):%Y-%m-%d %H:%M:%S %Z}"


def now() -> str:
    """For an outcome, so that it can be told from the last one."""
    return f"{_in_the_browser(time.time()):%H:%M:%S}"


def _in_the_browser(moment: float) -> datetime:
    try:
        return datetime.fromtimestamp(moment, ZoneInfo(st.context.timezone or "UTC"))
    except (LookupError, ValueError):
        return datetime.fromtimestamp(moment, UTC)


@contextmanager
def errors_shown() -> Iterator[None]:
    """An error that is meant for the user ends the block, and not the page."""
    try:
        yield
    except ForethoughtError as error:
        callout(sentence(error))


@st.cache_resource(show_spinner=False)
def _component(name: str, html: str | None) -> Any:
    script = (ASSETS / f"{name}.js").read_text(encoding="utf-8")
    return component(f"forethought_{name}", html=html, js=script, isolate_styles=False)
