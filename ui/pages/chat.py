"""The conversation, beside its plan."""

import time
from contextlib import suppress
from dataclasses import dataclass

import streamlit as st

from forethought import InputError, Result, ThreadInfo
from forethought.ui.components.actions import draw_outcome, keep
from forethought.ui.components.composer import draw_composer, send
from forethought.ui.components.html import callout, errors_shown, show, show_live
from forethought.ui.components.plan_panel import draw_plan_panel
from forethought.ui.components.thread_menu import draw_thread_menu
from forethought.ui.components.turns import draw_turn
from forethought.ui.components.waiting import cards_of
from forethought.ui.components.welcome import draw_examples, draw_model_setup
from forethought.ui.site import Page, Site
from forethought.ui.visit import PAGE as TOP

TURNS_AT_ONCE = 10
WATCH_SECONDS = 1.5


@dataclass(frozen=True)
class Window:
    """The turns that are drawn, so that a long thread opens as quickly as a short one."""

    first: int
    # None to follow the thread's end.
    last: int | None
    # The turn that a link has led to.
    focus: int | None = None


def draw(site: Site) -> None:
    runner, read_at = site.runner, time.time()
    if _needs_a_model(site):
        return
    thread = _thread(site) if site.thread else None
    site.visit.looked_at = (thread.thread_id, site.turn) if thread else None
    window, turns, last = _load(site, thread) if thread else (Window(1, None), [], None)
    # Before the cards are drawn, so that a change in between is seen as one.
    state = _state_of(site, last) if last else None
    chat, plan = st.columns([11, 8], gap="medium")
    with chat:
        with st.container(horizontal=True, vertical_alignment="center", wrap=False, key="chat-head"):
            show("title", title=thread.title if thread else "New thread", source=thread and thread.forked_from)
            if thread and last:
                draw_thread_menu(site, thread, last)
        with st.container(height=500, border=False, autoscroll=bool(turns) and not window.focus, key="conversation"):
            if last:
                _conversation(site, window, turns, last, read_at)
            with st.container(), errors_shown():
                if not last:
                    draw_examples(runner, lambda text: site.visit.perform(TOP, text, lambda: send(site, text)))
                for message in runner.call(runner.agent.setup.settings()).ignored if not site.member else []:
                    if message.startswith("Ignored the persona"):
                        callout(message, "warn")
            draw_outcome(TOP)
        draw_composer(site, last)
    with plan:
        draw_plan_panel(runner, next((turn for turn in turns if turn.turn == site.turn), last), read_at)
    if last and last.status != "running":
        _watch(site, last.thread_id, state)


def _needs_a_model(site: Site) -> bool:
    if site.thread or site.member or st.session_state.get("local_model_accepted"):
        return False
    try:
        obstacle = site.runner.call(site.runner.agent.setup.model_obstacle())
    except InputError:
        # The settings cannot be read, which the page goes on to say.
        return False
    if needs := bool(obstacle or site.runner.awaits_model_test or "setup" in st.query_params):
        draw_model_setup(site, obstacle)
    return needs


def _thread(site: Site) -> ThreadInfo:
    if (thread := site.find_thread(str(site.thread))) is None:
        raise InputError(
            f'There is no thread "{site.thread}". It may have been deleted. Pick another, or start a new one.'
        )
    return thread


def _load(site: Site, thread: ThreadInfo) -> tuple[Window, list[Result], Result]:
    call, agent = site.runner.call, site.runner.agent
    focus = site.turn if site.turn and site.turn < thread.turns else None
    first = min(focus or thread.turns, max(thread.turns - TURNS_AT_ONCE + 1, 1))
    until = first + TURNS_AT_ONCE - 1
    window: Window = site.visit.kept.setdefault("window", Window(first, until if until < thread.turns else None, focus))
    end = window.last or thread.turns
    turns = call(agent.history(thread.thread_id, end - window.first + 1, before=end + 1))
    return window, turns, call(agent.threads.result(thread.thread_id)) if end < thread.turns else turns[-1]


def _conversation(site: Site, window: Window, turns: list[Result], last: Result, read_at: float) -> None:
    with st.container():
        if earlier := window.first - 1:
            wider = Window(max(window.first - TURNS_AT_ONCE, 1), window.last, window.first)
            st.button(f"Show earlier turns ({earlier})", type="tertiary", on_click=keep("window", wider))
    feedback = {given.run_id: given for given in site.runner.call(site.runner.agent.feedback.find(last.thread_id))}
    steering = site.runner.call(site.runner.agent.threads.steering(last.thread_id))
    for result in turns:
        with st.container(key=f"turn-{result.run_id}", gap="xsmall"):
            if result.turn == window.focus:
                show_live("focus", f"focus-{result.run_id}", result=result)
            typed = [one for one in steering if one.turn == result.turn]
            draw_turn(site, result, feedback.get(result.run_id), typed, last, read_at)
    if (later := last.turn - turns[-1].turn) > 0:
        wider = Window(window.first, turns[-1].turn + TURNS_AT_ONCE if later > TURNS_AT_ONCE else None, window.focus)
        st.button(f"Show later turns ({later})", type="tertiary", on_click=keep("window", wider))


@st.fragment(run_every=WATCH_SECONDS)
def _watch(site: Site, thread: str, shown: object) -> None:
    """Another tab or the command line may move the thread on, and anyone may change a file that a card shows."""
    with suppress(InputError):
        if _state_of(site, site.runner.call(site.runner.agent.threads.result(thread))) == shown:
            return
    st.rerun()


def _state_of(site: Site, result: Result) -> object:
    return result.run_id, result.status, [card.version for card in cards_of(site.runner, result, 0).values()]


PAGE = Page("Chat", "forum", draw, order=0, for_members=True)
