"""The recipes of the workspace and the home, each with a form for its parameters."""

import uuid
from functools import partial
from pathlib import Path

import streamlit as st

from forethought.agent.recipes import Grant, RecipeInfo
from forethought.display import one_line
from forethought.state.event import new_id
from forethought.ui.components.html import callout, errors_shown, show
from forethought.ui.components.parameters import draw_parameters
from forethought.ui.markup import counted
from forethought.ui.site import Page, Site


def draw(site: Site) -> None:
    recipes = {one.file: one for one in site.runner.call(site.runner.agent.recipes.list())}
    with st.container(width=900):
        st.title("Recipes", anchor=False)
        if not recipes:
            folder = site.runner.agent.settings.workspace / "recipes"
            own = f"Put files in {folder}, or save a thread as one from its menu."
            advice = "Whoever runs the server adds them." if site.member else own
            callout(f"There are no recipes yet. {advice}", "info")
            return
        labels = {
            file: f"{one_line(one.title or 'Not valid', 70)} · {_place(site, file)}" for file, one in recipes.items()
        }
        named = st.query_params.get("file", "")
        file = st.selectbox(
            "Recipe", list(recipes), list(recipes).index(named) if named in recipes else 0, labels.__getitem__
        )
        if (recipe := recipes[file]).error:
            callout(recipe.error)
        else:
            _recipe(site, recipe)


def _place(site: Site, file: str) -> str:
    if site.member:
        return Path(file).name
    root = site.runner.agent.settings.workspace
    return str(Path(file).relative_to(root) if Path(file).is_relative_to(root) else file)


def _recipe(site: Site, recipe: RecipeInfo) -> None:
    runner, recipes = site.runner, site.runner.agent.recipes
    badges = {"fixed plan" if recipe.has_plan else "planned by the model": "info"}
    show("item", text=recipe.description, detail="", badges=badges, note=counted(len(recipe.parameters), "parameter"))
    for notice in recipe.notices:
        callout(notice, "warn")
    with st.form(f"recipe-{recipe.file}"):
        params = draw_parameters(recipe.parameters, recipe.file, runner.agent.settings.workspace)
        with st.container(horizontal=True, gap="xsmall"):
            runs = st.form_submit_button("Run", type="primary", icon=":material/play_arrow:")
            previews = st.form_submit_button("Preview")
    missing = [one.key for one in recipe.parameters if one.key not in params and one.default is None]
    if missing:
        if runs or previews:
            callout(f"Fill in {', '.join(missing)}.")
        return
    with errors_shown():
        if runs:
            thread = new_id()
            runner.launch(thread, partial(runner.agent.run, "", thread, recipe=recipe.file, params=params))
            site.go("chat", thread=thread)
        if previews:
            st.json(runner.call(recipes.render(recipe.file, params)))
        _permissions(site, runner.call(recipes.permissions(recipe.file, params)))


def _permissions(site: Site, asked: Grant) -> None:
    if not asked.rules:
        return
    call, recipes = site.runner.call, site.runner.agent.recipes
    with st.container(border=True, key="permissions"):
        show("permissions", asked=asked)
        if site.member:
            return
        # The key ties the button to what was shown, so a click does not grant a file that has changed meanwhile.
        key = uuid.uuid5(uuid.NAMESPACE_URL, asked.model_dump_json()).hex
        if st.button("Revoke" if asked.granted else "Grant for this version", key=key):
            call(recipes.revoke(asked.file) if asked.granted else recipes.grant(asked))
            st.rerun()


PAGE = Page("Recipes", "menu_book", draw, order=4, for_members=True)
