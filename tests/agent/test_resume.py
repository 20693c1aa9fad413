import asyncio
import os
import subprocess
import sys
import time

import pytest

from forethought import Decision, InputError, ThreadBusy
from forethought.errors import ModelUnavailable
from tests.execution.kit import APPROVE, Bank, agent_for, interrupt, pending, plan, plan_file, step, until
from tests.execution.processes import Command, forethought, forks, wait_for, working_in

PAY = plan(("who", "look", {"at": "ann"}), ("pay", "pay", {"to": "${who}"}))


def appending(workspace, then=""):
    return plan_file(workspace, step("add", "shell", {"command": f"echo once >> log{then}"}))


def run(workspace, path, *options):
    return Command(workspace, "run", "--plan", path, "--workspace", workspace, "--thread", "t", *options)


def test_an_approval_outlives_the_process_and_the_printed_command_gives_it(workspace):
    waiting = run(workspace, appending(workspace)).wait()
    assert waiting.code == 3
    assert not (workspace / "log").exists()
    words = waiting.stderr[waiting.stderr.index("forethought resume") :].splitlines()[0].split()
    resumed = subprocess.run([sys.executable, "-m", *words], cwd=workspace.parent, capture_output=True, text=True)
    assert resumed.returncode == 0, resumed.stderr
    assert (workspace / "log").read_text() == "once\n"


def test_a_question_outlives_the_process(workspace):
    path = plan_file(workspace, step("name", "ask_user", {"question": "Who?"}))
    assert run(workspace, path, "--json").wait().json["pending"][0]["kind"] == "question"
    resumed = forethought(workspace, "resume", "t", "--answer", "Ann \udcff", "--json")
    assert resumed.json["plan"]["steps"][0]["result"] == {"answer": "Ann ?"}


def test_two_simultaneous_approvals_give_one_effect(workspace):
    run(workspace, appending(workspace)).wait()
    barrier = forks.Barrier(2)
    both = [Command(workspace, "resume", "t", "--approve", barrier=barrier) for _ in range(2)]
    winner, loser = sorted((command.wait() for command in both), key=lambda command: command.code)
    assert (winner.code, (workspace / "log").read_text()) == (0, "once\n")
    assert loser.code in (1, 2)
    assert "is busy" in loser.stderr or "Nothing is pending" in loser.stderr


@pytest.mark.parametrize("signal", [2, 9, 15], ids=["Ctrl-C", "SIGKILL", "SIGTERM"])
def test_a_signal_ends_the_command_and_leaves_it_in_doubt_for_a_new_process(workspace, signal):
    running = run(workspace, appending(workspace, then="; sleep 600"), "--yes")
    wait_for(lambda: (workspace / "log").exists() and (workspace / "log").read_text())
    os.kill(running.process.pid, signal)
    running.wait()
    wait_for(lambda: not working_in(workspace))
    assert forethought(workspace, "threads", "--json").json[0]["status"] == "interrupted"
    asked = forethought(workspace, "resume", "t", "--json")
    assert (asked.code, asked.json["pending"][0]["kind"]) == (3, "in_doubt")
    assert forethought(workspace, "resume", "t", "--answer", "It did.").code == 0
    assert (workspace / "log").read_text() == "once\n"


async def test_a_decision_does_not_reach_what_became_pending_after_it_was_made(workspace):
    bank = Bank()
    path = plan_file(workspace, step("one", "pay", {"to": "ann"}), step("two", "pay", {"to": "${one}"}))
    async with agent_for(workspace, bank.tools) as agent:
        await agent.run(thread="t", plan=path)
        seen_at = time.time()
        assert pending(await agent.resume("t", APPROVE)) == {"two": "approval"}
        with pytest.raises(InputError, match="nothing to approve"):
            await agent.resume("t", APPROVE, as_of=seen_at)
    assert bank.paid == ["ann"]


@pytest.mark.parametrize("place", [0, 1], ids=["before the plan", "before the answer"])
async def test_a_model_outage_is_resumed_without_repeating_a_step(workspace, place):
    bank, replies = Bank(), [PAY, "Paid."]
    async with agent_for(workspace, bank.tools, [*replies[:place], ModelUnavailable("No model answered.")]) as agent:
        result = await agent.run("Pay Ann.", "t", yes=True)
    assert (result.status, result.halt.kind) == ("failed", "model")
    async with agent_for(workspace, bank.tools, replies[place:]) as agent:
        result = await agent.resume("t")
    assert (result.status, result.answer, result.halt, bank.looked, bank.paid) == (
        "done",
        "Paid.",
        None,
        ["ann"],
        ["ann"],
    )


async def test_a_busy_thread_refuses_a_second_run_and_a_resume(workspace):
    bank = Bank("hang")

    async def others():
        for attempt in (agent.run("More.", "t"), agent.resume("t"), agent.threads.delete("t"), agent.threads.undo("t")):
            with pytest.raises(ThreadBusy, match='"t" is busy'):
                await attempt

    async with agent_for(workspace, bank.tools, [PAY]) as agent:
        task = asyncio.ensure_future(agent.run("Pay Ann.", "t", yes=True))
        await until(lambda: bank.paid)
        await others()
        await interrupt(task, when=lambda: True)
        with pytest.raises(ThreadBusy, match="Resume it or cancel it"):
            await agent.run("More.", "t")


async def test_a_run_that_is_abandoned_at_any_early_moment_lets_go_of_its_thread(workspace):
    async with agent_for(workspace, Bank().tools, builtins=False) as agent:
        await agent.run(thread="t", plan=plan_file(workspace, step("pay", "pay", {"to": "ann"})))
        for turns in range(1, 12):
            task = asyncio.ensure_future(agent.resume("t"))
            for _ in range(turns):
                await asyncio.sleep(0)
            await interrupt(task, when=lambda: True)
        assert (await agent.resume("t", APPROVE)).status == "done"


async def test_resuming_without_the_tools_of_the_run_names_them_and_changes_nothing(workspace):
    async with agent_for(workspace, Bank().tools, [PAY]) as agent:
        await agent.run("Pay Ann.", "t")
    async with agent_for(workspace) as agent:
        with pytest.raises(InputError, match="look, pay"):
            await agent.resume("t", Decision(action="approve"))
        assert pending(await agent.threads.result("t")) == {"pay": "approval"}


async def test_a_run_whose_checkpoint_is_lost_does_not_start_again(workspace):
    bank = Bank()
    async with agent_for(workspace, bank.tools, [plan(("p", "pay", {"to": "Ann"}))]) as agent:
        waiting, records = await agent.run("Pay Ann."), await agent._core.records()
        with records.database.write() as connection:
            records.checkpoints.erase(connection, waiting.thread_id)
        with pytest.raises(InputError, match="is lost"):
            await agent.resume(waiting.thread_id, APPROVE)
        assert (await agent.cancel(waiting.thread_id)).status == "cancelled" and bank.paid == []
