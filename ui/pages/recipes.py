"""The recipes of the workspace and the home, each with a form for its parameters."""

from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from forethought import Grant, InputError, RecipeInfo
from forethought.state.event import new_id
from forethought.text.display import one_line
from forethought.ui.components.actions import draw_outcome
from forethought.ui.components.choices import choice_in_address, draw_tabs
from forethought.ui.components.composer import AUTO_LABEL
from forethought.ui.components.forms import Form, Values, form
from forethought.ui.components.html import callout, show
from forethought.ui.components.parameters import draw_parameters, params_in
from forethought.ui.components.recipe_editor import draw_deletion, draw_recipe_editor
from forethought.ui.markup import counted
from forethought.ui.site import Page, Site
from forethought.ui.visit import PAGE as TOP

_AUTO = "auto"


def draw(site: Site) -> None:
    recipes = {one.file: one for one in site.runner.call(site.runner.agent.recipes.list())}
    labels = {file: f"{one_line(one.title or 'Not valid', 70)} · {_place(site, file)}" for file, one in recipes.items()}
    with st.container(width=900):
        st.title("Recipes", anchor=False)
        draw_outcome(TOP)
        if not recipes:
            folder = site.runner.agent.settings.workspace / "recipes"
            own = f"Put files in {folder}, or save a thread as one from its menu."
            callout(f"There are no recipes yet. {'Whoever runs the server adds them.' if site.member else own}", "info")
            return
        # The first stays the one in view when another file appears before it.
        first = site.visit.kept["first"] = (
            known if (known := site.visit.kept.get("first")) in recipes else next(iter(recipes))
        )
        with st.container(horizontal=True, vertical_alignment="bottom"):
            if (file := choice_in_address("Recipe", "file", labels, first)) and not site.member:
                draw_deletion(site, recipes[file])
        if file is None:
            callout("That recipe has been renamed or deleted. Choose another.", "warn")
        elif site.member:
            _recipe(site, recipes[file])
        else:
            draw_outcome(f"recipe-{file}")
            draw_tabs({"Use it": partial(_recipe, site), "Edit": partial(draw_recipe_editor, site)}, recipes[file])


def _place(site: Site, file: str) -> str:
    if site.member:
        return Path(file).name
    settings = site.runner.agent.settings
    for root, name in ((settings.home, "home/"), (settings.workspace, "")):
        if Path(file).is_relative_to(root):
            return f"{name}{Path(file).relative_to(root)}"
    return file


def _recipe(site: Site, recipe: RecipeInfo) -> None:
    if recipe.error:
        raise InputError(recipe.error)
    runner, recipes, kept = site.runner, site.runner.agent.recipes, site.visit.kept
    params = partial(params_in, parameters=recipe.parameters, workspace=runner.agent.settings.workspace)

    def run(values: Values) -> None:
        how = {"recipe": recipe.file, "params": params(values), "auto": values[_AUTO]}
        runner.launch(thread := new_id(), partial(runner.agent.run, "", thread, **how))
        site.go("chat", thread=thread)

    def preview(values: Values) -> None:
        kept["preview"] = (recipe, dict(values)), runner.call(recipes.render(recipe.file, params(values)))

    badges = {"fixed plan" if recipe.has_plan else "planned by the model": "info"}
    note = counted(len(recipe.parameters), "parameter")
    with st.container():
        show("item", text=recipe.description, detail="", badges=badges, note=note, outcome=None, is_gone=False)
        for notice in recipe.notices:
            callout(notice, "warn")
    with form(f"run-{recipe.file}", live=True) as fields:
        with st.container():
            held = draw_parameters(fields, recipe.parameters)
        held |= {_AUTO: fields.switch(_AUTO, AUTO_LABEL, False)}
        with st.container(horizontal=True, gap="xsmall"):
            fields.submit("Run", run, resets=False, type="primary", icon=":material/play_arrow:")
            fields.submit("Preview", preview, resets=False)
        with st.container():
            _permissions(site, recipe, fields, held)
    of, rendered = kept.get("preview", (None, None))
    if of == (recipe, held):
        st.json(rendered)


def _permissions(site: Site, recipe: RecipeInfo, fields: Form, held: dict[str, Any]) -> None:
    call, recipes = site.runner.call, site.runner.agent.recipes

    def asked_with(values: dict[str, Any]) -> Grant:
        params = params_in(values, recipe.parameters, site.runner.agent.settings.workspace)
        return call(recipes.permissions(recipe.file, params))

    try:
        shown = asked_with(held)
    except InputError:
        # Run and Preview say what a field lacks.
        return

    def grant(values: Values) -> str:
        if (asked := asked_with(values)).version != shown.version:
            raise InputError("The recipe has changed since it was shown, so nothing was granted. Look at it again.")
        call(recipes.grant(asked))
        return "Granted:\n" + "\n".join(asked.meanings)

    def revoke(values: Values) -> str:
        call(recipes.revoke(asked := asked_with(values)))
        return "Revoked:\n" + "\n".join(asked.meanings)

    def revoke_all(values: Values) -> str:
        call(recipes.revoke(recipe.file))
        return "Every grant of this recipe is revoked."

    if not shown.meanings:
        return
    with st.container(border=True, key="permissions"):
        show("permissions", asked=shown)
        if site.member:
            return
        with st.container(horizontal=True, gap="xsmall"):
            fields.submit("Grant for this version", grant, resets=False)
            if shown.granted:
                fields.submit("Revoke", revoke, resets=False)
            if (grants := call(recipes.grants(recipe.file))) > shown.granted:
                fields.submit(f"Take back all its grants ({grants})", revoke_all, resets=False, type="tertiary")


PAGE = Page("Recipes", "menu_book", draw, order=4, for_members=True)
