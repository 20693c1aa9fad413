import asyncio
import json
import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import AsyncExitStack
from uuid import uuid4

import httpx
import pytest
import uvicorn
from a2a.compat.v0_3.types import AgentCard as OldCard

from forethought import Agent, ScriptedModel
from forethought.server import a2a_tasks
from forethought.server.a2a import MOST_BYTES, a2a_app
from tests.execution.kit import APPROVE, Bank, agent_for, answer, call, plan, plan_file, step, until
from tests.models.stub import Stub

WRITE = plan(("w", "write_file", {"path": "a.txt", "content": "x"}))
ASK = plan(("q", "ask_user", {"question": "Which file?"}))


@pytest.fixture
async def served(workspace, tmp_path):
    """Serves an agent with a home of its own, in this process."""

    async def serve(name, replies, tools=(), config=""):
        (tmp_path / name).mkdir()
        (tmp_path / name / "config.yaml").write_text(config)
        agent = await stack.enter_async_context(agent_for(workspace, tools, replies, home=tmp_path / name))
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        server = uvicorn.Server(uvicorn.Config(a2a_app(agent, url, "", lambda: None), log_config=None))
        stack.push_async_callback(asyncio.wait, [asyncio.create_task(server._serve([listener]))])
        stack.callback(setattr, server, "should_exit", True)
        return agent, {"url": url}

    async with AsyncExitStack() as stack:
        yield serve


async def test_one_process_delegates_to_another(workspace, configure, monkeypatch):
    (workspace / "stock.txt").write_text("17 lamps")
    with Stub([plan(("r", "read_file", {"path": "stock.txt"})), "There are 17 lamps."]) as stub:
        variables = {"OPENAI_BASE_URL": stub.url, "FORETHOUGHT_A2A_TOKEN": "a-long-token"}
        command = [sys.executable, "-m", "forethought", "a2a", "--port", "0", "--model", "openai:stub"]
        with subprocess.Popen(
            command, cwd=workspace, env=os.environ | variables, stderr=subprocess.PIPE, text=True
        ) as other:
            try:
                url = re.search(r"http://\S+", other.stderr.readline())[0]
                configure(agents={"store": {"url": url, "token_variable": "STORE"}})
                async with Agent(workspace=workspace) as agent:
                    await agent.memory.add("The lamps are a secret.")
                    monkeypatch.setenv("STORE", "a-wrong-token")
                    refused = await call(agent, "delegate", agent="store", task="How many lamps?")
                    monkeypatch.setenv("STORE", "a-long-token")
                    done = await call(agent, "delegate", agent="store", task="How many lamps?")
            finally:
                other.terminate()
    assert refused.status == "failed" and "token_variable" in refused.error
    assert done.result == {"answer": "There are 17 lamps."}
    assert "a secret" not in str(stub.requests)
    async with Agent(workspace=workspace) as agent:
        assert (await call(agent, "delegate", agent="store", task="And now?")).status == "failed"


@pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("curl"), reason="needs root and curl, to call as another")
async def test_with_no_token_only_the_same_user_may_call(served):
    _, store = await served("store", [])

    async def status(*options, user=None):
        command = ["curl", "-qs", "--noproxy", "*", "-o/dev/null", "-w%{http_code}", "-d{}", *options, store["url"]]
        return (await asyncio.to_thread(subprocess.run, command, user=user, capture_output=True, text=True)).stdout

    assert (await status(), await status(user="nobody")) == ("200", "403")
    assert await status("-H", "X-Forwarded-For: 127.0.0.1") == "403"


async def test_a_task_out_of_scope_is_declined_and_a_web_page_cannot_call(served, workspace, configure):
    replies = [
        {"about": "poems", "is_one_of_those": False},
        {"about": "stock", "is_one_of_those": True},
        answer("None."),
    ]
    store, entry = await served("store", replies, config="callers: {scope: Questions about stock}")
    configure(agents={"store": entry})
    async with Agent(workspace=workspace) as agent:
        declined = await call(agent, "delegate", agent="store", task="Write a poem")
        assert declined.status == "failed" and "declined" in declined.error and "about stock" in declined.error
        assert await store.threads.find() == []
        assert (await call(agent, "delegate", agent="store", task="Any lamps?")).result == {"answer": "None."}
    async with httpx.AsyncClient(trust_env=False) as client:
        for headers in ({"Origin": "https://page.test"}, {"Host": "page.test"}):
            assert (await client.post(entry["url"], json={}, headers=headers)).status_code == 403


async def test_an_approval_is_the_serving_user_s_to_give(served, workspace, configure):
    store, entry = await served("store", [WRITE, "Written."])
    configure(agents={"store": entry})
    async with Agent(workspace=workspace) as agent:
        waiting = await call(agent, "delegate", agent="store", task="Write x to a.txt")
    assert waiting.status == "in_doubt" and not (workspace / "a.txt").exists()
    assert (await store.resume(re.search(r"a2a-\w+", waiting.error)[0], APPROVE)).status == "done"


async def test_a_caller_answers_questions_and_approves_if_it_may(served, workspace, configure):
    replies = [ASK, WRITE, "Written."]
    _, entry = await served("store", replies, config="callers: {may_approve: true}")
    configure(agents={"store": entry})
    async with Agent(workspace=workspace) as agent:
        asked = await call(agent, "delegate", agent="store", task="Save x")
        assert "Which file?" in asked.error
        reply = {"agent": "store", "task_id": re.search(r'task_id "(.+?)"', asked.error)[1]}
        for text in ("a.txt", "whatever"):
            assert "needs approval" in (await call(agent, "delegate", task=text, **reply)).error
        assert (await call(agent, "delegate", task="approve", **reply)).result == {"answer": "Written."}
    assert (workspace / "a.txt").exists()


async def test_cancelling_a_run_cancels_the_other_agent_s_task(served, workspace, configure):
    events = []

    async def wait_long():
        events.append("started")
        try:
            await asyncio.Event().wait()
        finally:
            events.append("stopped")

    replies = [plan(("w", "wait_long", {}))]
    _, entry = await served("store", replies, [wait_long])
    (workspace.parent / "store/policy.yaml").write_text("rules: [{action: allow, tool: wait_long}]")
    configure(agents={"store": entry})
    async with Agent(workspace=workspace) as agent:
        file = plan_file(workspace, step("d", "delegate", {"agent": "store", "task": "Go"}))
        run = asyncio.create_task(agent.run(plan=file, thread="t", yes=True))
        await until(lambda: events)
        await agent.cancel("t")
        assert (await run).plan.steps[0].status == "in_doubt"
    await until(lambda: events == ["started", "stopped"])


async def test_plans_are_put_to_a_vote_and_none_is_run(served, workspace, configure):
    first = ScriptedModel([WRITE, answer("2")])
    second = [plan(("s", "shell", {"command": "echo x > a.txt"})), answer("Proposal 2")]
    configure(agents={"a": (await served("a", first))[1], "b": (await served("b", second))[1]})
    async with Agent(workspace=workspace) as agent:
        tally = (await call(agent, "vote", task="Write x to a.txt", ask_for="plan")).result
    assert tally["answer"].startswith("1. shell(") and [one["votes"] for one in tally["proposals"]] == [0, 2]
    assert "Proposal 1: 1. write_file(" in first.prompts[1] and not (workspace / "a.txt").exists()


async def rpc(entry, method, **params):
    async with httpx.AsyncClient(trust_env=False, timeout=60, headers={"A2A-Version": "1.0"}) as client:
        reply = await client.post(entry["url"], json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    return reply.json()["result"]


async def send(entry, text, **fields):
    message = {"messageId": uuid4().hex, "role": "ROLE_USER", "parts": [{"text": text}], **fields}
    return (await rpc(entry, "SendMessage", message=message))["task"]


def state(task):
    return task["status"]["state"].removeprefix("TASK_STATE_")


async def test_a_client_of_version_0_3_reads_the_card_and_may_send_in_chunks(served):
    _, entry = await served("store", [answer("Hello.")])
    message = {"messageId": "m", "role": "user", "parts": [{"kind": "text", "text": "Hi"}]}

    async def chunks():
        yield json.dumps({"jsonrpc": "2.0", "id": 1, "method": "message/send", "params": {"message": message}}).encode()

    async with httpx.AsyncClient(trust_env=False, timeout=60) as client:
        card = OldCard.model_validate((await client.get(f"{entry['url']}/.well-known/agent-card.json")).json())
        assert (await client.post(card.url, content=chunks())).json()["result"]["status"]["state"] == "completed"
        assert (await client.post(card.url, content=b" " * (MOST_BYTES + 1))).status_code == 413


async def test_a_reply_that_is_sent_again_or_is_no_text_settles_nothing(served):
    bank = Bank()
    payments = plan(("a", "pay", {"to": "Ghent"}), ("b", "pay", {"to": "Liege"}))
    _, entry = await served("store", [payments, ASK], bank.tools, config="callers: {may_approve: true}")
    task = await send(entry, "Pay Ghent and Liege")
    for _ in range(2):
        assert state(await send(entry, "approve", taskId=task["id"], messageId="same")) == "INPUT_REQUIRED"
    assert bank.paid == ["Ghent"]
    task = await send(entry, "Save x")
    assert state(await send(entry, "", taskId=task["id"], parts=[{"data": {"file": "a.txt"}}])) == "INPUT_REQUIRED"


@pytest.mark.parametrize("context", ["same", "other"])
async def test_a_task_whose_run_the_user_has_ended_holds_no_place_and_reaches_no_later_run(
    served, monkeypatch, context
):
    monkeypatch.setattr(a2a_tasks, "MOST_OPEN", 1)
    store, entry = await served("store", [ASK, ASK])
    first = await send(entry, "Save x", contextId="same")
    assert state(await send(entry, "Save y", contextId=context)) == "REJECTED"
    await store.cancel((await store.threads.find())[0].thread_id)
    second = await send(entry, "Save y", contextId=context)
    assert state(second) == "INPUT_REQUIRED"
    assert state(await send(entry, "a.txt", taskId=first["id"])) == "CANCELED"
    assert len(await store.inbox.waiting()) == 1
    assert state(await rpc(entry, "CancelTask", id=second["id"])) == "CANCELED"
    assert await store.inbox.waiting() == []
    page = await rpc(entry, "ListTasks", pageSize=2)
    rest = await rpc(entry, "ListTasks", pageSize=2, pageToken=page["nextPageToken"])
    assert sorted(map(state, page["tasks"] + rest["tasks"])) == ["CANCELED", "CANCELED", "REJECTED"]


async def test_a_caller_gets_the_notes_below_the_answer(served, workspace, configure):
    (workspace / "old.txt").write_bytes("Müller".encode("cp1252"))
    _, address = await served("clerk", [plan(("r", "read_file", {"path": "old.txt"})), "It says Müller."])
    configure(agents={"clerk": address})
    async with Agent(workspace=workspace) as agent:
        done = await call(agent, "delegate", agent="clerk", task="What does the file say?")
    assert re.fullmatch(r"It says Müller\.\s+Note: .* Windows-1252.*: old\.txt\.", done.result["answer"])
