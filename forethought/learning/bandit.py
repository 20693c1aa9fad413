"""Chooses among options by Thompson sampling: each as often as it is likely to be the best."""

from collections.abc import Sequence
from random import Random
from statistics import median

# How much of a run's worth its cost can take away.
COST_WEIGHT = 0.25


def choose(rewards: Sequence[Sequence[float]], chance: Random) -> int:
    """The place of an option, given each one's rewards so far, from 0 to 1."""
    draws = [chance.betavariate(1 + sum(past), 1 + len(past) - sum(past)) for past in rewards]
    return draws.index(max(draws))


def worth(succeeded: bool, rating: str | None, correction: str | None) -> float:
    """A person's word counts for more than the run's own."""
    if rating == "down" or correction:
        return 0
    return 1 if rating == "up" else 0.8 * succeeded


def less_cost(worths: Sequence[float], costs: Sequence[float]) -> list[float]:
    usual = median(costs) if costs else 0
    return [one * (1 - COST_WEIGHT * cost / (cost + usual or 1)) for one, cost in zip(worths, costs, strict=True)]
