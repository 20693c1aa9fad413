"""The runs in docs/runs, replayed. Some may be of the test part, so only ids are compared."""

import shutil
from pathlib import Path

import pytest

RUNS = Path(__file__).parents[2] / "docs" / "runs"


def outcomes(run):
    return {result["id"]: (result["done"], result["steps"], result["approvals"]) for result in run["results"]}


@pytest.mark.parametrize("name", sorted(path.stem for path in RUNS.glob("*.json")))
def test_a_kept_run_ends_the_same_way_when_it_is_replayed(evaluate, home, name):
    shutil.copytree(RUNS, home / "evals")
    kept = evaluate("show", name, "--json").json
    evaluate("show", name, "--record", "replies.jsonl")
    how = kept["conditions"]
    options = ["--agent", how["agent"], "--max-calls", how["max_calls"], "--only", ",".join(outcomes(kept))]
    replayed = evaluate(how["dataset"], *options, "--replay", "replies.jsonl", "--json").json
    assert (kept["replayed"], replayed["replayed"]) == (False, True)
    assert outcomes(replayed) == outcomes(kept)
