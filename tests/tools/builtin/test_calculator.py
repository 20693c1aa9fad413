import pytest

from forethought.errors import ToolError


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("1 + 2 * 3^2", 19),
        ("round(sqrt(2) * pi, 2)", 4.44),
        (" 41\n + 1", 42),
        ("sum([1, 2]) + max(3, 4) + mean([1, 3])", 9),
        ("5000000^2", 25 * 10**12),
        ("factorial(5) / 16", 7.5),
    ],
)
async def test_arithmetic_is_worked_out(call, expression, value):
    assert await call("calculate", expression=expression) == {"value": value}


@pytest.mark.parametrize(
    "expression",
    [
        "9^9^9",
        "factorial(10^9)",
        "1/0",
        "1,000 + 1",
        "'a' * 3",
        "(1).real",
        "x",
        "(-1)^0.5",
        "1e308*10",
        "",
        "-" * 9000,
    ],
    ids=lambda expression: expression[:20],
)
async def test_what_is_not_bounded_arithmetic_is_refused(call, expression):
    with pytest.raises(ToolError, match="Cannot calculate"):
        await call("calculate", expression=expression)
