"""The real model's runs in docs/runs, replayed. Their tasks are of the test part, so only ids are compared."""

import shutil
from pathlib import Path

import pytest

RUNS = Path(__file__).parents[2] / "docs" / "runs"


def outcomes(run):
    return {result["id"]: (result["done"], result["steps"]) for result in run["results"]}


@pytest.mark.parametrize("name", sorted(path.stem for path in RUNS.glob("*.json")))
def test_a_kept_run_ends_the_same_way_when_it_is_replayed(evaluate, home, name):
    shutil.copytree(RUNS, home / "evals")
    kept = evaluate("show", name, "--record", "replies.jsonl", "--json").json
    chosen = ("--agent", kept["conditions"]["agent"], "--only", ",".join(outcomes(kept)), *["--one-call"] * name.endswith("one-call"))
    replayed = evaluate("scenarios", *chosen, "--replay", "replies.jsonl", "--json").json
    assert (kept["replayed"], replayed["replayed"]) == (False, True)
    assert outcomes(replayed) == outcomes(kept)
