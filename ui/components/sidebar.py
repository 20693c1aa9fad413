"""The list of threads."""

import streamlit as st

from forethought.ui.components.account import draw_account
from forethought.ui.components.html import show_live
from forethought.ui.site import Site

THREADS_AT_ONCE = 40


def draw_sidebar(site: Site) -> None:
    if site.member:
        draw_account(site.member)
    st.button("New thread", icon=":material/add:", width="stretch", on_click=site.go, args=["chat"])
    _thread_list(site)


@st.fragment(run_every=3)
def _thread_list(site: Site) -> None:
    search = st.text_input(
        "Search threads",
        placeholder="Search",
        type="search",
        live=True,
        label_visibility="collapsed",
        max_chars=200,
        key="thread-search",
    )
    most = st.session_state.setdefault("threads_shown", THREADS_AT_ONCE)
    threads = site.runner.call(site.runner.agent.threads.find(search.strip(), most + 1))
    shown = {"threads": threads[:most], "current": site.thread, "search": search}
    show_live("threads", "threads", lambda chosen: site.go("chat", thread=chosen), **shown)
    if len(threads) > most:
        st.button("Show more", type="tertiary", on_click=st.session_state.update, kwargs={"threads_shown": most * 2})
