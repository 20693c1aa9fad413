"""Requests as files, in goose's format, and the recipes of sub-tasks."""

from forethought.recipes.api import Grant, RecipeInfo, Recipes, bind_file
from forethought.recipes.finding import find_recipe, recipe_files
from forethought.recipes.format import Parameter
from forethought.recipes.saving import recipe_of
from forethought.recipes.subtasks import child_recipe

__all__ = [
    "Grant",
    "Parameter",
    "RecipeInfo",
    "Recipes",
    "bind_file",
    "child_recipe",
    "find_recipe",
    "recipe_files",
    "recipe_of",
]
