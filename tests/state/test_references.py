import pytest
from hypothesis import given
from hypothesis import strategies as st

from forethought.errors import ToolError
from forethought.state.conditions import condition_problem, holds
from forethought.state.references import EVERY, Reference, follow, join, split, substitute

VALUES = {"order": {"lines": [{"sku": "A", "n": 2}, {"sku": "B", "n": 5}], "unit price": 1.5, "a.b": 7}, "n": 3}


def fill(template, values=VALUES):
    return substitute(template, values, lambda reference: follow(reference, values))


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("${n}", 3),
        ("${order.lines[1].n}", 5),
        ("${order.lines[-1].sku}", "B"),
        ("${order.lines[*].sku}", ["A", "B"]),
        ("${order.unit price}", 1.5),
        ('${order["a.b"]}', 7),
        ("got ${order.lines[0]}", 'got {"sku": "A", "n": 2}'),
        ({"x": ["${n}"]}, {"x": [3]}),
        ("${HOME} ${HOME:-/tmp} ${list[0]} $n", "${HOME} ${HOME:-/tmp} ${list[0]} $n"),
        ("$${n} is ${n}", "${n} is 3"),
        ("", ""),
    ],
)
def test_a_reference_is_filled_in(template, expected):
    assert fill(template) == expected


def test_a_missing_field_names_the_fields_that_exist():
    with pytest.raises(ToolError, match=r"no \.size in an object with the fields sku, n"):
        fill("${order.lines[0].size}")


@given(st.text(alphabet="${}n.a[]0 "))
def test_a_result_is_never_scanned_for_references(text):
    assert fill("<${page}>", {"page": text, "n": 3}) == f"<{text}>"


@given(st.lists(st.one_of(st.text("abc .[", min_size=1), st.integers(-3, 3), st.just(EVERY)), max_size=4))
def test_a_reference_reads_back_as_it_was_spelled(path):
    reference = Reference("step", tuple(path))
    assert split(join(["${x} ", reference]), {"step"})[-1] == reference


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("${n} > 2 and ${order.lines[0].sku} == 'A'", True),
        ('"${order.lines[0].sku}" == "A"', True),
        ("len(${order.lines}) == 3", False),
        ("${order.lines[0].sku} in ['B', 'C']", False),
        ("${n}", True),
        ("${n} == null or false", False),
    ],
)
def test_a_condition_is_worked_out(condition, expected):
    assert condition_problem(condition, VALUES) is None
    assert holds(condition, VALUES, lambda reference: follow(reference, VALUES)) is expected


@given(st.text())
def test_a_result_cannot_rewrite_a_condition(text):
    assert holds("${page} == 'yes'", {"page"}, lambda _: text) is (text == "yes")
    assert holds("'state: ${page}' == 'state: yes'", {"page"}, lambda _: text) is (text == "yes")
    assert holds("'state: ${page}' == 'state: yes'", {"page"}, lambda _: "yes")


def test_unquoted_text_in_a_condition_is_a_problem():
    assert "Put text in quotes" in condition_problem("${n} == done", VALUES)
