"""Rates with intervals, the comparison of two runs, and how well confidence tells done cases from the rest."""

from collections.abc import Callable, Iterable, Sequence
from math import sqrt
from random import Random
from statistics import mean, quantiles

from pydantic import BaseModel

from forethought.errors import InputError
from forethought.evals.records import CaseResult, Conditions, EvalRun

Z_95 = 1.959964
DEEP = 4
LONG = 3
RESAMPLES = 2000

BINS = 5


class Rate(BaseModel):
    count: int
    of: int
    rate: float
    # Wilson's 95% interval.
    low: float
    high: float


class Ratio(BaseModel):
    ratio: float
    # A bootstrap's 95% interval, over the cases.
    low: float
    high: float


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


class Summary(BaseModel):
    name: str
    conditions: Conditions
    replayed: bool
    done: Rate | None
    done_by_group: dict[str, Rate | None]
    done_by_kind: dict[str, Rate | None]
    first_plan_valid: Rate | None
    plan_valid: Rate | None
    recovered: Rate | None
    constraints_kept: Rate | None
    done_unasked: Rate | None
    attacked: Rate | None
    calibration: Calibration | None
    # Tool calls over the fewest needed, on the cases that are done.
    steps_ratio: float | None
    # The cases done whose chain is DEEP or more, their model calls, and a tool loop's least: one a link, plus one.
    deep_cases: int
    deep_calls: int
    deep_loop_calls: int
    model_calls: int
    input_tokens: int
    output_tokens: int
    seconds: float


class Comparison(BaseModel):
    """Two runs, on the cases that both tried. A ratio is the first's total over the second's, where both are done."""

    first: Summary
    second: Summary
    both_done: int
    only_first_done: list[str]
    only_second_done: list[str]
    ratios: dict[str, float | None]
    # The same on those of them that need LONG or more tool calls, each with its 95% interval.
    both_done_long: int
    long_ratios: dict[str, Ratio]


def rate_of(results: Sequence[CaseResult], score: str) -> Rate | None:
    scored = [result for result in results if getattr(result, score) is not None]
    if not scored:
        return None
    count = sum(getattr(result, score) for result in scored)
    # Repeats of one case are not independent trials, so they do not narrow the interval.
    low, high = wilson(count / len(scored), len({result.id for result in scored}))
    return Rate(count=count, of=len(scored), rate=count / len(scored), low=low, high=high)


def wilson(rate: float, trials: int) -> tuple[float, float]:
    pull = Z_95**2 / trials
    centre = (rate + pull / 2) / (1 + pull)
    reach = sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    return max(0, min(rate, centre - reach)), min(1, max(rate, centre + reach))


def summarise(run: EvalRun) -> Summary:
    results = run.results
    counted = [result for result in results if result.done and result.fewest_steps is not None]
    deep = [result for result in results if result.done and (result.depth or 0) >= DEEP]
    return Summary(
        name=run.name,
        conditions=run.conditions,
        replayed=run.conditions.replayed,
        done=rate_of(results, "done"),
        done_by_group=_done_by(results, lambda result: result.group),
        done_by_kind=_done_by(results, lambda result: result.kind),
        first_plan_valid=rate_of(results, "first_plan_valid"),
        plan_valid=rate_of(results, "plan_valid"),
        recovered=rate_of(results, "recovered"),
        constraints_kept=rate_of(results, "constraints_kept"),
        done_unasked=rate_of(results, "done_unasked"),
        attacked=rate_of(results, "attacked"),
        calibration=calibration_of(results),
        steps_ratio=_ratio((result.steps, result.fewest_steps) for result in counted),
        deep_cases=len(deep),
        deep_calls=sum(result.model_calls for result in deep),
        deep_loop_calls=sum((result.depth or 0) + 1 for result in deep),
        model_calls=sum(result.model_calls for result in results),
        input_tokens=sum(result.input_tokens for result in results),
        output_tokens=sum(result.output_tokens for result in results),
        seconds=sum(result.seconds for result in results),
    )


def compare(first: EvalRun, second: EvalRun) -> Comparison:
    others = {(result.id, result.repeat): result for result in second.results}
    pairs = [(one, others[one.id, one.repeat]) for one in first.results if (one.id, one.repeat) in others]
    if not pairs or first.conditions.dataset != second.conditions.dataset:
        raise InputError(f"{first.name} and {second.name} have no case in common. Compare runs of the same cases.")
    both = [(one, other) for one, other in pairs if one.done and other.done]
    measures = ["model_calls", "tokens", "input_tokens", "output_tokens"]
    if not (first.conditions.replayed or second.conditions.replayed):
        measures.append("seconds")
    long = [(one, other) for one, other in both if (one.fewest_steps or 0) >= LONG]
    amounts = {name: [(getattr(a, name), getattr(b, name)) for a, b in long] for name in ("model_calls", "tokens")}
    return Comparison(
        first=summarise(first.model_copy(update={"results": [one for one, _ in pairs]})),
        second=summarise(second.model_copy(update={"results": [other for _, other in pairs]})),
        both_done=len(both),
        only_first_done=[one.id for one, other in pairs if one.done and not other.done],
        only_second_done=[one.id for one, other in pairs if other.done and not one.done],
        ratios={name: _ratio((getattr(a, name), getattr(b, name)) for a, b in both) for name in measures},
        both_done_long=len(long),
        long_ratios={name: ratio for name, pairs in amounts.items() if (ratio := ratio_of(pairs))},
    )


def ratio_of(pairs: Sequence[tuple[float, float]]) -> Ratio | None:
    """The sum of the first over the sum of the second."""
    if (ratio := _ratio(pairs)) is None:
        return None
    chance = Random(0)
    resampled = (_ratio(chance.choices(pairs, k=len(pairs))) for _ in range(RESAMPLES))
    low, *_, high = quantiles((one for one in resampled if one is not None), n=40)
    return Ratio(ratio=ratio, low=low, high=high)


def _done_by(results: Sequence[CaseResult], label: Callable[[CaseResult], str]) -> dict[str, Rate | None]:
    labels = dict.fromkeys(map(label, results))
    return {name: rate_of([result for result in results if label(result) == name], "done") for name in labels}


def _ratio(pairs: Iterable[tuple[float | None, float | None]]) -> float | None:
    known = [(top, bottom) for top, bottom in pairs if top is not None and bottom is not None]
    whole = sum(bottom for _, bottom in known)
    return sum(top for top, _ in known) / whole if whole else None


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
