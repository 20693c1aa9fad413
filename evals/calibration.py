"""How well confidence tells the cases that are done from those that are not."""

from collections.abc import Iterable
from statistics import mean

from pydantic import BaseModel

from forethought.evals.records import CaseResult

BINS = 5


class Bin(BaseModel):
    """The cases in one fifth of the scale."""

    confidence: float
    done: float
    cases: int


class Calibration(BaseModel):
    # The chance that a case which is done has a higher confidence than one which is not. A tie counts a half.
    auroc: float | None
    # The mean squared gap between confidence and outcome.
    brier: float
    bins: list[Bin]


def calibration_of(results: Iterable[CaseResult]) -> Calibration | None:
    scored = [(result.confidence, result.done) for result in results if result.confidence is not None]
    if not scored:
        return None
    right, wrong = ([score for score, done in scored if done == wanted] for wanted in (True, False))
    wins = sum((one > other) + (one == other) / 2 for one in right for other in wrong)
    groups = [[pair for pair in scored if min(int(pair[0] * BINS), BINS - 1) == place] for place in range(BINS)]
    return Calibration(
        auroc=wins / (len(right) * len(wrong)) if right and wrong else None,
        brier=mean((score - done) ** 2 for score, done in scored),
        bins=[
            Bin(confidence=mean(score for score, _ in group), done=mean(done for _, done in group), cases=len(group))
            for group in groups
            if group
        ],
    )
