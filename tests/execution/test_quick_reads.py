"""A quick read is stored with the next write. What that may lose in a kill, and what it may not."""

import asyncio
import os
import signal

import pytest

from forethought import Decision, tool
from forethought.errors import StorageUnavailable
from forethought.execution import steps
from forethought.graphs import wrapper
from forethought.storage.backends import Sqlite
from forethought.storage.threads import Lease
from tests.execution.kit import Bank, agent_for, allowing, pending, plan, plan_file, statuses, step, step_of
from tests.execution.processes import PATIENCE, start

NEVER = 3600


def tools_in(workspace, dies=False):
    def note(line):
        with (workspace / "log").open("a") as file:
            file.write(f"{line}\n")
        if dies and line.endswith("!"):
            os.kill(os.getpid(), signal.SIGKILL)
        return line

    @tool(effect="read")
    async def look(at: str) -> str:
        return note(at)

    @tool(effect="external")
    async def send(text: str) -> str:
        return note(f"sent-{text}")

    return [look, send]


def _run_until_killed(workspace, planned, quick_seconds, replies):
    # No timer stores anything, so only what must be on disk is.
    Sqlite.poll_seconds, steps.QUICK_SECONDS, wrapper.QUICK_SECONDS = NEVER, quick_seconds, NEVER
    agent = agent_for(workspace, tools_in(workspace, dies=True), [plan(*planned), *replies], policy=allowing("send"))
    agent.run_sync("Do it.", "t")


def killed_in(workspace, *planned, quick_seconds=NEVER, replies=()):
    """Gives an agent that can only answer, so a plan or a thought that was lost fails the run."""
    process = start(_run_until_killed, workspace, planned, quick_seconds, replies)
    process.join(PATIENCE)
    assert process.exitcode == -signal.SIGKILL
    return agent_for(workspace, tools_in(workspace), ["Done."], policy=allowing("send"))


def log_of(workspace):
    return (workspace / "log").read_text().split()


async def test_an_effect_has_the_reads_that_fed_it_and_their_trace_on_disk(workspace):
    planned = [("a", "look", {"at": "a"}), ("b", "look", {"at": "${a}b"}), ("c", "send", {"text": "${b}!"})]
    async with killed_in(workspace, *planned) as agent:
        result = await agent.resume("t")
        assert (pending(result), step_of(result, "b").result) == ({"c": "in_doubt"}, "ab")
        result = await agent.resume("t", Decision(action="answer"))
        assert (result.status, result.usage.model_calls) == ("done", 2)
        assert "plan" in [event.type for event in await agent.threads.events("t")]
    assert log_of(workspace) == ["a", "ab", "sent-ab!"]


async def test_a_kill_repeats_the_quick_reads_since_the_last_effect_and_nothing_else(workspace):
    planned = [("a", "send", {"text": "a"}), ("b", "look", {"at": "b"}), ("c", "look", {"at": "${b}!"})]
    async with killed_in(workspace, *planned) as agent:
        assert (await agent.resume("t")).status == "done"
    assert log_of(workspace) == ["sent-a", "b", "b!", "b", "b!"]


async def test_a_plan_and_its_cost_outlive_a_kill_before_any_step_is_stored(workspace):
    async with killed_in(workspace, ("a", "look", {"at": "a!"})) as agent:
        result = await agent.resume("t")
    assert (result.status, statuses(result), result.usage.model_calls) == ("done", {"a": "done"}, 2)


async def test_a_slow_read_outlives_a_kill(workspace):
    planned = [("a", "look", {"at": "a"}), ("b", "look", {"at": "${a}!"})]
    async with killed_in(workspace, *planned, quick_seconds=0) as agent:
        assert (await agent.resume("t")).status == "done"
    assert log_of(workspace) == ["a", "a!", "a!"]


async def test_a_thought_outlives_a_kill_however_quick(workspace):
    planned = [("a", "think", {"task": "Name it."}), ("b", "look", {"at": "${a.text}!"})]
    async with killed_in(workspace, *planned, replies=["idea"]) as agent:
        result = await agent.resume("t")
    assert (result.status, result.usage.model_calls, log_of(workspace)) == ("done", 3, ["idea!", "idea!"])


async def test_a_chain_of_quick_reads_takes_no_more_transactions_than_one_read(workspace, monkeypatch):
    writes, verify = [], Lease.verify
    monkeypatch.setattr(Lease, "verify", lambda lease, rows: (writes.append(lease.thread_id), verify(lease, rows)))
    monkeypatch.setattr(Sqlite, "poll_seconds", NEVER)
    monkeypatch.setattr(steps, "QUICK_SECONDS", NEVER)
    monkeypatch.setattr(wrapper, "QUICK_SECONDS", NEVER)
    chain = [step(f"s{n}", "look", {"at": f"${{s{n - 1}}}" if n else "a"}) for n in range(20)]
    async with agent_for(workspace, Bank().tools) as agent:
        await agent.run(plan=plan_file(workspace, *chain[:1]), thread="one")
        await agent.run(plan=plan_file(workspace, *chain), thread="many")
        assert set(statuses(await agent.threads.result("many")).values()) == {"done"}
    assert writes.count("many") == writes.count("one")


@pytest.mark.parametrize("outages", [0, 2])
async def test_others_see_a_quick_read_while_the_run_goes_on(workspace, monkeypatch, outages):
    began, seen, verify, failures = asyncio.Event(), asyncio.Event(), Lease.verify, []

    def flaky(lease, rows):
        if began.is_set() and len(failures) < outages:
            failures.append(lease)
            raise StorageUnavailable("It does not answer.")
        verify(lease, rows)

    @tool(effect="read")
    async def wait(after: str) -> None:
        began.set()
        await seen.wait()

    monkeypatch.setattr(Lease, "verify", flaky)
    monkeypatch.setattr(steps, "QUICK_SECONDS", NEVER)
    file = plan_file(workspace, step("a", "look", {"at": "a"}), step("b", "wait", {"after": "${a}"}))
    async with agent_for(workspace, [*Bank().tools, wait]) as agent, agent_for(workspace) as other:
        running = asyncio.ensure_future(agent.run(plan=file, thread="t"))
        async with asyncio.timeout(PATIENCE):
            await began.wait()
            while statuses(await other.threads.result("t")) != {"a": "done", "b": "running"}:
                await asyncio.sleep(0.01)
        seen.set()
        assert (await running).status == "done"
        told = [
            (one.step_id, one.data["status"]) for one in await other.threads.events("t") if one.type == "step.status"
        ]
    assert told == [("a", "running"), ("a", "done"), ("b", "running"), ("b", "done")]
