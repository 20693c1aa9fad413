"""What can be done with a whole thread."""

import json
from collections import Counter
from collections.abc import Callable
from functools import partial

import streamlit as st

from forethought import Memory, Result, ThreadInfo
from forethought.errors import faulty
from forethought.text.display import one_line
from forethought.ui.components.actions import action, draw_outcome, offer
from forethought.ui.components.footer import fork
from forethought.ui.components.forms import Values, form
from forethought.ui.components.html import errors_shown, show
from forethought.ui.markup import counted
from forethought.ui.site import Site
from forethought.ui.visit import Outcome


def draw_thread_menu(site: Site, thread: ThreadInfo, last: Result) -> None:
    call, threads, thread_id = site.runner.call, site.runner.agent.threads, thread.thread_id

    def rename(values: Values) -> str:
        call(threads.rename(thread_id, values["title"]))
        return "Renamed."

    def export() -> None:
        exported = json.dumps(call(threads.export(thread_id)), indent=2)
        offer("As JSON", exported, "thread.json", f"json-{thread_id}", "secondary")

    folds: dict[str, tuple[str, Callable[[], None]]] = {
        "Save as a recipe": ("menu_book", partial(_recipe_form, site, last)),
        "Export": ("download", export),
        "Delete": ("delete", partial(_deletion, site, thread)),
    }
    # The key is the thread's own, so that the menu is closed on arriving at a fork.
    with st.popover("Thread", type="tertiary", key=f"menu-{thread_id}"), st.container(width=340, gap="xsmall"):
        with form(f"rename-{thread_id}") as fields:
            fields.text("title", "Title", thread.title, max_chars=200, also=[""])
            fields.submit("Rename", rename, icon=":material/edit:")
        action("Fork", "menu", partial(fork, site, thread_id), thread_id, icon=":material/call_split:")
        for label, (icon, draw) in list(folds.items())[bool(site.member) :]:
            with st.expander(label, icon=f":material/{icon}:", key=f"{icon}-{thread_id}", on_change="rerun") as fold:
                if fold.open:
                    with errors_shown():
                        draw()
        draw_outcome("menu")


def by_kind(memories: list[Memory]) -> str:
    return ", ".join(counted(number, kind) for kind, number in Counter(one.kind for one in memories).items())


def _recipe_form(site: Site, last: Result) -> None:
    call, recipes = site.runner.call, site.runner.agent.recipes
    turn = site.turn if site.turn and site.turn < last.turn else last.turn
    found = call(recipes.suggest(last.thread_id, turn))

    def save(values: Values) -> None:
        lines = [line.partition("=") for line in values["parameters"].splitlines() if line.strip()]
        chosen = {key.strip(): value.strip() for key, _, value in lines}
        if len(chosen) < len(lines) or not all(sign for _, sign, _ in lines):
            raise faulty("parameters", "Write one on each line, each with a name of its own, as in: who = Alice")
        parameters = chosen if "parameters" in values.changed else None
        path = call(
            recipes.save(last.thread_id, None, turn, name=values["name"].strip() or None, parameters=parameters)
        )
        site.visit.greeting = Outcome(f"Saved as {path.name}.")
        site.go("recipes", file=str(path))

    request = call(site.runner.agent.threads.result(last.thread_id, turn)).request
    with form(f"save-recipe-{last.thread_id}-{turn}") as fields:
        show("hint", text=f"Turn {turn}: {one_line(request, 200)}")
        fields.text("name", "Name", placeholder="Made from the request")
        listed = "\n".join(f"{key} = {value}" for key, value in found.items())
        hint = "The request's values that each run asks for, one on a line."
        fields.area("parameters", "Parameters", listed, placeholder="who = Alice", hint=hint)
        fields.submit("Save the recipe", save, type="primary")


def _deletion(site: Site, thread: ThreadInfo) -> None:
    call, threads = site.runner.call, site.runner.agent.threads

    def delete() -> None:
        call(threads.delete(thread.thread_id))
        site.visit.greeting, site.visit.looked_at = Outcome(f'The thread "{thread.title}" is deleted.'), None
        site.go("chat")

    memories = call(threads.memories(thread.thread_id))
    remembered = f"the memories that came from it ({by_kind(memories)})" if memories else "any memories from it"
    show(
        "plain",
        text=f"These go for good: its {counted(thread.turns, 'turn')} with their traces and feedback, {remembered}, "
        "the plans learned from it, and the means to undo its edits. Files and forks stay.",
    )
    action("Delete this thread", "menu", delete, f"{thread.thread_id}-{thread.turns}", type="primary")
