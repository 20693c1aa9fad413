"""The model's verdicts on finished work: on a phase's criterion, and on its own answer."""

from typing import NamedTuple

from forethought.planning.planner import Planner, Situation
from forethought.state.shapes import object_of

# Where the endpoint gives no log-probabilities, a verdict counts as this sure.
STATED = 0.85
_SCHEMA = object_of({"reason": {"type": "string"}, "yes": {"type": "boolean"}})


class Verdict(NamedTuple):
    yes: bool
    reason: str
    # That the right verdict is yes.
    chance: float


async def judge(planner: Planner, situation: Situation, criterion: str = "") -> Verdict:
    """With no criterion, the question is whether the answer is right and the request met."""
    await planner.open(situation)
    reply = await planner.models.fill(await planner.aside("judge", situation, criterion=criterion), _SCHEMA)
    yes = str(reply["yes"]).lower() in ("true", "yes")
    odds = [chance for token, chance in planner.models.odds.pop("judge", []) if token.strip() in ("true", "false")]
    sure = max(odds[-1], 0.5) if odds else STATED
    return Verdict(yes, str(reply["reason"] or ""), sure if yes else 1 - sure)
