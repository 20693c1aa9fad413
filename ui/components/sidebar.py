"""The list of threads."""

import streamlit as st

from forethought.ui.components.account import draw_account
from forethought.ui.components.html import show_live
from forethought.ui.site import Site

THREADS_AT_ONCE = 40


def draw_sidebar(site: Site) -> None:
    if site.member:
        draw_account(site.member)
    if st.button("New thread", icon=":material/add:", width="stretch"):
        site.go("chat")
    _thread_list(site)


@st.fragment(run_every=3)
def _thread_list(site: Site) -> None:
    search = st.text_input(
        "Search threads", placeholder="Search", icon=":material/search:", label_visibility="collapsed", max_chars=200
    )
    most = st.session_state.setdefault("threads_shown", THREADS_AT_ONCE)
    threads = site.runner.call(site.runner.agent.threads.find(search.strip(), most + 1))
    if chosen := show_live("threads", "threads", threads=threads[:most], current=site.thread, search=search):
        site.go("chat", thread=chosen)
    if len(threads) > most:
        st.button("Show more", type="tertiary", on_click=st.session_state.update, kwargs={"threads_shown": most * 2})
