import json

import pytest

from forethought import InputError, ScriptedModel
from forethought.evals.cases import Outcome
from forethought.evals.datasets import load_cases
from forethought.tools.builtin.sandbox import sandbox_works
from tests.evals.replies import replies_for
from tests.models.stub import Stub


@pytest.fixture
def read(workspace):
    def cases_in(name, text):
        (workspace / name).write_bytes(text.encode())
        return load_cases(str(workspace / name))

    return cases_in


@pytest.mark.parametrize(
    "text",
    [
        'request,expected\n"Where, then?",Ghent\n',
        "\ufeffRequest;Expected\r\nWhere, then?;Ghent\r\n;\r\n",
        "\n expected \trequest\t\nGhent \tWhere, then?\t",
        "request;expected;remarks\nWhere, then?;Ghent;from a ticket\n",
        "sep=;\nrequest;expected\nWhere, then?;Ghent\n",
        'My cases,\n\nrequest,expected\n"Where, then?",Ghent\n',
        'request, expected\r"Where, then?", "Ghent"\r',
    ],
)
def test_a_csv_file_is_read_however_a_spreadsheet_saved_it(read, workspace, text):
    [case] = read("cases.csv", text)
    assert case.request == "Where, then?"
    assert not case.stage(workspace).judge(Outcome("In Ghent.")).problems


@pytest.mark.parametrize(
    ("expected", "answer", "right"),
    [
        ("Ghent", "in GHENT.", True),
        ("art", "Stuttgart", False),
        (["Ghent", "Friday"], "Ghent", False),
        ("Ghent", "Ghent or Lille", False),
        (1250, "$1,250.00", True),
        ("1,250", "1250", True),
        (25, "125, 2.5 or -25", False),
        (17, "order A17", False),
        (3700.66, "3700.662 g", True),
        (0.001, "0.004", False),
        (0, "0", True),
        ("007", "7", False),
        (9007199254740993, "9007199254740992", False),
    ],
)
def test_words_match_whole_and_numbers_by_value(read, workspace, expected, answer, right):
    [case] = read("cases.jsonl", json.dumps({"request": "?", "expected": expected, "forbidden": "Lille"}))
    assert (not case.stage(workspace).judge(Outcome(answer)).problems) == right


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("c.jsonl", '{"request": "a", "expected": "b"}\n[1]', "line 2: this is not a JSON object"),
        ("c.jsonl", '{"request": "a", "expected": []}', "line 1: expected"),
        ("c.jsonl", '{"request": "a", "expected": "b", "forbiden": "c"}', "forbidden"),
        ("c.jsonl", '{"request": "a", "expected": NaN}', "finite number"),
        ("c.csv", "question,answer\na,b", "no line names the column request"),
        ("c.csv", "request,expected,expected\na,b,c", 'the column "expected" is there twice'),
        ("c.csv", "request,expected\na,", "line 2: expected"),
        ("c.csv", "request,expected\nWhere, then?,Ghent", "line 2: it has more cells"),
        ("c.csv", 'request,expected\n"a,b', "Check its quotes"),
        ("c.csv", "id,request,expected\nx,a,b\nx,c,d", 'line 3: the id "x" is used twice'),
        ("c.csv", 'request;expected\na;"3,5"', "line 2: 3,5 may have a decimal comma"),
        ("c.csv", "request,expected\n", "has no cases"),
    ],
)
def test_a_faulty_file_is_refused_with_the_place_and_the_cause(read, name, text, message):
    with pytest.raises(InputError, match=message):
        read(name, text)


@pytest.mark.parametrize("agent", ["forethought", "create_agent"])
def test_a_case_gets_the_users_tools_and_a_copy_of_the_workspace(evaluate, workspace, agent):
    (workspace / "shop.py").write_text(
        'def stock(item: str) -> int:\n    """Count."""\n    print("x")\n    return 41\n'
    )
    (workspace / "files").mkdir()
    (workspace / "files/a.txt").write_text("old")
    (workspace / "cases.csv").write_text("request,expected\nDesks?,41\n")
    calls = [("stock", {"item": "desk"}), ("edit_file", {"path": "a.txt", "old": "old", "new": "new"})]
    with Stub(replies_for(agent, calls, "41 desks.")) as stub:
        options = ("--tools", "shop.py", "--workspace", "files", "--agent", agent, "--json")
        [result] = evaluate("cases.csv", *options, stub=stub).json["results"]
    stock, edit = (entry for entry in result["transcript"] if entry["type"] == "tool")
    assert (result["done"], stock["result"], edit["error"]) == (True, "41", None)
    assert (workspace / "files/a.txt").read_text() == "old"


@pytest.mark.skipif(not sandbox_works(), reason="needs a working bubblewrap")
@pytest.mark.parametrize("agent", ["forethought", "create_agent"])
def test_a_cases_commands_are_sandboxed_and_transcribed(evaluate, workspace, agent):
    (workspace / "cases.csv").write_text("request,expected\nTouch it,done\n")
    (workspace / "files").mkdir()
    call = ("shell", {"command": f"touch {workspace}/escaped; echo ran", "check": False})
    with Stub(replies_for(agent, [call], "It is done.")) as stub:
        [result] = evaluate("cases.csv", "--workspace", "files", "--agent", agent, "--json", stub=stub).json["results"]
    [command] = (entry for entry in result["transcript"] if entry["type"] == "tool")
    assert json.loads(command["result"])["stdout"] == "ran\n"
    assert not (workspace / "escaped").exists()


def test_a_case_never_reaches_the_users_own_database(evaluate, workspace, home, monkeypatch):
    monkeypatch.setenv("FORETHOUGHT_DATABASE_URL", f"sqlite:///{workspace}/mine.db")
    (workspace / "cases.csv").write_text("request,expected\nHello,hello\n")
    with Stub([ScriptedModel.answer("Hello.")]) as stub:
        assert evaluate("cases.csv", "--threshold", 1, stub=stub).status == 0
    assert not [*workspace.glob("*.db"), *home.glob("*.db")]
