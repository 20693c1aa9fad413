"""What runs at set times, and how it went."""

import time
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from forethought import RecipeInfo, Schedule
from forethought.errors import faulty
from forethought.state.background import NO_WORKER, local_time
from forethought.text.display import one_line
from forethought.ui.components.composer import AUTO_LABEL
from forethought.ui.components.forms import Values, form
from forethought.ui.components.html import callout, errors_shown, now, show, when
from forethought.ui.components.items import Row, rows
from forethought.ui.components.parameters import draw_parameters, params_in
from forethought.ui.markup import counted
from forethought.ui.site import Page, Site

REFRESH_SECONDS = 3
HISTORY = 20
# For so long after Run now, another asks first.
JUST_RUN_SECONDS = 60
_TONES = {"done": "good", "failed": "bad", "retrying": "bad", "refused": "bad", "running": "info", "queued": "info"}


def draw(site: Site) -> None:
    with st.container(width=900):
        st.title("Schedules", anchor=False)
        recipes = {one.file: one for one in site.runner.call(site.runner.agent.recipes.list())}
        _schedules(site, recipes)
        with st.expander("Add a schedule", key="adding"), errors_shown():
            _add(site, {file: one for file, one in recipes.items() if not one.error})


@st.fragment(run_every=REFRESH_SECONDS)
def _schedules(site: Site, recipes: dict[str, RecipeInfo]) -> None:
    call, schedules = site.runner.call, site.runner.agent.schedules
    found = call(schedules.list())
    with st.container():
        if found and not call(schedules.has_worker()):
            callout(NO_WORKER, "warn")
    for schedule, row in rows(site, "schedule", found, lambda one: one.name, "Nothing is scheduled yet."):
        with st.container(gap="xxsmall"), errors_shown():
            _schedule(site, schedule, row, recipes.get(schedule.recipe or ""))


def _schedule(site: Site, one: Schedule, row: Row, recipe: RecipeInfo | None) -> None:
    call, schedules, name, kept = site.runner.call, site.runner.agent.schedules, one.name, site.visit.kept
    if not row.is_gone:
        kept[f"history-{name}"] = call(schedules.last_run(name)), call(schedules.history(name, HISTORY))
    last, history = kept[f"history-{name}"]
    badges = {one.timing: "info"} | ({"paused": "warn"} if one.paused else {})
    badges |= {"auto": "info"} if one.auto else {}
    badges |= {f"last: {last.status}": _TONES.get(last.status, "warn")} if last else {}
    badges |= {"recipe not valid": "bad"} if recipe and recipe.error else {}
    lines = [f"{recipe.title} · {Path(recipe.file).name}" if recipe and recipe.title else one.subject]
    lines += [", ".join(f"{key}: {one_line(value, 60)}" for key, value in one.params.items())] * bool(one.params)
    lines += [one_line(last.detail, 200)] if last and _TONES.get(last.status) == "bad" else []

    def run_now() -> str:
        site.runner.launch(f"schedule {name}", partial(schedules.run_now, name))
        kept[f"started-{name}"] = time.time()
        return f"Started at {now()}."

    def removal() -> str:
        waiting = [one for one in call(schedules.history(name, 10_000)) if one.status == "waiting"]
        cancelled = f" It has {counted(len(waiting), 'waiting run')}, which will be cancelled." * bool(waiting)
        return f"The schedule and its history go for good.{cancelled} Its threads stay until they expire."

    with row.showing(
        name, "\n".join(lines), badges, f"next at {local_time(one, one.next_due)}" if one.next_due else ""
    ):
        if time.time() - (started := kept.get(f"started-{name}", 0)) < JUST_RUN_SECONDS:
            row.confirm("Run now", lambda: f"You started it at {when(started)}.", "Run it once more", run_now)
        else:
            row.act("Run now", run_now)
        if one.paused:
            row.call("Resume", "Resumed.", schedules.resume, name)
        else:
            row.call("Pause", "Paused.", schedules.pause, name)
        remove = row.saying(f"The schedule {name} is removed.", schedules.remove, name)
        row.confirm("Remove", removal, "Remove it and its history", remove)
    with st.expander("History", key=f"{'lost' if row.is_gone else 'its'}-history-{name}", type="compact"):
        show("firings", rows=[(firing, local_time(one, firing.due)) for firing in history], tones=_TONES)


def _add(site: Site, recipes: dict[str, RecipeInfo]) -> None:
    call, agent = site.runner.call, site.runner.agent
    labels = {"": "A request in words"} | {f: f"{one_line(r.title, 70)} · {Path(f).name}" for f, r in recipes.items()}

    def add(values: Values) -> str:
        timing = values["every"].strip()
        if (values["recipe"] or None) != (file or None):
            raise faulty("recipe", "has changed. Look at its fields, and add it then.")
        if not timing:
            raise faulty("every", "needs an interval or a cron line.")
        if not (file or values["request"].strip()):
            raise faulty("request", "is empty.")
        is_cron = len(timing.split()) > 4 or "*" in timing or "@" in timing
        given: dict[str, Any] = {"cron" if is_cron else "every": timing}
        given["auto"] = values["auto"]
        if file:
            given |= {"recipe": file, "params": params_in(values, recipes[file].parameters, agent.settings.workspace)}
        name, request = values["name"].strip(), "" if file else values["request"]
        added = call(agent.schedules.add(name, request, timezone=values["timezone"].strip(), **given))
        return f"{name} is added. It first runs at {local_time(added, added.next_due or 0)}."

    with form("add-schedule", live=True) as fields:
        file = fields.choice("recipe", "What to run", list(labels), "", format_func=lambda one: labels.get(one, one))
        fields.text("name", "Name", placeholder="nightly-report")
        with st.container():
            if file:
                draw_parameters(fields, recipes[file].parameters)
            else:
                fields.area("request", "Request", persist_state="page")
        timing, zone = st.columns([2, 1])
        with timing:
            hint = "An interval such as 15m, or a cron line such as 0 7 * * mon-fri"
            fields.text("every", "When", hint=hint, also=["cron"])
        with zone:
            fields.text("timezone", "Time zone", st.context.timezone or "UTC")
        fields.switch("auto", AUTO_LABEL, False)
        fields.submit("Add", add, type="primary")


PAGE = Page("Schedules", "schedule", draw, order=5, for_members=True)
