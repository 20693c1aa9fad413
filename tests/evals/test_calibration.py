from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forethought.evals.summary import calibration_of


def calibration(pairs):
    return calibration_of(SimpleNamespace(confidence=confidence, done=done) for confidence, done in pairs)


def test_a_worked_example():
    found = calibration([(1, True), (0.8, True), (0.8, False), (0.1, False), (None, True)])
    assert (found.auroc, found.brier) == (3.5 / 4, pytest.approx((0.04 + 0.64 + 0.01) / 4))
    assert [(round(one.confidence, 2), round(one.done, 2), one.cases) for one in found.bins] == [
        (0.1, 0, 1),
        (0.87, 0.67, 3),
    ]


def test_there_is_no_figure_without_scores_or_without_both_outcomes():
    assert calibration([(None, True)]) is None and calibration([(0.9, True), (0.2, True)]).auroc is None


@given(st.lists(st.tuples(st.floats(0, 1), st.booleans())))
def test_swapping_the_outcomes_mirrors_the_figure_and_each_case_is_in_one_bin(more):
    pairs = [(0.3, True), (0.6, False), *more]
    found, swapped = calibration(pairs), calibration((score, not done) for score, done in pairs)
    assert found.auroc == pytest.approx(1 - swapped.auroc) and sum(one.cases for one in found.bins) == len(pairs)
