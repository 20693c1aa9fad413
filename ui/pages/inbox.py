"""All that waits for a person: runs in any thread, and the watchers' proposals."""

import time
from contextlib import suppress
from functools import partial

import streamlit as st

from forethought import InputError, Proposal, Result
from forethought.state.event import new_id
from forethought.ui.components.cards import draw_card, draw_settled
from forethought.ui.components.html import when
from forethought.ui.components.items import Row, more_button, rows, shown_count, steady
from forethought.ui.components.waiting import Card, cards_of, outcome_of
from forethought.ui.site import Page, Site

WATCH_SECONDS = 1.5


def draw(site: Site) -> None:
    waiting, runs, proposals = read = _read(site)
    titles = site.visit.kept.setdefault("titles", {})
    with st.container(width=900):
        st.title("Inbox", anchor=False)
        st.subheader("Waiting for you", anchor=False)
        with st.container():
            for key, card in site.visit.kept["shown"].items():
                thread = card.result.thread_id
                if thread not in titles:
                    titles[thread] = found.title if (found := site.find_thread(thread)) else thread
                if key in waiting:
                    draw_card(site.runner, card, title=titles[thread])
                else:
                    draw_settled(card, runs.get(card.result.run_id), titles[thread])
            if not waiting:
                st.caption("No run waits for you.")
            more_button("waiting", len(waiting))
        st.subheader("Proposals", anchor=False)
        for one, row in rows(site, "proposal", proposals, lambda one: one.id, "No watcher has proposed anything."):
            _proposal(site, one, row)
    _watch(site, _state_of(site, *read))


def _read(site: Site) -> tuple[dict[str, Card], dict[str, Result], list[Proposal]]:
    """The cards that wait, the runs of all that have been shown, and the proposals."""
    call, agent, read_at = site.runner.call, site.runner.agent, time.time()
    runs = {one.run_id: one for one in call(agent.inbox.waiting())}
    for old in (card.result for card in site.visit.kept.get("shown", {}).values()):
        if old.run_id not in runs:
            with suppress(InputError):
                runs[old.run_id] = call(agent.threads.result(old.thread_id, old.turn))
    waiting = {key: card for run in runs.values() for key, card in cards_of(site.runner, run, read_at).items()}
    site.visit.kept["shown"] = steady("waiting", waiting, shown_count("waiting"))
    return waiting, runs, call(agent.inbox.proposals())


def _state_of(site: Site, waiting: dict[str, Card], runs: dict[str, Result], proposals: list[Proposal]) -> object:
    settled = (card for key, card in site.visit.kept["shown"].items() if key not in waiting)
    outcomes = [outcome_of(card, runs.get(card.result.run_id)) for card in settled]
    return [(card.version, card.result.status) for card in waiting.values()], outcomes, proposals


def _proposal(site: Site, one: Proposal, row: Row) -> None:
    inbox = site.runner.agent.inbox

    def accept() -> None:
        site.runner.launch(thread := new_id(), partial(inbox.accept, one.id, thread))
        site.go("chat", thread=thread)

    with row.showing(one.goal, badges={one.watcher: "info"}, note=f"{one.path} · {when(one.at)}"):
        row.act("Accept", accept, type="primary")
        row.call("Dismiss", "Dismissed.", inbox.dismiss, one.id)


@st.fragment(run_every=WATCH_SECONDS)
def _watch(site: Site, shown: object) -> None:
    # The first call is part of the page's own drawing, and has nothing to compare.
    if site.visit.kept.get("watched") is shown and _state_of(site, *_read(site)) != shown:
        st.rerun()
    site.visit.kept["watched"] = shown


PAGE = Page("Inbox", "inbox", draw, order=2, for_members=True)
