"""What a page is, and what it is handed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import streamlit as st

from forethought import ThreadInfo
from forethought.ui.runner import Runner
from forethought.ui.visit import Visit

RECENT_THREADS = 50


@dataclass(frozen=True)
class Site:
    runner: Runner
    # Streamlit's pages, by the names of their modules.
    pages: Mapping[str, Any]
    # The name of the page that is being drawn.
    current: str
    visit: Visit
    # Who is signed in to a team's app.
    member: str | None = None

    @property
    def thread(self) -> str | None:
        """The thread in the address."""
        return st.query_params.get("thread") or None

    @property
    def turn(self) -> int | None:
        turn = st.query_params.get("turn", "")
        return int(turn) or None if turn.isdecimal() and len(turn) < 10 else None

    def find_thread(self, thread_id: str) -> ThreadInfo | None:
        # A search reads every turn, so the recent threads are tried first.
        for search, limit in (("", RECENT_THREADS), (thread_id[:200], None)):
            for thread in self.runner.call(self.runner.agent.threads.find(search, limit)):
                if thread.thread_id == thread_id:
                    return thread
        return None

    def go(self, page: str, **query: str) -> None:
        self.visit.destination = page, query
        st.rerun()


@dataclass(frozen=True)
class Page:
    title: str
    # The name of a Material symbol.
    icon: str
    draw: Callable[[Site], None]
    # Its place in the menu.
    order: int = 50
    # Whether a team's app has it.
    for_members: bool = False
