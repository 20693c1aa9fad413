"""Download buttons."""

from typing import Literal

import streamlit as st


def offer(label: str, content: str | bytes, name: str, key: str, kind: Literal["secondary", "tertiary"]) -> None:
    """Takes no callable: Streamlit drops a file made at the click after two polls, maybe before it is fetched."""
    # Never the file's own type: a browser must not open a written page as one of the app's.
    mime = "application/octet-stream"
    st.download_button(label, content, name, mime, key=key, type=kind, icon=":material/download:", on_click="ignore")
