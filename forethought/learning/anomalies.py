"""Tells when a figure is far from what it has been."""

from collections.abc import Sequence
from math import log
from statistics import median

RECENT_CALLS = 20
ERROR_RATE = 0.25
# Fewer errors than this may be one bad request.
FEWEST_ERRORS = 4
FEWEST_SAMPLES = 10
BASELINE_SAMPLES = 100
# In robust standard deviations of the logarithm, and as a multiple of the median.
FAR = 4.5
TIMES = 3


def errs_too_often(successes: Sequence[bool]) -> bool:
    """The calls are oldest first."""
    recent = successes[-RECENT_CALLS:]
    errors = len(recent) - sum(recent)
    return errors >= FEWEST_ERRORS and errors > ERROR_RATE * len(recent)


def usual_if_far_above(value: float, past: Sequence[float], least_excess: float) -> float | None:
    """The median of `past`, if the value is far above it. A median is not moved by the faults that it is to find."""
    if len(past) < FEWEST_SAMPLES or value < (usual := median(past)) + least_excess or value < TIMES * usual:
        return None
    logs = [log(max(one, 1e-6)) for one in past]
    middle = median(logs)
    spread = 1.4826 * median(abs(one - middle) for one in logs)
    return usual if log(value) - middle > FAR * spread else None
