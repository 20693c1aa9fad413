import os

import pytest
import yaml

from forethought import Agent, Decision, InputError, ScriptedModel

plan, answer = ScriptedModel.plan, ScriptedModel.answer


def scripted(workspace, *replies):
    return Agent(ScriptedModel(replies), workspace=workspace)


async def test_a_plan_file_leaves_out_what_failed_and_runs_again_with_no_model(workspace, tmp_path):
    (workspace / "a.txt").write_text("Old")
    copy = plan(
        ("read", "read_file", {"path": "a.txt"}), ("copy", "write_file", {"path": "b.txt", "content": "${read.text}"})
    )
    async with scripted(workspace, plan(("guess", "read_file", {"path": "gone.md"})), copy, "Copied.") as agent:
        await agent.run("Copy it", "copy", yes=True)
        (tmp_path / "plan.yaml").write_text(await agent.outputs.plan_file("copy"))
        (workspace / "a.txt").write_text("New")
        again = await agent.run(plan=tmp_path / "plan.yaml", yes=True)
    assert [(step.id, step.status) for step in again.plan.steps] == [("read", "done"), ("copy", "done")]
    assert (workspace / "b.txt").read_text() == "New"


async def test_a_plan_file_has_the_arguments_as_a_person_edited_them(workspace):
    async with scripted(workspace, plan(("note", "write_file", {"path": "a.txt", "content": "Hi"})), "Done.") as agent:
        await agent.run("Write it", "edit")
        await agent.resume("edit", Decision(action="approve", steps=["note"], args={"content": "Costs ${note}"}))
        [step] = yaml.safe_load(await agent.outputs.plan_file("edit"))["steps"]
    assert (workspace / "a.txt").read_text() == "Costs ${note}"
    assert step["args"] == {"path": "a.txt", "content": "Costs $${note}"}


async def test_a_turn_with_no_steps_has_no_plan_file(workspace):
    async with scripted(workspace, answer("Hello.")) as agent:
        await agent.run("Hello", "chat")
        with pytest.raises(InputError, match="no step"):
            await agent.outputs.plan_file("chat")


async def test_the_files_of_a_turn_are_what_it_wrote_but_no_link_or_secret(workspace, tmp_path):
    (workspace / "old.txt").touch()
    os.utime(workspace / "old.txt", (0, 0))
    (tmp_path / "outside.txt").touch()

    def scatter() -> str:
        """Leave files about."""
        (workspace / "made.txt").touch()
        (workspace / ".env").touch()
        (tmp_path / "outside.txt").touch()
        (workspace / "link.txt").symlink_to(tmp_path / "outside.txt")
        return "left"

    steps = plan(("note", "write_file", {"path": "in/note.txt", "content": "Hi"}), ("more", "scatter", {}))
    async with Agent(ScriptedModel([steps, "Done.", answer("Bye.")]), [scatter], workspace) as agent:
        await agent.run("Write", "files", yes=True)
        await agent.run("Goodbye", "files")
        assert await agent.outputs.files("files", 1) == {name: workspace / name for name in ("in/note.txt", "made.txt")}
        assert await agent.outputs.files("files") == {}
        (workspace / "in/note.txt").unlink()
        assert list(await agent.outputs.files("files", 1)) == ["made.txt"]


async def test_a_preview_is_the_diff_against_the_file_as_it_is_now(workspace):
    (workspace / "a.txt").write_text("Monday\n")
    steps = plan(
        ("fix", "edit_file", {"path": "a.txt", "old": "Monday", "new": "Tuesday"}),
        ("new", "write_file", {"path": "b.txt", "content": "Hi\n"}),
        ("run", "shell", {"command": "touch c.txt"}),
    )
    async with scripted(workspace, steps) as agent:
        await agent.run("Change things", "wait")
        assert (await agent.outputs.preview("wait", "fix")).endswith("-Monday\n+Tuesday\n")
        assert (await agent.outputs.preview("wait", "new")).startswith("--- /dev/null")
        assert await agent.outputs.preview("wait", "run") is None
        assert await agent.outputs.preview("wait", "unknown") is None
        (workspace / "a.txt").write_text("Friday\n")
        assert await agent.outputs.preview("wait", "fix") is None
    assert [path.name for path in workspace.iterdir()] == ["a.txt"]


async def test_statistics_count_a_turn_once_whether_it_is_forked_or_deleted(workspace):
    replies = [plan(("r", "read_file", {"path": "no.txt"})), *[answer("It is not there.")] * 3]
    async with scripted(workspace, *replies) as agent:
        await agent.run("Read it", "t")
        await agent.memory.settle()
        before = await agent.statistics()
        going = await agent.threads.memories("t")
        assert going and {one.id for one in going} == {one.id for one in await agent.memory.list()}
        await agent.threads.fork("t", name="fork")
        for thread in ("t", "fork"):
            await agent.threads.delete(thread)
            after = await agent.statistics()
            assert ([run.usage for run in after.runs], after.tools) == ([before.runs[0].usage], before.tools)
        assert after.runs[0].thread_id == "" and before.tools[0].errors == 1
