"""The list of threads, and signing in to a team's app and out of it."""

import streamlit as st

from forethought.ui.components.html import callout, show, show_live
from forethought.ui.markup import picture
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


def draw_sign_in(refusal: str) -> None:
    """`refusal` is why a sign-in that the provider accepted is of no use here."""
    with st.container(horizontal_alignment="center"), st.container(width=340, key="sign-in"):
        st.image(picture("icon"), width=44)
        st.title("Forethought", anchor=False)
        if refusal:
            callout(refusal)
            _sign_out_button()
            return
        st.caption("Use your team's account to reach your threads.")
        if st.button("Sign in", type="primary", width="stretch"):
            st.login()


def draw_account(user: str) -> None:
    with st.container(horizontal=True, vertical_alignment="center", wrap=False, key="account"):
        show("account", user=user, name=st.user.get("name") or st.user.get("email") or user)
        _sign_out_button()


def _sign_out_button() -> None:
    if st.button("Sign out", type="tertiary", icon=":material/logout:"):
        st.logout()
        st.stop()
