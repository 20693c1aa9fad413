"""Has the model rate candidates for a goal."""

from forethought.models.cascade import Models
from forethought.prompts import render
from forethought.state.operations import Candidate
from forethought.state.shapes import object_of

AT_ONCE = 10
# Asked for a bare number, a small model gives every operation the highest.
RATINGS = ["unrelated", "barely related", "useful", "needed"]
_RATING = object_of({"does": {"type": "string"}, "for_the_goal": {"type": "string", "enum": RATINGS}})


async def rate_candidates(models: Models, goal: str, candidates: list[Candidate]) -> dict[str, int | None]:
    ratings: dict[str, int | None] = {}
    for start in range(0, len(candidates), AT_ONCE):
        some = candidates[start : start + AT_ONCE]
        schema = object_of({one.name: _RATING for one in some})
        reply = await models.fill(render("rate", goal=goal, candidates=some), schema)
        ratings |= {one.name: _rating(reply[one.name]) for one in some}
    return ratings


def _rating(given: object) -> int | None:
    word = given.get("for_the_goal") if isinstance(given, dict) else None
    return RATINGS.index(word) if word in RATINGS else None
