"""Signing in to a team's app, and out of it."""

import streamlit as st

from forethought.ui.components.html import callout, show
from forethought.ui.markup import picture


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
