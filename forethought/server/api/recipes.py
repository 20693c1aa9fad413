"""The recipes that the server's home holds."""

from pathlib import Path

from fastapi import APIRouter
from pydantic import BaseModel

from forethought.agent.recipes import RecipeInfo
from forethought.recipes.format import Parameter
from forethought.server.api.access import Me

router = APIRouter(prefix="/recipes", tags=["recipes"])


class Recipe(BaseModel):
    name: str
    title: str
    description: str
    parameters: list[Parameter]


@router.get("")
async def list_recipes(me: Me) -> list[Recipe]:
    """Those that are valid. `POST /v1/runs` takes one by its name."""
    return [_shown(recipe) for recipe in await me.recipes.list() if not recipe.error]


@router.get("/{name}")
async def read_recipe(name: str, me: Me) -> Recipe:
    return _shown(await me.recipes.validate(name))


def _shown(recipe: RecipeInfo) -> Recipe:
    return Recipe(name=Path(recipe.file).stem, **dict(recipe))
