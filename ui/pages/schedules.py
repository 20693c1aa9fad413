"""What runs at set times, and how it went."""

from functools import partial
from pathlib import Path

import streamlit as st

from forethought import Firing, Schedule
from forethought.background.times import local_time
from forethought.display import one_line
from forethought.state.background import NO_WORKER
from forethought.ui.components.html import callout, errors_shown, show
from forethought.ui.components.items import act, item, some
from forethought.ui.components.parameters import draw_parameters
from forethought.ui.site import Page, Site

REFRESH_SECONDS = 3
HISTORY = 20
_TONES = {"done": "good", "failed": "bad", "refused": "bad", "running": "info", "queued": "info"}


def draw(site: Site) -> None:
    with st.container(width=900):
        st.title("Schedules", anchor=False)
        _schedules(site)
        with st.expander("Add a schedule"), errors_shown():
            _add(site)


@st.fragment(run_every=REFRESH_SECONDS)
def _schedules(site: Site) -> None:
    call, schedules = site.runner.call, site.runner.agent.schedules
    found = call(schedules.list())
    if found and not call(schedules.has_worker()):
        callout(NO_WORKER, "warn")
    for schedule in some(found, "schedules", "Nothing is scheduled yet."):
        with errors_shown():
            _schedule(site, schedule, call(schedules.history(schedule.name, HISTORY)))


def _schedule(site: Site, one: Schedule, history: list[Firing]) -> None:
    schedules, name = site.runner.agent.schedules, one.name
    badges = {one.timing: "info"} | ({"paused": "warn"} if one.paused else {})
    badges |= {f"last: {last.status}": _TONES.get(last.status, "warn") for last in history[:1]}
    note = "" if one.next_due is None else f"next at {local_time(one, one.next_due)}"
    with item(f"schedule-{name}", name, one.subject, badges, note):
        runs_now = st.button("Run now", key=f"now-{name}", type="tertiary")
        act(site, "Resume" if one.paused else "Pause", name, schedules.resume if one.paused else schedules.pause, name)
        with st.popover("Remove", type="tertiary", key=f"removal-{name}"):
            act(site, "Remove it and its history", name, schedules.remove, name)
    if runs_now:
        site.runner.launch(f"schedule {name}", partial(schedules.run_now, name))
        st.rerun()
    if history:
        with st.expander("History", key=f"history-{name}"):
            show("firings", rows=[(firing, local_time(one, firing.due)) for firing in history], tones=_TONES)


def _add(site: Site) -> None:
    call, agent = site.runner.call, site.runner.agent
    recipes = {one.file: one for one in call(agent.recipes.list()) if not one.error}
    labels = {"": "A request in words"} | {f: f"{one_line(r.title, 70)} · {Path(f).name}" for f, r in recipes.items()}
    file = st.selectbox("What to run", list(labels), format_func=labels.__getitem__)
    with st.form("add-schedule", border=False):
        name = st.text_input("Name", placeholder="nightly-report", max_chars=80).strip()
        if file:
            what = {"recipe": file, "params": draw_parameters(recipes[file].parameters, file, agent.settings.workspace)}
        else:
            what = {"request": st.text_area("Request")}
        with st.container(horizontal=True):
            when = st.text_input("When", placeholder="An interval such as 15m, or a cron line such as 0 7 * * mon-fri")
            zone = st.text_input("Time zone", st.context.timezone or "UTC", width=220).strip()
        if st.form_submit_button("Add", type="primary"):
            timing = {"cron" if len(when.split()) > 4 else "every": when.strip() or None}
            call(agent.schedules.add(name, **what, **timing, timezone=zone))  # type: ignore[arg-type]
            st.rerun()


PAGE = Page("Schedules", "schedule", draw, order=5, for_members=True)
