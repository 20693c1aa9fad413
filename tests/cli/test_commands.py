import json
import os
import pty
import shlex
import socket
import subprocess
import sys

from forethought import ScriptedModel
from tests.models.stub import Fault, Stub, as_doctor_wants

COMMAND = [sys.executable, "-m", "forethought"]
WRITE = "steps:\n  - {id: note, tool: write_file, args: {path: note.txt, content: hello}}\n"


def test_help_loads_none_of_the_heavy_libraries():
    loaded = subprocess.run([sys.executable, "-X", "importtime", "-m", "forethought", "--help"], capture_output=True)
    assert b"resume" in loaded.stdout
    assert not [name for name in (b"langgraph", b"pydantic", b"sqlalchemy", b"httpx") if name in loaded.stderr]


def test_a_request_is_answered_followed_up_listed_and_traced(forethought, workspace):
    (workspace / "shop.py").write_text(
        'def stock(item: str) -> int:\n    """Count."""\n    print("noise")\n    return 41\n'
    )
    replies = [
        ScriptedModel.plan(("n", "stock", {"item": "[bold]desk"})),
        "41 desks.",
        ScriptedModel.answer("Still 41."),
    ]
    with Stub(replies) as stub:
        first = forethought("run", "Desks?", "--thread", "t", "--tools", "shop.py", "--yes", "--json", url=stub.url)
        second = forethought("run", "And now?", "--thread", "t", url=stub.url)
    result = json.loads(first.stdout)
    assert (first.returncode, result["status"], result["answer"], result["usage"]["model_calls"]) == (
        0,
        "done",
        "41 desks.",
        2,
    )
    assert result["plan"]["steps"][0]["result"] == 41
    assert second.stdout == "Still 41.\n"
    assert "41 desks." in json.dumps(stub.requests[2]["messages"])

    assert [(t["thread_id"], t["turns"]) for t in json.loads(forethought("threads", "--json").stdout)] == [("t", 2)]
    tree = forethought("trace", "t").stdout
    assert "Turn 2: And now?" in tree and "[bold]desk" in tree
    events = [json.loads(line) for line in forethought("trace", "t", "--jsonl").stdout.splitlines()]
    call = next(event["data"] for event in events if event["type"] == "model.call")
    assert {"prompt", "reply", "input_tokens", "version"} <= set(call)


def test_without_a_terminal_it_exits_3_and_prints_the_command_that_resumes(forethought, workspace):
    (workspace / "plan.yaml").write_text(WRITE)
    waiting = forethought("run", "--plan", "plan.yaml", "--thread", "my thread")
    assert (waiting.returncode, waiting.stdout) == (3, "")
    command = next(line for line in waiting.stderr.splitlines() if "forethought resume" in line)
    assert forethought(*shlex.split(command.partition("forethought ")[2])).returncode == 0
    assert (workspace / "note.txt").read_text() == "hello"


def test_on_a_terminal_it_draws_the_plan_and_asks(workspace):
    (workspace / "plan.yaml").write_text(WRITE)
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        [*COMMAND, "run", "--plan", "plan.yaml"], cwd=workspace, env=env, stdin=theirs, stderr=theirs
    ) as p:
        os.write(ours, b'e\n{"content": "edited"}\n')
        assert p.wait(120) == 0
    screen = os.read(ours, 100_000).decode()
    assert "└──" in screen and "note needs approval" in screen
    assert (workspace / "note.txt").read_text() == "edited"


def test_a_faulty_plan_file_exits_2(forethought, workspace):
    (workspace / "plan.yaml").write_text(WRITE + "  - {id: b, tool: nope, after: [c]}\n")
    refused = forethought("run", "--plan", "plan.yaml", "--yes")
    assert refused.returncode == 2
    assert len(refused.stderr.splitlines()) == 2 and refused.stderr.startswith('plan.yaml, step "b": unknown tool')
    assert not (workspace / "note.txt").exists()


def test_a_wrong_key_names_the_setting_and_the_run_resumes_once_it_is_right(forethought):
    with Stub([Fault(401), ScriptedModel.answer("Hello.")]) as stub:
        failed = forethought("run", "Hi", "--thread", "t", url=stub.url)
        assert (failed.returncode, len(stub.requests)) == (2, 1)
        assert "OPENAI_API_KEY" in failed.stderr
        assert forethought("resume", "t", url=stub.url).stdout == "Hello.\n"


def test_chat_keeps_its_thread(forethought):
    with Stub([ScriptedModel.answer("First."), ScriptedModel.answer("Second.")]) as stub:
        assert forethought("chat", url=stub.url, input="one\n\ntwo\n").stdout == "First.\nSecond.\n"
    assert "First." in json.dumps(stub.requests[1]["messages"])


def test_doctor_tells_a_working_endpoint_from_a_silent_one(forethought):
    with Stub([as_doctor_wants] * 2) as stub:
        assert forethought("doctor", url=stub.url).returncode == 0
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        silent = forethought("doctor", url=f"http://127.0.0.1:{unheard.getsockname()[1]}/v1")
    assert silent.returncode == 1 and "OPENAI_BASE_URL" in silent.stdout


def test_flags_and_a_recipe_set_how_a_run_deliberates(forethought, workspace):
    steps = ScriptedModel.plan(("a", "calculate", {"expression": "1+1"}), ("b", "calculate", {"expression": "2+2"}))
    with Stub([steps, ScriptedModel.plan(("a", "calculate", {"expression": "1+1"})), "2."]) as stub:
        done = forethought("run", "Add up", "--mode", "react", "--set", "forbidden_tools=shell", "--json", url=stub.url)
    assert [step["id"] for step in json.loads(done.stdout)["plan"]["steps"]] == ["a"]
    offered = {tool["function"]["name"] for tool in stub.requests[0]["tools"]}
    assert "shell" not in offered and "calculate" in offered

    (workspace / "r.yaml").write_text("title: T\ndescription: D\nprompt: Hello\nplanning: {strategy: direct}\n")
    with Stub([ScriptedModel.answer("Hello.")]) as stub:
        assert forethought("run", "--recipe", "r.yaml", url=stub.url).stdout == "Hello.\n"
    assert "tools" not in stub.requests[0]

    for flags, said in {"--set=critiqe=always": "critique", "--mode=fast": "react", "--set=critique": "=VALUE"}.items():
        refused = forethought("run", "Hello", flags)
        assert (refused.returncode, said in refused.stderr) == (2, True), refused.stderr
