"""What happened in a turn, and when."""

import streamlit as st

from forethought.display import one_line
from forethought.ui.components.downloads import offer
from forethought.ui.components.html import callout, show_live
from forethought.ui.runner import Runner
from forethought.ui.site import Page, Site
from forethought.ui.waterfall import lay_out

THREADS_OFFERED = 200
BARS_AT_ONCE = 500


def draw(site: Site) -> None:
    call, agent = site.runner.call, site.runner.agent
    st.title("Trace", anchor=False)
    threads = {thread.thread_id: thread for thread in call(agent.threads.find(limit=THREADS_OFFERED))}
    if site.thread and site.thread not in threads:
        if named := site.find_thread(site.thread):
            threads[site.thread] = named
        else:
            callout(f'There is no thread "{site.thread}". It may have been deleted.', "warn")
    if not threads:
        callout("Nothing has run yet. Each request's nodes, model calls and steps will be here.", "info")
        return
    ids = list(threads)
    # Titles repeat, and Streamlit tells options apart by their labels.
    labels = {name: f"{one_line(thread.title, 70)} · {name}" for name, thread in threads.items()}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        thread = st.selectbox(
            "Thread", ids, ids.index(site.thread) if site.thread in threads else 0, labels.__getitem__
        )
        last = threads[thread].turns
        named_turn = site.turn if thread == site.thread else None
        turn = st.selectbox("Turn", range(1, last + 1), min(named_turn or last, last) - 1, width=90, key=f"of-{thread}")
        if (thread, turn) != (site.thread, site.turn):
            st.query_params.update(thread=thread, turn=str(turn))
            st.rerun()
        if st.button("Open the chat", icon=":material/forum:"):
            site.go("chat", thread=thread, turn=str(turn))
    is_live = call(agent.threads.result(thread, turn)).status in ("running", "waiting")
    st.fragment(_waterfall, run_every=2 if is_live else None)(site.runner, thread, turn)


def _waterfall(runner: Runner, thread: str, turn: int) -> None:
    agent = runner.agent
    result = runner.call(agent.threads.result(thread, turn))
    events = runner.call(agent.threads.trace(thread, turn))
    waterfall = lay_out(events)
    feedback = [given for given in runner.call(agent.feedback.find(thread)) if given.run_id == result.run_id]
    most = st.session_state.get(key := f"bars-{result.run_id}", BARS_AT_ONCE)
    show_live("trace", "trace", result=result, waterfall=waterfall, bars=waterfall.bars[:most], feedback=feedback)
    if (left := len(waterfall.bars) - most) > 0:
        st.button(f"Show more ({left:,} left)", on_click=st.session_state.update, args=[{key: most * 2}])
    offer("JSONL", "".join(f"{event.model_dump_json()}\n" for event in events), "trace.jsonl", "jsonl", "secondary")


PAGE = Page("Trace", "timeline", draw, order=10, for_members=True)
