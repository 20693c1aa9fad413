"""Has the model rate candidates for a goal."""

from forethought.models.cascade import Models
from forethought.prompts import render
from forethought.state.operations import Candidate
from forethought.state.shapes import object_of

AT_ONCE = 10
RATINGS = [0, 1, 2, 3]


async def rate_candidates(models: Models, goal: str, candidates: list[Candidate]) -> dict[str, int | None]:
    ratings: dict[str, int | None] = {}
    for start in range(0, len(candidates), AT_ONCE):
        some = candidates[start : start + AT_ONCE]
        schema = object_of({one.name: {"type": "integer", "enum": RATINGS} for one in some})
        reply = await models.fill(render("rate", goal=goal, candidates=some), schema)
        ratings |= {one.name: int(reply[one.name]) if reply[one.name] in RATINGS else None for one in some}
    return ratings
