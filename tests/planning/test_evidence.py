import pytest
from hypothesis import given
from hypothesis import strategies as st

from forethought.planning.evidence import unsupported_figures

EVIDENCE = '{"mass": 5076.01626, "share": 0.4419, "sold": 1250, "returned": 75, "order": "A17", "on": "2026-03-14"}'


@pytest.mark.parametrize(
    "answer",
    [
        "It weighs 5,076.02 g.",
        "About 5076g, or 5.08 kg.",
        "44.2% of them",
        "1,175 were kept.",
        "A17 left on March 14, 2026.",
    ],
)
def test_a_figure_that_the_results_hold_or_simply_give_is_supported(answer):
    assert unsupported_figures(answer, EVIDENCE) == []


def test_invented_figures_and_identifiers_are_named():
    assert unsupported_figures("Order B52 of 4,812 went to x@example.com.", EVIDENCE) == [
        "4,812",
        "B52",
        "x@example.com",
    ]


@given(st.floats(0, 1e9), st.integers(0, 4))
def test_any_rounding_of_a_result_is_supported(value, places):
    assert unsupported_figures(f"It is {value:,.{places}f}.", f'{{"value": {value}}}') == []
