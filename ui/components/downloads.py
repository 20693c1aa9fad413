"""Download buttons."""

import secrets
from typing import Literal

import streamlit as st


def offer(label: str, content: str | bytes, name: str, key: str, kind: Literal["secondary", "tertiary"]) -> None:
    """Takes no callable: Streamlit drops a file made at the click after two polls, maybe before it is fetched."""
    # Never the file's own type: a browser must not open a written page as one of the app's.
    mime = "application/octet-stream"
    if st.user.get("is_logged_in"):
        # A file's address is a hash of its type and content, and of only parts of a large one. Without this, a member
        # could guess at another's file, or be given it in place of a like one.
        mime += f"; tab={st.session_state.setdefault('download_salt', secrets.token_hex(16))}"
    st.download_button(label, content, name, mime, key=key, type=kind, icon=":material/download:", on_click="ignore")
