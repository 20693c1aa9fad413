"""A write applies to the file that was shown."""

import os
import sqlite3
from contextlib import closing

import pytest

from tests.execution.kit import ALLOW, APPROVE, Decision, agent_for, calls, plan_file, statuses, step
from tests.execution.processes import forethought

WRITE = step("w", "write_file", {"path": "a.txt", "content": "the agent's\n"})
EDIT = step("w", "edit_file", {"path": "a.txt", "old": "one", "new": "the agent's"})
READ = calls(("read_file", {"path": "a.txt"}))


@pytest.fixture
def file(workspace):
    (workspace / "a.txt").write_text("one\n")
    return workspace / "a.txt"


@pytest.mark.parametrize("decision", [APPROVE, ALLOW])
@pytest.mark.parametrize("write", [WRITE, EDIT])
async def test_a_file_that_was_edited_while_its_write_waited_asks_again(workspace, file, write, decision):
    async with agent_for(workspace) as agent:
        await agent.run(thread="t", plan=plan_file(workspace, write))
        file.write_text("one\nmine\n")
        [ask] = (await agent.resume("t", decision)).pending
        assert (ask.rule, file.read_text()) == ("file changed", "one\nmine\n")
        assert "mine" in await agent.outputs.preview("t", "w")
        assert (await agent.resume("t", APPROVE)).status == "done"
    assert file.read_text().startswith("the agent's\n")


@pytest.mark.parametrize("change", ["created", "deleted", "linked"])
async def test_so_does_one_that_was_created_deleted_or_led_elsewhere(workspace, file, change):
    (workspace / "b.txt").write_text("one\n")
    if change == "created":
        file.unlink()
    async with agent_for(workspace) as agent:
        await agent.run(thread="t", plan=plan_file(workspace, WRITE))
        file.unlink(missing_ok=True)
        if change != "deleted":
            file.write_text("mine") if change == "created" else file.symlink_to("b.txt")
        assert [ask.rule for ask in (await agent.resume("t", APPROVE)).pending] == ["file changed"]
    assert not any("agent" in one.read_text() for one in workspace.iterdir())


async def test_a_write_inside_a_sub_task_is_held_too(workspace, file):
    replies = [calls(("subtask", {"task": "Write."})), calls(("write_file", WRITE["args"]))]
    async with agent_for(workspace, replies=replies) as agent:
        await agent.run("Go.", "t")
        file.write_text("mine")
        assert [ask.rule for ask in (await agent.resume("t", APPROVE)).pending] == ["file changed"]
    assert file.read_text() == "mine"


async def test_the_run_s_own_edits_are_no_change(workspace, file):
    second = step("x", "edit_file", {"path": "a.txt", "old": "agent's", "new": "second"}, after=["w"])
    async with agent_for(workspace) as agent:
        await agent.run(thread="t", plan=plan_file(workspace, EDIT, second))
        assert (await agent.resume("t", APPROVE)).status == "done"
    assert file.read_text() == "the second\n"


async def test_a_path_that_a_person_chose_is_written(workspace, file):
    async with agent_for(workspace) as agent:
        await agent.run(thread="t", plan=plan_file(workspace, WRITE))
        assert (await agent.resume("t", Decision(action="approve", args={"path": "b.txt"}))).status == "done"
    assert (file.read_text(), (workspace / "b.txt").read_text()) == ("one\n", "the agent's\n")


async def test_an_unasked_write_over_what_the_model_has_not_seen_goes_back(workspace, file):
    write = calls(("write_file", {"path": "a.txt", "content": "one\nmine\ntwo\n"}))
    stale = calls(("write_file", {"path": "a.txt", "content": "one\ntwo\n"}))
    async with agent_for(workspace, replies=[READ, "It says one.", stale, READ, write, "Added."]) as agent:
        await agent.run("Read a.txt.", "t")
        file.write_text("one\nmine\n")
        result = await agent.run("Add two.", "t", yes=True)
    assert [one.status for one in result.plan.steps] == ["failed", "done", "done"]
    assert "Read all of it again" in result.plan.steps[0].error and file.read_text() == "one\nmine\ntwo\n"


async def test_a_plan_file_does_not_write_back_what_it_read_before_a_person_s_edit(workspace, file):
    back = step("w", "write_file", {"path": "a.txt", "content": "${r.text}${q.answer}"})
    ask = step("q", "ask_user", {"question": "What is to follow ${r.text}?"})
    async with agent_for(workspace) as agent:
        await agent.run(
            thread="t", plan=plan_file(workspace, step("r", "read_file", {"path": "a.txt"}), ask, back), yes=True
        )
        file.write_text("mine")
        assert statuses(await agent.resume("t", Decision(action="answer", text="two")))["w"] == "failed"
    assert file.read_text() == "mine"


async def test_a_plan_file_may_write_over_what_its_own_command_has_changed(workspace, file):
    command = step("c", "shell", {"command": "echo more >> a.txt"}, after=["r"])
    steps = [step("r", "read_file", {"path": "a.txt"}), command, WRITE | {"after": ["c"]}]
    async with agent_for(workspace) as agent:
        assert (await agent.run(plan=plan_file(workspace, *steps), yes=True)).status == "done"


STALE = ("write_file", WRITE["args"])


@pytest.mark.parametrize(
    "replies",
    [
        [calls(("shell", {"command": "touch a.txt"})), calls(STALE)],
        [calls(("read_file", {"path": "a.txt"}), STALE)],
        [calls(("read_file", {"path": "a.txt", "end_line": 1})), calls(STALE)],
        [calls(("subtask", {"task": "Write."})), calls(STALE), "No."],
    ],
    ids=["after a command", "beside a read", "after a part", "in a sub-task"],
)
async def test_only_all_of_the_file_in_view_lifts_that(workspace, file, replies):
    async with agent_for(workspace, replies=[READ, "It says one.", *replies, "No."]) as agent:
        await agent.run("Read a.txt.", "t")
        file.write_text("one\nmine\n")
        assert (await agent.run("Add two.", "t", yes=True)).status == "failed"
    assert file.read_text() == "one\nmine\n"


@pytest.mark.parametrize(("is_edited", "status"), [(False, "done"), (True, "waiting")])
async def test_a_question_that_was_stored_with_no_hash_goes_by_the_file_s_time(
    workspace, home, file, is_edited, status
):
    async with agent_for(workspace) as agent:
        [ask] = (await agent.run(thread="t", plan=plan_file(workspace, WRITE))).pending
        with closing(sqlite3.connect(home / "forethought.db")) as database, database:
            database.execute("UPDATE ledger SET body = json_remove(body, '$.file')")
        if is_edited:
            os.utime(file, (ask.asked_at + 1,) * 2)
        assert (await agent.resume("t", APPROVE)).status == status


def test_the_command_line_shows_the_new_diff(workspace):
    (workspace / "a.txt").write_text("one\n")
    path = plan_file(workspace, step("w", "write_file", {"path": "a.txt", "content": "two\n"}))
    assert (
        "-one\n  +two"
        in forethought(workspace, "run", "--plan", path, "--workspace", workspace, "--thread", "t").stderr
    )
    (workspace / "a.txt").write_text("mine\n")
    again = forethought(workspace, "resume", "t", "--approve")
    assert again.code == 3 and "has changed" in again.stderr and "-mine\n  +two" in again.stderr
