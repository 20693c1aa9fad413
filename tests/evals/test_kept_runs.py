"""The real model's runs in docs/runs, replayed. Each is replayed on its own cases, which are of the tuning part."""

import shutil
from pathlib import Path

import pytest

RUNS = Path(__file__).parents[2] / "docs" / "runs"


def outcomes(run):
    return {result["id"]: (result["done"], result["steps"]) for result in run["results"]}


@pytest.mark.parametrize("name", sorted(path.stem for path in RUNS.glob("*.json")))
def test_a_kept_run_ends_the_same_way_when_it_is_replayed(evaluate, home, name):
    shutil.copytree(RUNS, home / "evals")
    kept = evaluate("show", name, "--json").json
    evaluate("show", name, "--record", "replies.jsonl")
    agent = ["--agent", kept["conditions"]["agent"], *["--one-call"] * kept["conditions"]["one_call"]]
    only = ",".join(outcomes(kept))
    replayed = evaluate("scenarios", "--only", only, *agent, "--replay", "replies.jsonl", "--json").json
    assert (kept["replayed"], replayed["replayed"]) == (False, True)
    assert outcomes(replayed) == outcomes(kept)
