"""What is remembered and what has been learned, to read, add to and delete."""

import streamlit as st

from forethought import Memory
from forethought.ui.components.downloads import offer
from forethought.ui.components.html import callout, errors_shown
from forethought.ui.components.items import act, item, shown_count, some
from forethought.ui.components.model_form import save_changes
from forethought.ui.components.tabs import draw_tabs
from forethought.ui.markup import ago, counted
from forethought.ui.runner import Runner
from forethought.ui.site import Page, Site

_KINDS = {"All": None, "Notes": "note", "Facts": "fact", "Causes": "cause", "Episodes": "episode"}


def draw(site: Site) -> None:
    with st.container(width=900):
        st.title("Memory", anchor=False)
        if not site.runner.call(site.runner.agent.setup.settings()).memory.enabled:
            callout("Memory is switched off, so runs neither add to it nor recall it.", "warn")
        draw_tabs({"Memories": _memories, "Profile": _profile, "Plans": _plans, "Prompts": _prompts}, site)


def _memories(site: Site) -> None:
    call, memory = site.runner.call, site.runner.agent.memory
    with (
        st.form("remember", clear_on_submit=True, border=False),
        st.container(horizontal=True, vertical_alignment="bottom"),
    ):
        text = st.text_input("Something to remember")
        if st.form_submit_button("Remember", type="primary"):
            with errors_shown():
                call(memory.add(text))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        query = st.text_input("Search memories", placeholder="By meaning or by keyword").strip()
        chosen = st.segmented_control("Kind", _KINDS, default="All", required=True, label_visibility="collapsed")
    kind = _KINDS[chosen or "All"]
    found: list[Memory]
    if query:
        found = [hit for hit in call(memory.search(query, 50)) if kind in (None, hit.kind)]
    else:
        found = call(memory.list(kind, shown_count("memories") + 1))  # type: ignore[arg-type]
    for one in some(found, "memories", "Nothing was found." if query else "Nothing is remembered yet."):
        _memory(site, one)


def _memory(site: Site, one: Memory) -> None:
    memory, key = site.runner.agent.memory, f"memory-{one.id}"
    history = site.runner.call(memory.history(one.id)) if one.subject else []
    before = [f"Before: {text}" for text in dict.fromkeys(old.text for old in history if old.text != one.text)]
    badges = {one.kind: "info"} | ({"untrusted": "warn"} if one.untrusted else {})
    note = f"{ago(one.at)} · source: {one.source}" + f" · confidence {one.confidence:.0%}" * (one.confidence < 1)
    with item(key, one.text, "\n".join(filter(None, [one.detail, *before])), badges, note):
        if one.thread_id and st.button("Trace", key=f"trace-{key}", type="tertiary"):
            turns = site.runner.call(site.runner.agent.history(one.thread_id))
            site.go(
                "trace", thread=one.thread_id, turn=next((str(t.turn) for t in turns if t.run_id == one.run_id), "")
            )
        act(site, "Forget", key, memory.forget, one.id)


def _profile(site: Site) -> None:
    runner, memory = site.runner, site.runner.agent.memory
    if not site.member:
        _persona(runner)
    with (
        st.form("prefer", clear_on_submit=True, border=False),
        st.container(horizontal=True, vertical_alignment="bottom"),
    ):
        name = st.text_input("Preference", placeholder="style", width=160)
        value = st.text_input("Its value", placeholder="concise")
        if st.form_submit_button("Set", type="primary"):
            with errors_shown():
                runner.call(memory.set_preference(name.strip(), value))
    for name, value in some(list(runner.call(memory.profile()).items()), "profile", "No preference is set."):
        with item(f"preference-{name}", f"{name}: {value}"):
            act(site, "Remove", f"preference-{name}", memory.set_preference, name)


def _persona(runner: Runner) -> None:
    current = (runner.call(runner.agent.setup.settings()).persona or "").lower() or None
    personas = [None, *runner.call(runner.agent.setup.personas())]
    persona = st.selectbox("Persona", personas, personas.index(current), format_func=lambda name: name or "None")
    if persona != current:
        save_changes(runner, {"persona": persona})


def _plans(site: Site) -> None:
    call, learning = site.runner.call, site.runner.agent.learning
    for plan in some(call(learning.plans()), "plans", "A plan that works is kept here, and reused for its like."):
        steps = [step.tool for step in plan.plan.steps] + ["the model plans the rest"] * plan.plan.open
        badges = {"retired": "bad"} if plan.retired else {f"reused {counted(plan.uses, 'time')}": "good"}
        with item(f"plan-{plan.id}", plan.shape, " → ".join(steps), badges, plan.retired or ""):
            if not plan.plan.open:
                offer("Plan file", call(learning.plan_file(plan.id)), "plan.yaml", f"file-{plan.id}", "tertiary")
            act(site, "Forget", f"plan-{plan.id}", learning.forget_plan, plan.id)


def _prompts(site: Site) -> None:
    learning = site.runner.agent.learning
    if not site.member:
        st.caption("Add, propose and try variants with `forethought prompts`.")
    for one in site.runner.call(learning.variants()):
        key, record = f"{one.prompt}-{one.label}", f"reward {one.mean_reward or 0:.2f} over {counted(one.runs, 'run')}"
        badges = {one.prompt: "info", "pinned" if one.pinned else one.status: "good"}
        with item(key, one.label, one.text, badges, record if one.runs else ""):
            if one.status != "candidate":
                label = None if one.pinned else one.label
                act(site, "Unpin" if one.pinned else "Pin", key, learning.pin_variant, one.prompt, label)
            if one.version:
                act(site, "Remove", key, learning.remove_variant, one.name)


PAGE = Page("Memory", "psychology", draw, order=30, for_members=True)
