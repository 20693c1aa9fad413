import json
from collections import Counter
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from forethought import ScriptedModel
from forethought.evals.bfcl.cases import CATEGORIES, bfcl_cases
from forethought.evals.bfcl.rules import check_calls
from forethought.evals.cases import choose
from tests.evals.replies import calling
from tests.models.stub import Stub

TEXT, WHOLE, REAL = {"type": "string"}, {"type": "integer"}, {"type": "float"}
TEXTS, REALS = ({"type": "array", "items": item} for item in (TEXT, REAL))
RECORD = {"type": "dict"}
SIZE = {"width": [2], "unit": ["cm", ""]}


def function(name, required=(), **properties):
    parameters = {"type": "dict", "properties": properties, "required": list(required)}
    return {"name": name, "description": "Measures.", "parameters": parameters}


@pytest.fixture
def published():
    folder = Path(__file__).parents[3] / "shared/data/bfcl"
    if not folder.exists():
        pytest.skip("needs BFCL's files in ../shared/data/bfcl")
    return folder


# Each verdict is that of `ast_checker` in bfcl-eval 2026.3.23.
VERDICTS = [
    (TEXT, ["April 1, 2024"], "april 1 2024", True),
    (TEXT, ["it's"], 'IT"S', True),
    (TEXT, ["Ghent"], "Ghent!", False),
    (WHOLE, [3], 3.0, False),
    (WHOLE, [3], "3", False),
    (WHOLE, [1], True, False),
    (REAL, [3.0], 3, True),
    (REAL, [3.0], 3.01, False),
    (REALS, [[1.0, 2.0]], [1, 2], False),
    (REALS, [[1.0, 2.0], ""], [1, 2], True),
    (TEXTS, [["a b", "c"]], ["A-B", "C"], True),
    (TEXTS, [["a", "b"]], ["b", "a"], False),
    (TEXTS, [["a"], ""], [], True),
    (TEXTS, ["my_list"], "my_list", True),
    (TEXTS, ["my_list"], "MY_LIST", False),
    (RECORD, [SIZE], {"width": 2}, True),
    (RECORD, [SIZE], {"unit": "cm"}, False),
    (RECORD, [SIZE], {"width": 2, "depth": 1}, False),
    ({"type": "array", "items": RECORD}, [[SIZE]], [{"width": 2, "unit": "CM"}], True),
    ({"type": "array", "items": RECORD}, [[SIZE]], [{"width": 2}, {"width": 2}], False),
]


@pytest.mark.parametrize(("schema", "allowed", "value", "right"), VERDICTS)
def test_a_value_is_judged_as_bfcl_judges_it(schema, allowed, value, right):
    problems = check_calls([("f", {"x": value})], [{"f": {"x": allowed}}], [function("f", x=schema)])
    assert (not problems) == right


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ([{"a": 2, "b": 5}, {"a": 1}], None),
        ([{"a": 1}], "1 calls where 2 are expected"),
        ([{"a": 1}, {"a": 2}], "b is missing"),
        ([{"b": 5}, {"a": 2, "b": 5}], "a is missing"),
        ([{"a": 1, "c": 0}, {"a": 2, "b": 5}], "c is not expected"),
        ([{"a": 1, "b": 5}, {"a": 1, "b": 5}], "a is 1"),
    ],
)
def test_parallel_calls_match_one_to_one_in_any_order(arguments, problem):
    truth = [{"m.f": {"a": [1], "b": ["", 5]}}, {"m.f": {"a": [2], "b": [5]}}]
    problems = check_calls([("m_f", args) for args in arguments], truth, [function("m.f", "a", a=WHOLE, b=WHOLE)])
    assert problem in problems[0] if problem else not problems


def test_every_published_function_becomes_a_tool_with_a_sound_schema(published, workspace):
    cases = bfcl_cases(published)
    assert Counter(case.group for case in cases) == dict(zip(CATEGORIES, (200, 100, 100, 100, 120), strict=True))
    for case in cases:
        for tool in case.stage(workspace).tools:
            Draft202012Validator.check_schema(tool.parameters)


def test_a_sample_is_fixed_by_its_seed_and_lies_inside_a_larger_one(published):
    cases = bfcl_cases(published)

    def ids(**options):
        return {case.id for case in choose(cases, **options)}

    assert Counter(case.group for case in choose(cases, sample=7)) == dict.fromkeys(CATEGORIES, 7)
    assert ids(sample=7) == ids(limit=35) != ids(sample=7, seed=1)
    assert ids(sample=7, only=["parallel"]) < ids(sample=7) < ids(sample=20)


@pytest.mark.parametrize("agent", ["forethought", "model"])
def test_proposed_calls_are_scored_with_one_model_call_and_none_is_run(evaluate, workspace, agent):
    (workspace / "possible_answer").mkdir()
    for category in ("simple_python", "irrelevance"):
        question, functions = [[{"role": "user", "content": "Area of side 4?"}]], [function("sq.area", side=REAL)]
        rows = [{"id": f"{category}_{n}", "question": question, "function": functions} for n in range(2)]
        (workspace / f"BFCL_v4_{category}.json").write_text("\n".join(map(json.dumps, rows)))
    answers = [{"id": f"simple_python_{n}", "ground_truth": [{"sq.area": {"side": [4.0]}}]} for n in range(2)]
    (workspace / "possible_answer/BFCL_v4_simple_python.json").write_text("\n".join(map(json.dumps, answers)))

    def area(side):
        call = ("sq_area", {"side": side})
        return calling(call) if agent == "model" else ScriptedModel.plan(("area", *call))

    declined = "No tool fits." if agent == "model" else ScriptedModel.answer("No tool fits.")
    with Stub([area(4), area(5), declined, area(4)]) as stub:
        results = evaluate("bfcl", "--data", workspace, "--agent", agent, "--json", stub=stub).json["results"]
    assert [result["done"] for result in results] == [True, False, True, False]
    assert [[entry["type"] for entry in result["transcript"]] for result in results] == [["model"]] * 4
