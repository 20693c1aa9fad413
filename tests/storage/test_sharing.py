import asyncio
import os
import signal
import sqlite3
from contextlib import closing

import psutil
import pytest

from forethought import Agent, Decision, InputError, ThreadBusy
from forethought.system import processes
from tests.execution.kit import agent_for, answer, pending, plan_file, step
from tests.execution.processes import PATIENCE, Command, forks, start, wait_for

TURNS = 3


def take_turns(workspace, name, barrier):
    async def work():
        barrier.wait(PATIENCE)
        async with agent_for(workspace) as agent:
            for turn in range(TURNS):
                args = {"path": f"{name}-{turn}-${{item}}", "content": name}
                path = plan_file(workspace, step("write", "write_file", args, for_each=[1, 2, 3]))
                await agent.run(thread=name, plan=path, yes=True)
                await agent.threads.find(name)

    asyncio.run(work())


async def test_eight_processes_create_and_share_one_home_and_nothing_is_lost(workspace):
    barrier, names = forks.Barrier(8), [f"p{number}" for number in range(8)]
    for process in [start(take_turns, workspace, name, barrier) for name in names]:
        process.join(PATIENCE)
        assert process.exitcode == 0
    assert len(list(workspace.iterdir())) == 8 * TURNS * 3
    async with agent_for(workspace) as agent:
        for name in names:
            assert [turn.status for turn in await agent.history(name)] == ["done"] * TURNS
            events = await agent.threads.events(name)
            assert [event.number for event in events] == list(range(1, len(events) + 1))
            assert sum(event.type == "tool.call" for event in events) == TURNS * 3
            assert (await agent.threads.diff(name)).count(f"+{name}") == 3


@pytest.fixture
def paused(workspace, home):
    """A run whose process is stopped in the first of two effects."""
    first = step("first", "shell", {"command": "echo first >> log; until test -e go; do sleep 0.02; done"})
    path = plan_file(workspace, first, step("second", "shell", {"command": "echo second >> log"}, after=["first"]))
    owner = Command(workspace, "run", "--plan", path, "--workspace", workspace, "--thread", "t", "--yes")
    wait_for((workspace / "log").exists)
    # Holding SQLite's write lock makes sure that the owner is not stopped with it.
    with closing(sqlite3.connect(home / "forethought.db", timeout=PATIENCE)) as database:
        database.execute("BEGIN IMMEDIATE")
        os.kill(owner.process.pid, signal.SIGSTOP)
        wait_for(lambda: psutil.Process(owner.process.pid).status() == psutil.STATUS_STOPPED)
    (workspace / "go").touch()
    yield owner
    owner.process.kill()


def wake(owner, home):
    """Lets the owner run to its end, and checks that it wrote nothing but how its call ended."""
    with closing(sqlite3.connect(home / "forethought.db")) as database:
        before = list(database.iterdump())
        os.kill(owner.process.pid, signal.SIGCONT)
        assert owner.wait().code == 1
        assert [line for line in database.iterdump() if not line.startswith('INSERT INTO "late_outcomes"')] == before
    assert "taken over" in owner.stderr


async def test_a_paused_owner_keeps_its_thread_for_a_while_and_cannot_write_after_a_takeover(
    workspace, home, paused, monkeypatch
):
    async with agent_for(workspace) as agent:
        with pytest.raises(ThreadBusy, match=f"process {paused.process.pid}"):
            await agent.resume("t")
        monkeypatch.setattr(processes, "SILENCE_SECONDS", 0)
        assert pending(await agent.resume("t")) == {"first": "in_doubt"}
        with pytest.raises(InputError, match=f"still under way in process {paused.process.pid}"):
            await agent.resume("t", Decision(action="approve", steps=["first"]))
        wake(paused, home)
        assert (await agent.resume("t", Decision(action="answer"))).status == "done"
    assert (workspace / "log").read_text() == "first\nsecond\n"


async def test_a_paused_owner_cannot_write_to_a_new_thread_that_has_the_name_of_its_deleted_one(
    workspace, home, paused, monkeypatch
):
    monkeypatch.setattr(processes, "SILENCE_SECONDS", 0)

    def reply(prompt):
        os.kill(paused.process.pid, signal.SIGCONT)
        paused.wait()
        return answer("Hi.")

    async with agent_for(workspace, replies=[reply]) as agent:
        await agent.threads.delete("t")
        assert (await agent.run("Hello.", "t")).answer == "Hi."
    assert (workspace / "log").read_text() == "first\n"


async def test_one_process_sets_up_several_homes_at_once(tmp_path):
    agents = [Agent(home=tmp_path / str(number)) for number in range(6)]
    assert await asyncio.gather(*(agent.threads.find() for agent in agents)) == [[]] * 6
