"""What is remembered and what has been learned, to read, add to and delete."""

from functools import partial
from typing import Any

import streamlit as st

from forethought import Memory
from forethought.errors import faulty
from forethought.text.display import one_line
from forethought.ui.components.actions import offer
from forethought.ui.components.choices import draw_tabs
from forethought.ui.components.forms import Values, form
from forethought.ui.components.html import callout, errors_shown, now
from forethought.ui.components.items import Row, rows, shown_count
from forethought.ui.components.settings_forms import save_settings
from forethought.ui.markup import ago, counted
from forethought.ui.runner import Runner
from forethought.ui.site import Page, Site

MOST_HITS = 100
LISTED_IN_A_WARNING = 8
_KINDS: dict[str, Any] = {"All": None, "Notes": "note", "Facts": "fact", "Causes": "cause", "Episodes": "episode"}


def draw(site: Site) -> None:
    with st.container(width=900):
        st.title("Memory", anchor=False)
        with st.container(), errors_shown():
            if not site.runner.call(site.runner.agent.setup.settings()).memory.enabled:
                callout("Memory is switched off, so runs neither add to it nor recall it.", "warn")
        draw_tabs({"Memories": _memories, "Profile": _profile, "Plans": _plans, "Prompts": _prompts}, site)


def _memories(site: Site) -> None:
    call, memory, kept = site.runner.call, site.runner.agent.memory, site.visit.kept

    def remember(values: Values) -> str:
        kept["added"] = call(memory.add(values["text"])).id
        return f"Remembered: {one_line(values['text'], 80)}"

    with form("remember") as fields:
        fields.text("text", "Something to remember", also=[""])
        fields.submit("Remember", remember, type="primary")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        query = st.text_input("Search memories", placeholder="By meaning or by keyword", key="memory-search").strip()
        look: dict[str, Any] = {
            "required": True,
            "label_visibility": "collapsed",
            "key": "kind",
            "bind": "query-params",
        }
        kind = _KINDS[st.segmented_control("Kind", _KINDS, default="All", **look) or "All"]
    # A new note makes it another list, with that note first.
    name = f"memory:{kind}:{kept.get('added')}:{query}"
    if kept.get("listed", name) != name:
        kept.pop(f"list-{kept['listed']}", None)
    kept["listed"] = name
    found: list[Memory]
    if query:
        found = [*call(memory.search(query, MOST_HITS, kind=kind, related=True))]
    else:
        found = call(memory.list(kind, 2 * shown_count(name) + 1))
    if_none = "Nothing was found." if query or kind else "Nothing is remembered yet."
    for one, row in rows(site, name, found, lambda one: one.id, if_none):
        with errors_shown():
            _memory(site, one, row)


def _memory(site: Site, one: Memory, row: Row) -> None:
    call, memory = site.runner.call, site.runner.agent.memory
    history = call(memory.history(one.id)) if one.subject and not row.is_gone else []
    before = [f"Before: {text}" for text in dict.fromkeys(old.text for old in history if old.text != one.text)]
    badges = {one.kind: "info"} | ({"untrusted": "warn"} if one.untrusted else {})
    note = f"{ago(one.at)} · source: {one.source}" + f" · confidence {one.confidence:.0%}" * (one.confidence < 1)

    def open_trace() -> None:
        turns = call(site.runner.agent.history(str(one.thread_id)))
        site.go(
            "trace", thread=str(one.thread_id), turn=next((str(t.turn) for t in turns if t.run_id == one.run_id), "")
        )

    def warning() -> str:
        others = [gone for gone in call(memory.forget(one.id, dry_run=True)) if gone.id != one.id]
        lines = [f"• {gone.kind}: {one_line(gone.text, 80)}" for gone in others[:LISTED_IN_A_WARNING]]
        lines += [f"• and {len(others) - len(lines):,} more"] * (len(others) > len(lines))
        turn = "Any plan learned from its turn goes too, and the model no longer sees that turn. The thread stays."
        return "\n".join(
            ["These go with it:" if others else "No other memory goes with it.", *lines, *[turn] * bool(one.run_id)]
        )

    def forget() -> str:
        others = len(call(memory.forget(one.id))) - 1
        return f"Forgotten, and {others:,} more with it." if others else "Forgotten."

    def forget_if_alone() -> str | None:
        if len(call(memory.forget(one.id, dry_run=True))) == 1:
            return forget()
        site.visit.kept[f"has-more-{one.id}"] = True
        st.session_state[f"ask-Forget-{row.key}"] = True
        return None

    with row.showing(one.text, "\n".join(filter(None, [one.detail, *before])), badges, note):
        if one.thread_id:
            row.act("Trace", open_trace)
        if one.run_id or before or site.visit.kept.get(f"has-more-{one.id}"):
            row.confirm("Forget", warning, "Forget it", forget)
        else:
            row.act("Forget", forget_if_alone)


def _profile(site: Site) -> None:
    call, memory = site.runner.call, site.runner.agent.memory
    with st.container(), errors_shown():
        if not site.member:
            _persona(site.runner)

    def prefer(values: Values) -> str:
        if not values["value"].strip():
            raise faulty("value", "is empty. To take a preference away, press its Remove.")
        call(memory.set_preference(name := values["name"].strip(), values["value"]))
        return f"You set your preference for {name.lower()} at {now()}."

    with form("prefer") as fields:
        name, value = st.columns([1, 3])
        with name:
            fields.text("name", "Preference", placeholder="style")
        with value:
            fields.text("value", "Its value", placeholder="concise", also=[""])
        fields.submit("Set", prefer, type="primary")
    profile = list(call(memory.profile()).items())
    for (key, text), row in rows(site, "preference", profile, lambda one: one[0], "No preference is set."):
        with row.showing(f"{key}: {text}"):
            row.call("Remove", f"Your preference for {key} is removed.", memory.set_preference, key)


def _persona(runner: Runner) -> None:
    settings = runner.call(runner.agent.setup.settings())
    names, current = ["", *runner.call(runner.agent.setup.personas())], (settings.persona or "").lower()

    def choose(values: Values) -> Any:
        return save_settings(runner, {"persona": values["persona"] or None})

    with form("persona", live=True) as fields:
        fields.choice(
            "persona", "Persona", names, current, format_func=lambda name: name or "None", save=choose, also=[""]
        )
    for message in (message for message in settings.ignored if message.startswith("Ignored the persona")):
        callout(message, "warn")


def _plans(site: Site) -> None:
    call, learning = site.runner.call, site.runner.agent.learning
    if_none = "A plan that works is kept here, and reused for its like."
    for plan, row in rows(site, "plan", call(learning.plans()), lambda one: one.id, if_none):
        steps = [step.tool for step in plan.plan.steps] + ["the model plans the rest"] * plan.plan.open
        badges = {"retired": "bad"} if plan.retired else {f"reused {counted(plan.uses, 'time')}": "good"}
        with row.showing(plan.shape, " → ".join(steps), badges, plan.retired or ""):
            if not (plan.plan.open or row.is_gone):
                offer("Plan file", call(learning.plan_file(plan.id)), "plan.yaml", f"file-{plan.id}", "tertiary")
            row.call("Forget", "The plan is forgotten.", learning.forget_plan, plan.id)


def _prompts(site: Site) -> None:
    learning = site.runner.agent.learning
    if not site.member:
        st.caption("Add, propose and try variants with `forethought prompts`.")
    variants = site.runner.call(learning.variants())
    for one, row in rows(site, "variant", variants, lambda one: f"{one.prompt}-{one.label}", ""):
        record = f"reward {one.mean_reward or 0:.2f} over {counted(one.runs, 'run')}"
        badges = {one.prompt: "info", "pinned" if one.pinned else one.status: "good"}
        with row.showing(one.label, one.text, badges, record if one.runs else ""):
            if one.pinned:
                row.call("Unpin", "Unpinned.", learning.pin_variant, one.prompt, None)
            elif one.status != "candidate":
                row.call("Pin", "Pinned.", learning.pin_variant, one.prompt, one.label)
            if one.version:
                versions = counted(sum(other.name == one.name for other in variants), "version")
                warning = partial("{} goes for good, with its {} and their records.".format, one.name, versions)
                row.confirm("Remove", warning, "Remove it", row.saying("Removed.", learning.remove_variant, one.name))


PAGE = Page("Memory", "psychology", draw, order=30, for_members=True)
