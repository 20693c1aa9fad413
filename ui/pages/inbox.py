"""All that waits for a person: runs in any thread, and the watchers' proposals."""

import time
from functools import partial

import streamlit as st

from forethought import Proposal, Result
from forethought.display import one_line
from forethought.state.event import new_id
from forethought.ui.components.cards import draw_cards
from forethought.ui.components.html import errors_shown
from forethought.ui.components.items import act, item, some
from forethought.ui.site import Page, Site

WATCH_SECONDS = 2


def draw(site: Site) -> None:
    as_of = time.time()
    waiting, proposals = _read(site)
    with st.container(width=900):
        st.title("Inbox", anchor=False)
        st.subheader("Waiting for you", anchor=False)
        for result in some(waiting, "waiting", "No run waits for you."):
            with item(f"run-{result.run_id}", one_line(result.request, 200), note=result.thread_id):
                if st.button("Open", key=f"open-{result.run_id}", type="tertiary"):
                    site.go("chat", thread=result.thread_id)
            with errors_shown():
                draw_cards(site.runner, result, as_of)
        st.subheader("Proposals", anchor=False)
        for proposal in some(proposals, "proposals", "No watcher has proposed anything."):
            _proposal(site, proposal)
    _watch(site, (waiting, proposals))


def _read(site: Site) -> tuple[list[Result], list[Proposal]]:
    call, inbox = site.runner.call, site.runner.agent.inbox
    return [one for one in call(inbox.waiting()) if one.status == "waiting"], call(inbox.proposals())


def _proposal(site: Site, one: Proposal) -> None:
    inbox = site.runner.agent.inbox
    with item(f"proposal-{one.id}", one.goal, badges={one.watcher: "info"}, note=one.path):
        accepts = st.button("Accept", key=f"accept-{one.id}", type="primary")
        act(site, "Dismiss", str(one.id), inbox.dismiss, one.id)
    if accepts:
        with errors_shown():
            thread = new_id()
            site.runner.launch(thread, partial(inbox.accept, one.id, thread))
            site.go("chat", thread=thread)


@st.fragment(run_every=WATCH_SECONDS)
def _watch(site: Site, shown: tuple[list[Result], list[Proposal]]) -> None:
    if _read(site) != shown:
        st.rerun()


PAGE = Page("Inbox", "inbox", draw, order=2, for_members=True)
