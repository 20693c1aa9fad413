"""What can be done with a whole thread."""

import json

import streamlit as st

from forethought import ThreadInfo
from forethought.ui.components.downloads import offer
from forethought.ui.components.html import errors_shown
from forethought.ui.site import Site


def draw_thread_menu(site: Site, thread: ThreadInfo) -> None:
    call, threads, thread_id = site.runner.call, site.runner.agent.threads, thread.thread_id
    # The key is the thread's own, so that the menu is closed on arriving at a fork.
    with st.popover("Thread", type="tertiary", key=f"menu-{thread_id}"), errors_shown():
        with st.form(f"rename-{thread_id}", border=False):
            title = st.text_input("Title", thread.title, max_chars=200)
            renamed = st.form_submit_button("Rename", icon=":material/edit:")
        forked = st.button("Fork", icon=":material/call_split:")
        if not site.member and st.button("Save as a recipe", icon=":material/menu_book:"):
            site.go("recipes", file=str(call(site.runner.agent.recipes.save(thread_id))))
        with st.expander("Export", icon=":material/download:", key=f"export-{thread_id}", on_change="rerun") as fold:
            if fold.open:
                exported = json.dumps(call(threads.export(thread_id)), indent=2)
                offer("As JSON", exported, "thread.json", f"json-{thread_id}", "secondary")
        with st.expander("Delete", icon=":material/delete:"):
            st.caption("Its turns, traces and feedback go for good. Files stay.")
            deleted = st.button("Delete this thread", type="primary")
        if renamed:
            call(threads.rename(thread_id, title))
            st.rerun()
        if forked:
            site.go("chat", thread=call(threads.fork(thread_id)))
        if deleted:
            call(threads.delete(thread_id))
            site.go("chat")
