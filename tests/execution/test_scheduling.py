import asyncio

import pytest

from forethought import ToolError, tool
from tests.execution.kit import Bank, agent_for, interrupt, plan, plan_file, statuses, step, step_of


async def test_a_step_starts_when_its_own_input_is_ready_and_does_not_wait_for_a_slow_sibling(workspace):
    c_ran = asyncio.Event()

    @tool(effect="read")
    async def work(name: str) -> str:
        if name == "b":
            await c_ran.wait()
        if name == "after a":
            c_ran.set()
        return name

    steps = [step("a", "work", {"name": "a"}), step("b", "work", {"name": "b"}, timeout=30)]
    async with agent_for(workspace, [work]) as agent:
        result = await agent.run(plan=plan_file(workspace, *steps, step("c", "work", {"name": "after ${a}"})))
    assert result.status == "done"


async def test_a_failed_prerequisite_skips_its_dependents_and_fails_the_run_while_other_branches_finish(workspace):
    bank = Bank()
    steps = [
        step("a", "look", {"at": "nothing"}),
        step("b", "pay", {"to": "${a}"}),
        step("c", "pay", {"to": "cy"}, after=["b"]),
        step("d", "pay", {"to": "di"}),
    ]
    async with agent_for(workspace, bank.tools) as agent:
        result = await agent.run(plan=plan_file(workspace, *steps), yes=True)
    assert (result.status, bank.paid) == ("failed", ["di"])
    assert statuses(result) == {"a": "failed", "b": "skipped", "c": "skipped", "d": "done"}


async def test_a_tolerated_failure_skips_only_the_steps_that_read_its_result(workspace):
    steps = [
        step("a", "look", {"at": "nothing"}, on_error="continue"),
        step("reads", "look", {"at": "${a}"}),
        step("follows", "look", {"at": "x"}, after=["a"]),
    ]
    async with agent_for(workspace, Bank().tools) as agent:
        result = await agent.run(plan=plan_file(workspace, *steps))
    assert (result.status, statuses(result)) == ("done", {"a": "failed", "reads": "skipped", "follows": "done"})


async def test_each_item_has_its_own_fallback_and_the_results_keep_their_order(workspace):
    fallback = {"tool": "look", "args": {"at": "spare"}}
    each = step("each", "look", {"at": "${item}"}, for_each=["a", "nothing", "c"], fallback=fallback)
    async with agent_for(workspace, Bank().tools) as agent:
        result = await agent.run(plan=plan_file(workspace, each))
    assert step_of(result, "each").result == ["a", "spare", "c"]


async def test_a_limit_that_falls_between_a_failure_and_its_fallback_loses_neither_it_nor_the_dependents(workspace):
    @tool(effect="read")
    async def slow_failure() -> str:
        await asyncio.sleep(0.02)
        raise ToolError("No.")

    steps = [
        step("a", "slow_failure", fallback={"tool": "look", "args": {"at": "spare"}}),
        step("b", "look", {"at": "${a}"}),
    ]
    async with agent_for(workspace, [slow_failure, *Bank().tools], limits={"run_seconds": 0.01}) as agent:
        assert (await agent.run(thread="t", plan=plan_file(workspace, *steps))).halt.kind == "limit"
        result = await agent.resume("t", limits={"run_seconds": 100})
    assert (result.status, result.answer) == ("done", "spare")


async def test_a_thousand_items_beside_effects_that_are_being_judged_all_finish(workspace):
    bank = Bank()
    steps = [step("many", "look", {"at": "${item}"}, for_each=[str(n) for n in range(1000)])]
    steps += [step(f"pay{n}", "pay", {"to": str(n)}) for n in range(29)]
    async with agent_for(workspace, bank.tools) as agent:
        result = await agent.run(plan=plan_file(workspace, *steps), yes=True)
    assert (result.status, len(bank.looked), len(bank.paid)) == ("done", 1000, 29)


async def test_a_tool_whose_own_task_is_cancelled_does_not_hang_its_dependents(workspace):
    @tool(effect="read")
    async def flaky() -> str:
        raise asyncio.CancelledError

    steps = [step("a", "flaky"), step("b", "look", {"at": "${a}"})]
    async with agent_for(workspace, [flaky, *Bank().tools]) as agent, asyncio.timeout(60):
        result = await agent.run(plan=plan_file(workspace, *steps))
    assert statuses(result) == {"a": "failed", "b": "skipped"}


@pytest.mark.parametrize(("effect", "status"), [("read", "failed"), ("external", "done")])
async def test_a_result_nested_too_deeply_to_store_leaves_the_thread_readable(workspace, effect, status):
    @tool(effect=effect)
    def deep() -> list:
        value = []
        for _ in range(220):
            value = [value]
        return value

    async with agent_for(workspace, [deep]) as agent:
        await agent.run(thread="t", plan=plan_file(workspace, step("a", "deep")), yes=True)
        result = await agent.threads.result("t")
    assert result.status == status
    assert "nested more than 100 levels" in result.answer


class Job:
    def __init__(self):
        self.polls, self.state = 0, "busy"

        @tool(effect="read")
        async def poll() -> dict:
            self.polls += 1
            return {"state": self.state}

        self.tools = [poll]


async def test_until_goes_on_polling_after_a_restart(workspace):
    job = Job()
    path = plan_file(workspace, step("job", "poll", until='${job.state} == "ready"'))
    async with agent_for(workspace, job.tools) as agent:
        await interrupt(agent.run(thread="t", plan=path), when=lambda: job.polls >= 2)
    job.state = "ready"
    async with agent_for(workspace, job.tools) as agent:
        assert step_of(await agent.resume("t"), "job").result == {"state": "ready"}


async def test_a_restart_does_not_renew_the_timeout_of_until(workspace):
    job = Job()
    path = plan_file(workspace, step("job", "poll", until='${job.state} == "ready"', timeout=2))
    async with agent_for(workspace, job.tools) as agent:
        await interrupt(agent.run(thread="t", plan=path), when=lambda: job.polls)
        await asyncio.sleep(2)
        before = job.polls
        result = await agent.resume("t")
    assert (result.status, job.polls) == ("failed", before + 1)
    assert "did not hold within 2 seconds" in result.answer


async def test_a_replanner_whose_reply_cannot_be_read_fails_the_run_and_says_so(workspace):
    replies = [plan(("a", "look", {"at": "nothing"})), *[""] * 10]
    async with agent_for(workspace, Bank().tools, replies) as agent:
        result = await agent.run("Look.")
    assert (result.status, result.halt.node) == ("failed", "replanning")
    assert "could not be read" in result.answer


async def test_a_slow_read_is_shown_as_running_to_another_agent(workspace):
    release = asyncio.Event()

    @tool(effect="read")
    async def slow() -> None:
        await release.wait()

    async with agent_for(workspace, [slow]) as agent, agent_for(workspace) as other:
        started = asyncio.Event()
        path = plan_file(workspace, step("s", "slow", {}))
        running = asyncio.create_task(agent.run(thread="t", plan=path, on_event=lambda event: started.set()))
        await started.wait()
        async with asyncio.timeout(60):
            while statuses((await other.history("t"))[-1]) != {"s": "running"}:
                await asyncio.sleep(0.05)
        release.set()
        assert (await running).status == "done"
