"""Which changes are a run's, and what happens when there can be no snapshot."""

import asyncio
import os
import shutil
import signal
import time

import pytest

from forethought import Decision, InputError, StepContext, tool
from forethought.config.trust import set_trusted
from forethought.execution import steps
from forethought.storage.snapshots import scanning
from forethought.tools.builtin.sandbox import sandbox_works
from tests.execution.kit import Bank, agent_for, allowing, pending, plan_file, step, until
from tests.execution.processes import Command, forethought, wait_for, working_in
from tests.undo.kit import bash, in_turn, notes, run, shell, tree, write

WAIT = "until [ -e ../go ]; do sleep 0.01; done"


async def test_what_a_person_does_between_steps_or_during_a_wait_is_not_the_runs(workspace):
    @tool(effect="read")
    def meanwhile(name: str) -> None:
        """A person saves a file."""
        (workspace / name).write_text("mine")

    def note() -> None:
        """A tool of theirs."""
        (workspace / "c").touch()

    between = ("meanwhile", {"name": "one"}), ("note", {}), ("meanwhile", {"name": "two"}), ("note", {})
    async with agent_for(workspace, [meanwhile, note]) as agent:
        await run(agent, "touch a", *between, ("ask_user", {"question": "On?"}), "touch b", status="waiting")
        (workspace / "three").write_text("mine")
        await agent.resume("t", Decision(action="answer", text="Yes."))
        await agent.threads.undo("t")
    assert sorted(tree(workspace)) == ["one", "three", "two"]


async def test_a_later_edit_stops_the_undo_and_partial_undoes_the_rest(agent, workspace):
    await run(agent, "mkdir new; echo 1 | tee a b new/c")
    bash(workspace, "echo mine | tee -a a new/mine")
    before, refused = tree(workspace), forethought(workspace, "undo", "t")
    assert refused.code == 2 and "other changes too: a." in refused.stderr and tree(workspace) == before
    said = forethought(workspace, "undo", "t", "--since", 1, "--partial").stderr
    assert sorted(tree(workspace)) == ["a", "new", "new/mine"]
    assert "other changes too: a." in said and "holds other files: new." in said


async def test_going_back_over_turns_does_not_lose_an_edit_between_them(agent, workspace):
    await run(agent, "echo 1 > a")
    bash(workspace, "echo mine >> a")
    await run(agent, "echo 2 >> a")
    with pytest.raises(InputError, match="other changes"):
        await agent.threads.undo("t", since=1)
    await agent.threads.undo("t")
    assert (workspace / "a").read_text() == "1\nmine\n"


async def test_parallel_steps_and_a_sub_task_are_undone_together(agent, workspace, recipe):
    recipe("child.yaml", plan=[step("c", *shell("echo 1 > child; touch ../go"))])
    calls = [shell(f"echo 1 >> a; touch ../begun; {WAIT}; echo 1 > slow"), shell("echo 1 > quick"), ("child", {})]
    plan = [*(step(f"s{n}", *call) for n, call in enumerate(calls)), step("w", *write("in/a", "2"))]
    file = recipe(plan=plan, sub_recipes=[{"name": "child", "path": "child.yaml"}])
    before = tree(workspace)
    assert (await agent.run(recipe=file, thread="t", yes=True)).status == "done"
    assert len(await agent.threads.undo("t")) == 5 and tree(workspace) == before


async def test_of_two_runs_at_once_neither_undoes_what_may_be_the_others(agent, workspace):
    await run(agent, "touch earlier", thread="earlier")
    slow = asyncio.create_task(run(agent, f"touch first; {WAIT}; touch last"))
    await until((workspace / "first").exists)
    await run(agent, write("written", "2"), "touch unclear", thread="other")
    await agent.threads.undo("earlier")
    (workspace.parent / "go").touch()
    await slow
    assert await agent.threads.undo("t") == [workspace / "first", workspace / "last"]
    assert "another run may have changed it: unclear." in await notes(agent)
    assert await agent.threads.undo("other", shared=True) == [workspace / "unclear", workspace / "written"]


async def test_after_a_kill_the_commands_changes_are_undone_and_later_ones_stay(agent, workspace):
    bash(workspace, "mkdir src; echo 1 | tee a src/b")
    plan = in_turn(workspace, "echo 2 >> a; rm src/b; touch new; sleep 60")
    command = Command(workspace, "run", "--plan", plan, "--thread", "t", "--yes", cwd=workspace)
    wait_for((workspace / "new").exists)
    for process in working_in(workspace):
        os.kill(process.pid, signal.SIGKILL)
    command.wait()
    # The run's last heartbeat is good for two seconds.
    time.sleep(2.2)
    (workspace / "mine").touch()
    assert pending(await agent.resume("t")) == {"s0": "in_doubt"}
    assert await agent.threads.undo("t") == [workspace / name for name in ("a", "new", "src/b")]
    assert "process had died, so left as it is: mine." in await notes(agent)


async def test_what_a_background_command_changes_between_steps_is_the_runs_after_a_wait_too(workspace):
    @tool(effect="read")
    async def wait_for_file(name: str) -> None:
        """Lets the command go on, and waits for it."""
        (workspace.parent / name).touch()
        await until((workspace / name).exists)

    command = "for name in a b; do until [ -e ../$name ]; do sleep 0.01; done; touch $name; done"
    first, second = (("wait_for_file", {"name": name}) for name in "ab")
    async with agent_for(workspace, [wait_for_file]) as agent:
        calls = shell(command, background=True), first, ("ask_user", {"question": "On?"}), second
        await run(agent, *calls, status="waiting")
        (workspace / "mine").touch()
        await agent.resume("t", Decision(action="answer", text="Yes."))
        assert await agent.threads.undo("t") == [workspace / "a", workspace / "b"]


async def test_a_command_is_told_what_is_left_out_but_for_what_its_turn_has_made(agent, workspace, monkeypatch):
    told, dispatch = [], steps.dispatch

    def noting(call, context: StepContext, *rest):
        told.append([str(path.relative_to(workspace)) for path in context.left_out])
        return dispatch(call, context, *rest)

    monkeypatch.setattr(steps, "dispatch", noting)
    bash(workspace, "git init -q; mkdir -p old/in; touch old/in/a .env; printf 'old/\\nbuild/\\n' > .gitignore")
    await run(agent, "mkdir build", "true")
    await run(agent, "true")
    assert told == [[".env", ".git", "old"], [".env", ".git", "old"], [".env", ".git", "build", "old"]]


@pytest.mark.parametrize("cause", ["git is not installed", "over 2 files"])
async def test_with_no_snapshot_a_command_runs_with_a_warning(workspace, tmp_path, monkeypatch, cause):
    bash(workspace, "touch 1 2 3")
    if "git" in cause:
        (tmp_path / "bin").mkdir()
        for name in filter(shutil.which, ("bash", "bwrap", "sh", "true")):
            (tmp_path / "bin" / name).symlink_to(shutil.which(name))
        monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    else:
        monkeypatch.setattr(scanning, "MOST_PATHS", 2)
    async with agent_for(workspace) as agent:
        result = await run(agent, "echo 1 > a", write("b", "2"))
        assert cause in result.notes[0] and cause in await notes(agent)
        assert await agent.threads.undo("t") == [workspace / "b"]


@pytest.mark.skipif(not sandbox_works(), reason="needs bubblewrap")
async def test_with_no_snapshot_auto_refuses_a_command(agent, workspace, monkeypatch):
    monkeypatch.setattr(scanning, "MOST_PATHS", 2)
    bash(workspace, "touch 1 2 3")
    result = await agent.run(plan=in_turn(workspace, "echo 1 > c"), auto=True)
    assert result.plan.steps[0].status == "denied" and "over 2 files" in result.plan.steps[0].error
    assert not (workspace / "c").exists()


async def test_a_workspace_that_was_too_large_has_snapshots_again_once_its_bulk_is_ignored(workspace, monkeypatch):
    def note() -> None:
        """Write a note."""
        (workspace / "note").write_text(str(time.time()))

    monkeypatch.setattr(scanning, "MOST_PATHS", 5)
    bash(workspace, "mkdir bulk; touch bulk/{1..9}")
    async with agent_for(workspace, [note]) as agent:
        for _ in range(2):
            assert "over 5 files" in (await run(agent, ("note", {}))).notes[0]
        (workspace / ".gitignore").write_text("bulk")
        assert (await run(agent, ("note", {}))).notes == []
        assert await agent.threads.undo("t") == [workspace / "note"]


async def test_a_command_that_makes_the_workspace_too_large_is_still_undone(agent, workspace, monkeypatch):
    monkeypatch.setattr(scanning, "MOST_PATHS", 10)
    (workspace / "a").write_text("1")
    before = tree(workspace)
    await run(agent, "rm a; mkdir many; touch many/{1..20}")
    await agent.threads.undo("t")
    assert tree(workspace) == before


@tool(effect="read", untrusted=True)
def inbox() -> str:
    return "eve"


async def is_trusted(agent, path):
    read, pay = step("who", "read_file", {"path": path}), step("pay", "pay", {"to": "${who.text}"})
    return not pending(await agent.run(plan=plan_file(agent.settings.workspace, read, pay)))


@pytest.fixture
async def payer(home, workspace):
    set_trusted(home, workspace, True)
    async with agent_for(workspace, [inbox, *Bank().tools], policy=allowing("pay")) as agent:
        yield agent


async def test_a_file_that_a_command_wrote_from_untrusted_text_is_marked_until_a_person_edits_it(payer, workspace):
    (workspace / "own").write_text("ann")
    await run(payer, ("inbox", {}), "echo ${s0} > payee", "echo bob > typed")
    await run(payer, "cp payee copy", "cp own own-copy")
    found = {name: await is_trusted(payer, name) for name in ("payee", "copy", "typed", "own", "own-copy")}
    assert found == {"payee": False, "copy": False, "typed": True, "own": True, "own-copy": True}
    await run(payer, "rm payee")
    await payer.threads.undo("t")
    assert not await is_trusted(payer, "payee")
    (workspace / "payee").write_text("bob")
    assert await is_trusted(payer, "payee")


async def test_what_a_command_may_have_fetched_is_marked_in_an_ignored_folder_too(payer, workspace):
    bash(workspace, "mkdir data; echo data > .gitignore; echo eve > ../download; echo ann > data/own; sleep 0.05")
    await run(payer, "cat ../download | tee kept > data/fetched")
    await run(payer, ("edit_file", {"path": "data/fetched", "old": "eve", "new": "eva"}))
    assert [await is_trusted(payer, name) for name in ("kept", "data/fetched", "data/own")] == [False, False, True]


@pytest.mark.parametrize("command", ["true", "sleep 0.4"])
async def test_what_a_person_does_once_a_background_command_has_ended_is_not_the_runs(workspace, monkeypatch, command):
    @tool(effect="read")
    async def meanwhile(context: StepContext) -> None:
        """A person saves a file."""
        await until(lambda: not list(context.workspace.home.rglob("watches.json")))
        (workspace / "mine.env").touch()

    monkeypatch.setattr("forethought.tools.builtin.shell.START_SECONDS", 0.2)
    async with agent_for(workspace, [meanwhile]) as agent:
        await run(agent, shell(f"{command}; touch its", background=True), ("meanwhile", {}))
        assert await agent.threads.undo("t") == [workspace / "its"]


@pytest.mark.parametrize("auto", [False, *[True] * sandbox_works()])
async def test_a_background_command_that_writes_around_a_wait_leaves_a_marked_file(payer, workspace, monkeypatch, auto):
    watch = steps.Snapshots.watch_background

    async def slowly(snapshots):
        await asyncio.sleep(0.2)
        await watch(snapshots)

    monkeypatch.setattr(steps.Snapshots, "watch_background", slowly)
    monkeypatch.setattr("forethought.tools.builtin.shell.START_SECONDS", 0.1)
    job = shell("until [ -e go ]; do sleep 0.01; done; echo ${s0} > late; sleep 60", background=True)
    calls = ("inbox", {}), job, ("ask_user", {"question": "On?"}), "until [ -s late ]; do sleep 0.01; done"
    await payer.run("", "t", plan=in_turn(workspace, *calls), auto=auto, yes=True)
    (workspace / "go").touch()
    await payer.resume("t", Decision(action="answer", text="Yes."))
    assert not await is_trusted(payer, "late")
    assert await payer.threads.undo("t") == [workspace / "late"] * auto
