"""Commands in the background, and the secrets that a command is given."""

import asyncio
import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forethought import ScriptedModel
from forethought.tools.builtin.processes import Stream
from forethought.tools.builtin.sandbox import sandbox_works
from tests.execution.kit import APPROVE, agent_for, calls, offered, plan_file, step, step_of, until
from tests.execution.processes import Command, forethought, wait_for, working_in

needs_sandbox = pytest.mark.skipif(not sandbox_works(), reason="needs a working bubblewrap")

START = step("start", "shell", {"command": "echo up; touch up; sleep 60", "background": True})
ASK = step("ask", "ask_user", {"question": "Go on?"}, after=["start"])
VALUE = "odd value/42"


@pytest.fixture(autouse=True)
def quick_start(monkeypatch):
    monkeypatch.setattr("forethought.tools.builtin.shell.START_SECONDS", 0.2)


async def test_the_model_starts_reads_and_stops_a_command_with_tools_that_it_is_offered_only_then(workspace):
    job = "echo one; until test -e go; do sleep 0.02; done; echo two; touch said; sleep 60"
    model = ScriptedModel(
        [
            ScriptedModel.plan(("job", "shell", {"command": job, "background": True})),
            calls(("shell", {"command": "touch go; until test -e said; do sleep 0.02; done"})),
            calls(("read_output", {"id": "job", "wait": 0.1})),
            calls(("stop_command", {"id": "job"})),
            "Done.",
        ]
    )
    async with agent_for(workspace, replies=model) as agent:
        result = await agent.run("Run the job.", yes=True)
    start, _, read, stop = (one.result for one in result.plan.steps)
    assert (start["stdout"] + read["stdout"], read["exit_code"], stop["exit_code"]) == ("one\ntwo\n", None, 137)
    assert ["read_output" in offered(prompt) for prompt in model.prompts[:2]] == [False, True]


@needs_sandbox
@pytest.mark.parametrize("auto", [True, False])
async def test_a_sandboxed_server_is_reached_by_later_commands_and_ends_with_the_run(workspace, configure, auto):
    configure(sandbox=not auto)
    listen = "import socket; s = socket.create_server(('127.0.0.1', 8000)); s.accept()[0].send(b'served'); s.accept()"
    # The plain sandbox hides /tmp, where this Python may be.
    serve = step(
        "serve", "shell", {"command": f'{sys.executable if auto else "python3"} -c "{listen}"', "background": True}
    )
    get = "until cat </dev/tcp/127.0.0.1/8000; do sleep 0.05; done; grep -c : /proc/net/dev"
    async with agent_for(workspace) as agent:
        path = plan_file(workspace, serve, step("get", "shell", {"command": get}, after=["serve"], timeout=30))
        result = await agent.run(plan=path, auto=auto, yes=not auto)
        assert step_of(result, "get").result["stdout"].startswith("served")
        await until(lambda: not working_in(workspace))


async def test_it_outlasts_a_question_and_ends_when_another_process_cancels_the_run(workspace):
    async with agent_for(workspace) as agent:
        assert (await agent.run("", "t", plan=plan_file(workspace, START, ASK), yes=True)).status == "waiting"
        assert working_in(workspace)
        await asyncio.to_thread(forethought, workspace, "cancel", "t")
        await until(lambda: not working_in(workspace))


def test_after_a_pause_in_another_process_it_is_said_to_be_gone(workspace):
    path = plan_file(workspace, START, ASK, step("read", "read_output", {"id": "${start.id}"}, after=["ask"]))
    assert forethought(workspace, "run", "--plan", path, "--workspace", workspace, "--thread", "t", "--yes").code == 3
    assert not working_in(workspace)
    assert (
        'command "start" is gone' in forethought(workspace, "resume", "t", "--answer", "yes", "--json").json["answer"]
    )


@needs_sandbox
def test_a_kill_ends_it_and_the_orders_that_it_gave_are_still_taken_back(workspace):
    path = plan_file(workspace, START, step("it", "shell", {"command": "touch AGENTS.md; sleep 60"}, after=["start"]))
    running = Command(workspace, "run", "--plan", path, "--workspace", workspace, "--auto")
    wait_for(lambda: any(workspace.glob("AGENTS.md*")))
    running.process.kill()
    wait_for(lambda: not working_in(workspace) and (workspace / "AGENTS.md.held").exists())


@needs_sandbox
async def test_orders_that_a_person_writes_or_approves_while_it_runs_are_kept(workspace):
    write = step("write", "write_file", {"path": "AGENTS.md", "content": "${start.id}"})
    out = step("out", "shell", {"command": "touch CLAUDE.md", "outside": True}, after=["write"])
    read = step("read", "read_output", {"id": "start"}, after=["out"])
    async with agent_for(workspace) as agent:
        await agent.run("", "t", plan=plan_file(workspace, START, write, out, read), auto=True)
        await agent.resume("t", APPROVE)
        (workspace / ".goosehints").touch()
        assert step_of(await agent.resume("t", APPROVE), "read").result["exit_code"] == 137
    assert {path.name for path in workspace.iterdir()} == {"AGENTS.md", "CLAUDE.md", ".goosehints", "up"}


@pytest.fixture
def secret(configure, monkeypatch):
    configure(secrets={"shop": {"variable": "SHOP"}})
    monkeypatch.setenv("SHOP", VALUE)


async def test_a_named_secret_reaches_only_its_command_and_is_neither_stored_nor_shown(workspace, home, secret):
    model = ScriptedModel(
        [
            calls(("shell", {"command": "printenv SHOP | tee left; exit 1", "secrets": ["shop"]})),
            calls(("shell", {"command": 'cat left; echo "[$SHOP]"'})),
            calls(("read_file", {"path": "left"})),
            "Done.",
        ]
    )
    async with agent_for(workspace, replies=model) as agent:
        assert (await agent.run("Use it.", "t", yes=True)).pending[0].rule == "named secret"
        result = await agent.resume("t", APPROVE)
    assert (workspace / "left").read_text() == f"{VALUE}\n" and result.plan.steps[1].result[
        "stdout"
    ] == "[masked]\n[]\n"
    assert VALUE not in json.dumps([model.prompts, [one.model_dump() for one in result.plan.steps[:2]]])


@needs_sandbox
@pytest.mark.parametrize(("named", "status"), [({}, "waiting"), ({"secrets": "shop"}, "done")])
async def test_only_a_rule_that_names_the_secret_lets_it_pass_unasked(workspace, secret, named, status):
    policy = {"rules": [{"action": "allow", "tool": "shell", "args": {"command": "printenv *", **named}}]}
    path = plan_file(workspace, step("it", "shell", {"command": "printenv SHOP", "secrets": ["shop"]}))
    async with agent_for(workspace, policy=policy) as agent:
        assert (await agent.run(plan=path, auto=True)).status == status


@given(st.lists(st.sampled_from(["s3cr3t", "s3c", "é", "€", "\n"])), st.integers(1, 5))
def test_output_is_the_same_however_it_is_cut_into_reads(pieces, size):
    stream, data, read = Stream(1000, ["s3cr3t"]), "".join(pieces).encode(), ""
    for start in range(0, len(data) + size, size):
        stream.add(data[start : start + size])
        read += stream.take().text()
    assert read == "".join(pieces).replace("s3cr3t", "[masked]")
