"""The recipes that the server's home holds."""

from pathlib import Path

from fastapi import APIRouter
from pydantic import BaseModel

from forethought import Parameter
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
    valid = (recipe for recipe in await me.recipes.list() if not recipe.error)
    return [Recipe(name=Path(recipe.file).stem, **dict(recipe)) for recipe in valid]
