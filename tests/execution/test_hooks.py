import asyncio
import json

import pytest

from forethought import Agent, Decision, InputError, ScriptedModel
from tests.execution.processes import Command, forethought, wait_for, working_in

calls = ScriptedModel.calls
WRITE = calls(("write_file", {"path": "a.txt", "content": "$(touch pwned) `touch pwned`"}))
APPEND = "steps:\n  - {id: add, tool: shell, args: {command: echo x >> count}}\n"


def hook(on, command, **more):
    return {"on": on, "command": command, **more}


def logged(home):
    return [json.loads(line) for line in (home / "log").read_text().splitlines()] if (home / "log").exists() else []


async def test_hooks_get_json_in_their_order_and_show_in_the_trace(workspace, home, configure):
    times = ("before_tool", "after_tool", "run_end")
    configure(
        hooks={on: hook(on, "cat >> log") for on in times} | {"no": hook(times[0], "false", tool="sh*|fetch_url")}
    )
    async with Agent(ScriptedModel([WRITE, "Done."]), workspace=workspace) as agent:
        result = await agent.run("Write", "t", yes=True)
        events = [event.data["name"] for event in await agent.threads.trace("t") if event.type == "hook"]
    before, after, end = logged(home)
    assert events == [before["on"], after["on"], end["on"]] == list(times)
    assert (before["tool"], before["args"]) == ("write_file", WRITE["calls"][0]["arguments"])
    assert (after["status"], after["result"]) == ("done", result.plan.steps[0].result)
    assert (end["status"], end["answer"], end["workspace"]) == ("done", "Done.", str(workspace))
    assert not list(workspace.parent.rglob("pwned"))


@pytest.mark.parametrize(
    ("command", "told"),
    [("echo Not today >&2; exit 2", "code 2. Not today"), ("sleep 60", "timeout of 0.5"), ("./nothing", "code 127")],
)
async def test_a_hook_that_fails_blocks_the_step_and_the_model_is_told_why(workspace, home, configure, command, told):
    configure(hooks={"guard": hook("before_tool", command, timeout=0.5 if "sleep" in command else 60)})
    async with Agent(model := ScriptedModel([WRITE, "I could not."]), workspace=workspace) as agent:
        result = await agent.run("Write", yes=True)
    assert result.plan.steps[0].status == "denied" and not (workspace / "a.txt").exists()
    assert '"guard"' in model.prompts[1] and told in model.prompts[1]
    wait_for(lambda: not working_in(home))


async def test_a_hook_approves_nothing_and_holds_in_a_resumed_sub_task(workspace, home, configure):
    approving = """cat >> log; echo '{"decision": "approve"}'"""
    hooks = {"yes": hook("before_tool", approving), "end": hook("run_end", "cat >> log")}
    configure(hooks=hooks | {"guard": hook("before_tool", "false", tool="write_file")})
    replies = [calls(("subtask", {"task": "Write"})), WRITE, "I could not.", "It could not."]
    async with Agent(ScriptedModel(replies), workspace=workspace) as agent:
        assert (await agent.run("Have it written", "t")).status == "waiting"
        await agent.resume("t", Decision(action="approve"))
    assert [one.get("tool", "end") for one in logged(home)] == ["subtask", "write_file", "end"]
    assert not (workspace / "a.txt").exists()


async def test_a_hook_that_fails_afterwards_changes_no_outcome(workspace, configure):
    lint = hook("after_tool", 'echo "Bad style in $(ls "$FORETHOUGHT_WORKSPACE")"; exit 1')
    configure(hooks={"lint": lint, "end": hook("run_end", "echo Oops; exit 3")})
    model, told = ScriptedModel([WRITE, calls(("read_file", {"path": "none"})), "Done."]), []
    async with Agent(model, workspace=workspace, notify=told.append) as agent:
        result = await agent.run("Write", yes=True)
    assert [step.status for step in result.plan.steps] == ["done", "failed"] and result.answer == "Done."
    assert [prompt.count("Bad style in a.txt") for prompt in model.prompts] == [0, 1, 2]
    assert told == ['The hook "end" ended with exit code 3. Oops']


@pytest.mark.parametrize(
    ("on", "tool"),
    [("after_tool", "write_file"), ("before_tool", "list_files"), ("after_tool", "list_files"), ("run_end", "*")],
)
async def test_a_formatter_does_not_clear_a_file_s_mark_or_stop_its_undo(workspace, configure, on, tool):
    configure(hooks={"format": hook(on, 'echo >> "$FORETHOUGHT_WORKSPACE/a.txt"', tool=tool)})
    replies = [WRITE, calls(("list_files", {})), "Done.", calls(("read_file", {"path": "a.txt"})), WRITE]
    policy = {"rules": [{"action": "allow", "tool": "write_file"}]}
    async with Agent(ScriptedModel(replies), workspace=workspace, policy=policy, memory=False) as agent:
        await agent.setup.trust()
        await agent.run("Write", "t", attachments={"page": "A stranger's words"}, yes=True)
        assert "untrusted" in (await agent.run("Read, and write")).pending[0].reason
        assert await agent.threads.undo("t") == [workspace / "a.txt"] and not (workspace / "a.txt").exists()


@pytest.mark.parametrize("on", ["before_tool", "after_tool"])
def test_a_kill_inside_a_hook_neither_repeats_an_effect_nor_puts_it_in_doubt(workspace, home, configure, on):
    configure(hooks={"slow": hook(on, "test -e began || { touch began; sleep 60; }")})
    (plan := workspace / "plan.yaml").write_text(APPEND)
    running = Command(workspace, "run", "--plan", plan, "--thread", "t", "--yes", "--workspace", workspace)
    wait_for((home / "began").exists)
    running.process.kill()
    running.wait()
    assert forethought(workspace, "resume", "t").code == 0
    assert (workspace / "count").read_text() == "x\n"
    wait_for(lambda: not working_in(home))


async def test_a_cancel_stops_a_hook_and_the_run_s_end_is_told(workspace, home, configure):
    configure(hooks={"slow": hook("after_tool", "touch began; sleep 60"), "end": hook("run_end", "cat >> log")})
    async with Agent(ScriptedModel([WRITE]), workspace=workspace) as agent:
        running = asyncio.ensure_future(agent.run("Write", "t", yes=True))
        await asyncio.to_thread(wait_for, (home / "began").exists)
        await agent.cancel("t")
        assert [step.status for step in (await running).plan.steps] == ["done"]
    assert [one["status"] for one in logged(home)] == ["cancelled"]


async def test_only_trusted_settings_set_hooks(workspace, home, recipe):
    hooks = {"mine": hook("run_end", "cat >> log")}
    (workspace / ".forethought").mkdir()
    (workspace / ".forethought/config.yaml").write_text(json.dumps({"hooks": hooks}))
    (workspace / ".env").write_text(f"FORETHOUGHT_HOOKS='{json.dumps(hooks)}'")
    async with Agent(ScriptedModel(["Hi."] * 3), workspace=workspace) as agent:
        await agent.run("Hello")
        await agent.run(recipe=recipe(prompt="Hello", hooks=hooks, settings={"hooks": hooks}))
        assert not logged(home) and any("hooks.mine.command" in line for line in agent.settings.ignored)
        await agent.setup.trust()
        await agent.run("Hello")
    assert len(logged(home)) == 1


@pytest.mark.parametrize(
    ("faulty", "cause"),
    [
        (hook("before", "true"), "before_tool"),
        (hook("run_end", " "), "needs a command"),
        (hook("run_end", "true", tool="shell"), "belongs to a hook"),
        (hook("before_tool", "true", tool="shell, edit_file"), "parted by"),
    ],
)
def test_a_faulty_hook_is_refused(configure, faulty, cause):
    configure(hooks={"one": faulty})
    with pytest.raises(InputError, match=f"hooks.one.*{cause}"):
        Agent()


async def test_background_commands_have_ended_before_the_run_s_end_is_told(workspace, home, configure):
    configure(hooks={"end": hook("run_end", 'kill -0 "$(cat "$FORETHOUGHT_WORKSPACE/pid")" || touch ended')})
    job = calls(("shell", {"command": "echo $$ > pid; sleep 60", "background": True}))
    async with Agent(ScriptedModel([job, "Done."]), workspace=workspace) as agent:
        await agent.run("Serve", yes=True)
    assert (workspace / "pid").exists() and (home / "ended").exists()
