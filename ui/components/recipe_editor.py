"""Changing a recipe: its name, its parameters and its text, and deleting it."""

from pathlib import Path
from typing import Any, get_args

import streamlit as st

from forethought import InputError, Parameter, RecipeInfo
from forethought.ui.components.actions import confirmed
from forethought.ui.components.forms import Form, Values, form
from forethought.ui.markup import counted
from forethought.ui.site import Site
from forethought.ui.visit import Outcome

_TYPES = get_args(Parameter.model_fields["input_type"].annotation)


def draw_recipe_editor(site: Site, recipe: RecipeInfo) -> None:
    call, recipes, file = site.runner.call, site.runner.agent.recipes, recipe.file
    text = call(recipes.text(file))
    drawn: dict[str, Form] = {}

    def refuse_to_lose(*parts: str) -> None:
        for part in parts:
            if part in drawn and drawn[part].values().changed:
                raise InputError(f"You have changed the {part}. Save or undo that first.")

    def saved() -> str:
        return "Saved." + " This version needs its permissions granted anew." * bool(call(recipes.grants(file)))

    def rename(values: Values) -> None:
        refuse_to_lose("parameters", "text")
        grants, path = call(recipes.grants(file)), call(recipes.rename(file, values["name"]))
        anew = " It needs its permissions granted anew." * bool(grants)
        site.visit.greeting = Outcome(f"Renamed. Its file is {path.name}.{anew}")
        site.go("recipes", file=str(path))

    def save_parameters(values: Values) -> str:
        refuse_to_lose("text")
        changes: dict[str, dict[str, Any]] = {}
        for field, value in values.changed.items():
            place, _, name = field.partition(".")
            key = recipe.parameters[int(place)].key
            changes.setdefault(key, {})[name] = value.strip() if name == "key" else value
            if name == "default":
                changes[key] |= {"default": value or None, "requirement": "optional" if value else "required"}
        call(recipes.edit_parameters(file, changes))
        return saved()

    def save_text(values: Values) -> str:
        call(recipes.edit(file, values["text"], values.began["text"]))
        return saved()

    with st.container():
        if not recipe.error:
            with form(f"rename-{file}") as fields:
                hint = "A parameter's name in capitals stands for its value in the title of a run."
                fields.text("name", "Name", recipe.title, hint=hint)
                fields.submit("Rename", rename)
        if recipe.parameters:
            st.subheader("Parameters", anchor=False)
            with form(f"parameters-{file}", live=True) as fields:
                drawn["parameters"] = fields
                for place, one in enumerate(recipe.parameters):
                    with st.grid(min_column_width=180):
                        _parameter_fields(fields, place, one)
                with st.container(horizontal=True):
                    fields.submit("Save the parameters", save_parameters)
                    fields.submit("Undo", lambda values: None, type="tertiary")
    st.subheader("Text", anchor=False)
    with form(f"text-{file}", live=True) as fields:
        drawn["text"] = fields
        hint = "All of the file. Add or remove a parameter here, and write it as {{ name }} where it belongs."
        fields.area("text", "The recipe's text", text, height=360, hint=hint, also=[""], label_visibility="collapsed")
        with st.container(horizontal=True):
            fields.submit("Save the text", save_text, type="primary")
            fields.submit("Undo", lambda values: None, type="tertiary")


def _parameter_fields(fields: Form, place: int, one: Parameter) -> None:
    """They go by its place, which a rename does not change."""

    def text(name: str, label: str, stored: str, placeholder: str = "") -> None:
        field = fields.area if "\n" in stored else fields.text
        field(f"{place}.{name}", label, stored, placeholder=placeholder, also=[f"{one.key}.{name}"])

    text("key", "Parameter", one.key)
    fields.choice(f"{place}.input_type", "Type", _TYPES, one.input_type)
    text("default", "Default", one.default or "", "None: it is required")
    text("description", "Description", one.description)


def draw_deletion(site: Site, recipe: RecipeInfo) -> None:
    call, recipes, name = site.runner.call, site.runner.agent.recipes, Path(recipe.file).name

    def warning() -> str:
        if users := call(recipes.users(recipe.file)):
            raise InputError(f"{name} cannot be deleted while it is used by {', '.join(users)}.")
        also = f", with its {counted(grants, 'grant')}" if (grants := call(recipes.grants(recipe.file))) else ""
        return f"{recipe.file} goes for good{also}. Its threads stay."

    def delete() -> None:
        call(recipes.delete(recipe.file))
        site.visit.greeting = Outcome(f"{name} is deleted.")
        site.go("recipes")

    confirmed("Delete", f"recipe-{recipe.file}", warning, "Delete this recipe", delete, icon=":material/delete:")
