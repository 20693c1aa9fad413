import pytest

from forethought import Decision, InputError
from tests.execution.kit import agent_for, plan_file, step
from tests.execution.processes import forethought


def edit(id, old, new, **fields):
    return step(id, "edit_file", {"path": "a.txt", "old": old, "new": new}, **fields)


async def edit_twice_and_create(agent, workspace):
    (workspace / "a.txt").write_bytes(b"one\r\ntwo\x0cthree\r\n")
    create = step("new", "write_file", {"path": "sub/b.txt", "content": "no newline"}, after=["second"])
    path = plan_file(workspace, edit("first", "one", "1"), edit("second", "1", "uno", after=["first"]), create)
    assert (await agent.run(thread="t", plan=path, yes=True)).status == "done"


async def test_the_edits_of_a_run_are_one_diff_from_first_to_last(workspace):
    async with agent_for(workspace) as agent:
        await edit_twice_and_create(agent, workspace)
        assert await agent.threads.diff("t") == (
            "--- a/a.txt\n+++ b/a.txt\n@@ -1,2 +1,2 @@\n-one\r\n+uno\r\n two\x0cthree\r\n"
            "--- /dev/null\n+++ b/sub/b.txt\n@@ -0,0 +1 @@\n+no newline\n\\ No newline at end of file\n"
        )


async def test_undo_puts_back_the_very_bytes_and_removes_new_files(workspace):
    async with agent_for(workspace) as agent:
        await edit_twice_and_create(agent, workspace)
        assert "+uno" in forethought(workspace, "diff", "t").stdout
        assert forethought(workspace, "undo", "t").code == 0
        assert await agent.threads.undo("t") == []
    assert (workspace / "a.txt").read_bytes() == b"one\r\ntwo\x0cthree\r\n"
    assert not (workspace / "sub/b.txt").exists()


async def test_undo_changes_nothing_if_a_file_was_changed_after_the_run(workspace):
    async with agent_for(workspace) as agent:
        await edit_twice_and_create(agent, workspace)
        (workspace / "sub/b.txt").write_text("mine")
        with pytest.raises(InputError, match=r"b\.txt"):
            await agent.threads.undo("t")
    assert (workspace / "a.txt").read_text().startswith("uno")


async def test_undo_does_not_lose_what_a_person_wrote_while_the_run_waited(workspace):
    (workspace / "a.txt").write_text("one two")
    ask = step("ask", "ask_user", {"question": "Go on?"}, after=["first"])
    path = plan_file(workspace, edit("first", "one", "1"), ask, edit("second", "two", "2", after=["ask"]))
    async with agent_for(workspace) as agent:
        await agent.run(thread="t", plan=path, yes=True)
        (workspace / "a.txt").write_text("1 two mine")
        await agent.resume("t", Decision(action="answer", text="Yes."))
        with pytest.raises(InputError, match="other changes"):
            await agent.threads.undo("t")
    assert (workspace / "a.txt").read_text() == "1 2 mine"


async def test_turns_are_undone_one_by_one_from_the_last(workspace):
    (workspace / "a.txt").write_text("one")
    async with agent_for(workspace) as agent:
        for old, new in (("one", "two"), ("two", "three")):
            await agent.run(thread="t", plan=plan_file(workspace, edit("edit", old, new)), yes=True)
        await agent.threads.undo("t")
        assert (workspace / "a.txt").read_text() == "two"
        await agent.threads.undo("t", turn=1)
    assert (workspace / "a.txt").read_text() == "one"
