import asyncio

import pytest

from forethought import Agent, InputError
from tests.execution.kit import APPROVE, Bank, agent_for, answer, pending, plan, plan_file, statuses, step, until
from tests.execution.processes import Command, forethought, wait_for, working_in
from tests.models.stub import Hang, Stub


def test_cancel_from_another_process_ends_the_run_and_its_children(workspace):
    steps = [
        step("sum", "calculate", {"expression": "40 + 2"}),
        step("long", "shell", {"command": "sleep 600 & (trap '' TERM; sleep 600) & touch up; wait"}, after=["sum"]),
        step("never", "write_file", {"path": "never", "content": ""}, after=["long"]),
    ]
    path = plan_file(workspace, *steps)
    running = Command(workspace, "run", "--plan", path, "--workspace", workspace, "--thread", "t", "--yes", "--json")
    wait_for((workspace / "up").exists)
    assert len(working_in(workspace)) >= 3
    cancelled = forethought(workspace, "cancel", "t", "--json")
    assert (cancelled.code, cancelled.json["status"]) == (0, "cancelled")
    assert (running.wait().code, running.json["status"]) == (1, "cancelled")
    assert [one["status"] for one in running.json["plan"]["steps"]] == ["done", "in_doubt", "skipped"]
    assert "42" in running.json["answer"]
    wait_for(lambda: not working_in(workspace))


async def test_cancel_cuts_short_a_model_call(workspace, monkeypatch):
    with Stub([Hang()]) as stub:
        monkeypatch.setenv("OPENAI_BASE_URL", stub.url)
        async with Agent("openai:stub", workspace=workspace) as agent:
            task = asyncio.ensure_future(agent.run("Hello.", "t"))
            await until(lambda: stub.requests)
            await agent.cancel("t")
            assert (await task).status == "cancelled"


async def test_a_cancelled_run_that_was_waiting_cannot_be_approved_and_frees_its_thread(workspace):
    bank = Bank()
    async with agent_for(workspace, bank.tools, [plan(("pay", "pay", {"to": "ann"})), answer("Hello.")]) as agent:
        await agent.run("Pay Ann.", "t")
        result = await agent.cancel("t")
        assert (result.status, statuses(result), pending(result)) == ("cancelled", {"pay": "skipped"}, {})
        with pytest.raises(InputError, match="cancelled"):
            await agent.resume("t", APPROVE)
        result = await agent.run("Hello.", "t")
    assert (result.status, result.answer, result.plan.steps, bank.paid) == ("done", "Hello.", [], [])


async def test_cancel_leaves_a_finished_run_and_the_next_one_alone(workspace):
    async with agent_for(workspace, replies=[answer("One."), answer("Two.")]) as agent:
        await agent.run("Hello.", "t")
        assert (await agent.cancel("t")).status == "done"
        assert (await agent.run("Again.", "t")).status == "done"
