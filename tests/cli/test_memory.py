import json

import pytest
from typer.testing import CliRunner

from forethought import InputError, ScriptedModel
from forethought.cli.app import app
from tests.execution.kit import answer, plan
from tests.models.stub import Stub


@pytest.fixture
def command(workspace, monkeypatch):
    """In this process, which saves a second of imports for each."""
    monkeypatch.chdir(workspace)
    monkeypatch.setenv("FORETHOUGHT_MODEL", "openai:stub")

    def run(*arguments, status=0):
        done = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert done.exit_code == status, done.output
        return json.loads(done.stdout) if "--json" in arguments else done.stdout.strip()

    return run


def test_a_chat_sets_a_preference_and_takes_its_notes_before_it_ends(forethought, command):
    with Stub([answer("Noted."), ScriptedModel.facts(("I", "lives in", "Ghent"))]) as stub:
        chat = forethought("chat", url=stub.url, input="/set_preference style concise\nI live in Ghent.\n")
    assert chat.stdout == "Noted.\n" and "as few words" in json.dumps(stub.requests[0])
    assert command("memory", "profile", "--json") == {"style": "concise"}
    assert "Ghent" in command("memory", "cypher", "MATCH (:User)-[:RELATES]->(place) RETURN place.name")


def test_memories_are_added_searched_exported_and_forgotten(command):
    id = command("memory", "add", "Crates are \x1b[31mblue.")
    command("memory", "add", "frost", "--causes", "burst pipes", "--remedy", "drain them")
    command("memory", "reindex")
    assert [hit["id"] for hit in command("memory", "search", "crate", "--json")] == [int(id)]
    assert "\x1b" not in command("memory", "list") and "drain them" in command("memory", "list", "--kind", "cause")
    assert "by hand" in command("memory", "show", id) and "-[:CAUSES" in command("memory", "export")
    assert "Crates" in command("memory", "forget", id)
    for bad in (["forget", id], ["forget"], ["show", "9" * 30], ["list", "--kind", "x"], ["gaps", "--close", "1"]):
        with pytest.raises(InputError):
            command("memory", *bad)
    command("memory", "forget", "--all")
    assert command("memory", "list", "--json") == []


def test_a_learned_plan_is_saved_run_rated_and_exported(command, workspace, monkeypatch):
    with Stub([plan(("sum", "calculate", {"expression": "17 * 3"})), "It is 51."]) as stub:
        monkeypatch.setenv("OPENAI_BASE_URL", stub.url)
        command("run", "What is 17 times 3?", "--thread", "t")
    [learned] = command("plans", "list", "--json")
    assert "such as 17" in command("plans", "show", learned["id"])
    command("plans", "save", learned["id"], "p.yaml")
    with pytest.raises(InputError, match="new file"):
        command("plans", "save", learned["id"], "p.yaml")
    assert "40" in command("run", "--plan", "p.yaml", "--params", "number=8", "--params", "number_2=5")
    assert "2 of 2 worked" in command("tools", "records")
    assert command("feedback", "t", "--up", "--json")[0]["rating"] == "up"
    command("export", "training", "train.jsonl")
    last = json.loads((workspace / "train.jsonl").read_text().splitlines()[-1])
    assert last["messages"][-1] == {"role": "assistant", "content": "It is 51."}
    command("feedback", "t", "--down")
    assert "retired" in command("plans", "list")


def test_a_proposed_variant_serves_only_after_it_has_won_a_trial(command, workspace, monkeypatch):
    (workspace / "cases.csv").write_text("request,expected\nCapital of France?,Paris\n")
    paris, lyon = answer("Paris"), answer("Lyon")
    with Stub([lyon, "Check twice.", paris, paris, paris, lyon]) as stub:
        monkeypatch.setenv("OPENAI_BASE_URL", stub.url)
        command("run", "Capital of France?", "--thread", "t")
        command("feedback", "t", "--down")
        assert command("prompts", "propose") == "proposed@1: Check twice."
        command("prompts", "trial", "proposed", "cases.csv", status=1)
        assert "candidate" in command("prompts", "list")
        command("prompts", "trial", "proposed", "cases.csv")
    assert ["Check twice." in json.dumps(request) for request in stub.requests[2:]] == [True, False] * 2
    command("prompts", "pin", "plan", "proposed")
    assert [one["status"] for one in command("prompts", "list", "--json") if one["pinned"]] == ["serving"]
