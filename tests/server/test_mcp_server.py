import asyncio
import os
import sys

import fastmcp
from mcp import Client, StdioServerParameters

from forethought import Agent
from forethought.server.mcp import mcp_server
from tests.execution.kit import APPROVE, Bank, agent_for, allowing, plan, until
from tests.models.stub import Stub

TOOLS = """
from forethought import tool
print("a stray line")

@tool(effect="read")
def get_order(order_id: str) -> dict:
    print("another", flush=True)
    return {"city": "Ghent"}
"""


def writing(path):
    return plan(("w", "write_file", {"path": path, "content": "x"}))


async def test_the_official_client_runs_tasks_and_approves_only_if_the_user_lets_it(workspace, configure):
    (workspace / "shop.py").write_text(TOOLS)
    order = plan(("o", "get_order", {"order_id": "A17"}))
    with Stub([order, "It goes to Ghent.", writing("a.txt"), "Written.", writing("b.txt"), "Written."]) as stub:
        settings = {
            "model": "openai:stub",
            "base_url": stub.url,
            "memory": {"extraction": False},
            "learning": {"plans": False},
        }
        configure(**settings)
        arguments = ["-m", "forethought", "mcp", "--tools", "shop.py"]
        server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ), cwd=workspace)
        async with Client(server) as client, Agent(workspace=workspace) as user:

            async def use(tool, **arguments):
                reply = await client.call_tool(tool, arguments)
                return reply.content[0].text if reply.is_error else reply.structured_content

            done = await use("run_task", task="Where does order A17 go?")
            assert (done["status"], done["answer"]) == ("done", "It goes to Ghent.")
            assert [(source["tool"], source["excerpt"]) for source in done["sources"]] == [
                ("get_order", '{"city": "Ghent"}')
            ]
            trace = (await use("read_trace", thread_id=done["thread_id"]))["result"]
            assert {"plan", "gate.decision", "tool.call"} <= {event["type"] for event in trace}
            assert "You are Forethought" not in str(trace)
            assert "A17" in (await use("search_memory", query="order"))["result"][0]["text"]
            assert "no thread" in await use("read_trace", thread_id="absent")
            assert "less than" in await use("read_trace", thread_id=done["thread_id"], after=2**63)

            assert (await use("run_task", task="Write x to a.txt", thread_id="t"))["pending"][0]["step"] == "w"
            for decision in ("approve", "answer"):
                refusal = await use("answer_approval", thread_id="t", decision=decision, steps=["w"])
                assert "forethought resume t" in refusal and not (workspace / "a.txt").exists()
            await user.resume("t", APPROVE)
            assert (await use("task_status", thread_id="t"))["answer"] == "Written."

            configure(**settings, callers={"may_approve": True})
            await use("run_task", task="Write x to b.txt", thread_id="u")
            assert (await use("answer_approval", thread_id="u", decision="approve"))["status"] == "done"
    assert (workspace / "b.txt").exists()


def test_an_untrusted_workspace_cannot_let_callers_approve(workspace):
    (workspace / ".env").write_text("FORETHOUGHT_CALLERS__MAY_APPROVE=true")
    settings = Agent(workspace=workspace).settings
    assert not settings.callers.may_approve and "MAY_APPROVE" in settings.ignored[0]


async def test_a_call_that_the_client_cancels_leaves_its_run_interrupted(workspace):
    bank = Bank("hang")
    agent = agent_for(workspace, bank.tools, [plan(("p", "pay", {"to": "Ghent"}))], policy=allowing("pay"))
    async with agent, fastmcp.Client(mcp_server(lambda: agent)) as client, asyncio.timeout(120):
        calling = asyncio.create_task(client.call_tool("run_task", {"task": "Pay Ghent", "thread_id": "t"}))
        await until(lambda: bank.paid)
        calling.cancel()
        while (result := await agent.threads.result("t")).status == "running":
            await asyncio.sleep(0.05)
    assert (result.status, result.plan.steps[0].status) == ("interrupted", "in_doubt")
