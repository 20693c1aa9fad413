"""What happened in a turn, and when."""

from functools import partial

import streamlit as st

from forethought import InputError
from forethought.text.display import one_line
from forethought.ui.components.actions import action, offer
from forethought.ui.components.choices import choice_in_address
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
    if not site.thread and (threads or site.visit.looked_at):
        # The menu's link has no query.
        name, number = site.visit.looked_at or (next(iter(threads)), None)
        st.query_params.update(thread=name, **({"turn": str(number)} if number else {}))
    if site.thread and site.thread not in threads and (named := site.find_thread(site.thread)):
        threads[site.thread] = named
    if not (threads or site.thread):
        callout("Nothing has run yet. Each request's nodes, model calls and steps will be here.", "info")
        return
    # Titles repeat, and Streamlit tells options apart by their labels.
    labels = {name: f"{one_line(thread.title, 70)} · {name}" for name, thread in threads.items()}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        thread = choice_in_address("Thread", "thread", labels, site.thread, clears=["turn"])
        numbers = {str(number): str(number) for number in range(1, threads[thread].turns + 1)} if thread else {}
        turn = choice_in_address("Turn", "turn", numbers, str(len(numbers)), width=90)
        if thread and turn:
            action(
                "Open the chat", "trace", partial(site.go, "chat", thread=thread, turn=turn), icon=":material/forum:"
            )
    if not thread:
        raise InputError(f'There is no thread "{site.thread}". It may have been deleted. Choose another.')
    if not turn:
        raise InputError(f'This thread has no turn "{st.query_params["turn"]}". Choose another.')
    if "turn" not in st.query_params:
        st.query_params["turn"] = turn
    site.visit.looked_at = thread, int(turn)
    is_live = call(agent.threads.result(thread, int(turn))).status in ("running", "waiting")
    st.fragment(_waterfall, run_every=2 if is_live else None)(site.runner, thread, int(turn))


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
