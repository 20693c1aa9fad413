"""What runs unasked under auto, and what still asks."""

import json
import os
import subprocess
import sys
from contextlib import closing

import pytest

from forethought import Decision, InputError, ScriptedModel, tool
from forethought.team.team import Team
from forethought.tools.builtin.sandbox import sandbox_works
from tests.execution.kit import ALLOW, APPROVE, Bank, agent_for, calls, plan_file, statuses, step, step_of
from tests.execution.processes import forethought
from tests.undo.kit import bash, in_turn, tree

pytestmark = pytest.mark.skipif(not sandbox_works(), reason="needs a working bubblewrap")


def shell(id, command, **more):
    return step(id, "shell", {"command": command, **more})


def write(path, id="it"):
    return step(id, "write_file", {"path": path, "content": "new"})


async def auto(agent, *steps, thread=None, **options):
    return await agent.run("", thread, plan=plan_file(agent.settings.workspace, *steps), auto=True, **options)


def rules_asking(result):
    return {ask.step: ask.rule for ask in result.pending}


async def test_a_model_that_has_read_untrusted_text_edits_tests_and_uses_git_with_no_question(workspace):
    (workspace / "shop.py").write_text("def total():\n    return 1\n")
    (workspace / "server.key").write_text("kept from commands")
    commit = "git init -q && git add . && git -c user.name=a -c user.email=a@b.test commit -qm first"
    subprocess.run(commit, shell=True, cwd=workspace, check=True)
    test = "from shop import total\n\ndef test_total():\n    assert total() == 2\n"
    model = ScriptedModel(
        [
            calls(("read_file", {"path": "shop.py"})),
            calls(
                ("edit_file", {"path": "shop.py", "old": "1", "new": "2"}),
                ("write_file", {"path": "test_shop.py", "content": test}),
                ("shell", {"command": f"{sys.executable} -m pytest -q --disable-plugin-autoload > /tmp/log"}),
                ("shell", {"command": "cat /tmp/log && git status --short && git diff && ! git commit -qam x"}),
            ),
            "Done.",
        ]
    )
    async with agent_for(workspace, replies=model) as agent:
        result = await agent.run("Make it two.", auto=True)
    assert (result.status, set(statuses(result).values())) == ("done", {"done"})
    seen = result.plan.steps[-1].result["stdout"]
    assert all(text in seen for text in ("1 passed", " M shop.py\n?? test_shop.py", "+    return 2"))
    assert "server.key" not in seen and "Git can only read" in model.prompts[0]


async def test_without_auto_the_model_is_not_told_of_a_sandbox(workspace):
    async with agent_for(workspace, replies=(model := ScriptedModel(["Hello."]))) as agent:
        await agent.run("Hello")
    assert "sandbox" not in model.prompts[0] and "read_output" not in model.prompts[0]


async def test_what_acts_outside_the_sandbox_asks_and_so_do_the_users_ask_rules(workspace):
    @tool(effect="write")
    def tidy() -> None:
        """Tidy up."""

    steps = [shell("out", "true", outside=True), shell("rule", "rm x"), step("pay", "pay", {"to": "ann"})]
    steps += [
        step("tidy", "tidy"),
        shell("history", "git show HEAD:.env"),
        shell("plain", "ls .env; git grep self.key"),
        write("a"),
    ]
    rules = [
        {"action": "ask", "args": {"command": "rm"}, "name": "mine"},
        {"action": "allow", "args": {"command": "true"}},
    ]
    async with agent_for(workspace, [*Bank().tools, tidy], policy={"rules": rules}) as agent:
        assert rules_asking(await auto(agent, *steps)) == {
            **{"out": "leaves the sandbox", "rule": "mine", "pay": "external effects ask"},
            **{"tidy": "writes ask", "history": "secret file"},
        }


async def test_a_command_leaves_the_sandbox_once_allowed_but_never_that_of_the_settings(workspace, tmp_path, configure):
    leave = shell("it", "touch AGENTS.md ../made", outside=True, check=False)
    configure(sandbox=True)
    async with agent_for(workspace) as agent:
        await auto(agent, leave, thread="t")
        assert (await agent.resume("t", ALLOW)).status == "done"
        assert (workspace / "AGENTS.md").exists() and not (tmp_path / "made").exists()
        configure(sandbox=False)
        assert (await auto(agent, leave, thread="t")).status == "done"
    assert (tmp_path / "made").exists()


async def test_an_approved_command_stays_in_the_sandbox_after_a_resume_in_another_process(workspace, home, tmp_path):
    home.mkdir()
    (home / "policy.yaml").write_text("rules: [{action: ask, tool: shell}]")
    path = plan_file(workspace, shell("it", "touch made; touch ../escaped", check=False))
    assert forethought(workspace, "run", "--plan", path, "--workspace", workspace, "--thread", "t", "--auto").code == 3
    assert forethought(workspace, "resume", "t", "--approve").code == 0
    assert (workspace / "made").exists() and not (tmp_path / "escaped").exists()


async def test_writing_a_file_that_gives_orders_or_holds_secrets_asks_whatever_a_broad_rule_allows(workspace, home):
    subprocess.run("git init -q && git config core.hooksPath ci/hooks", shell=True, cwd=workspace, check=True)
    (workspace / "CLAUDE.md").symlink_to("docs/rules.md")
    (workspace / "own.py").write_text("import auto_neighbour\ndef noop() -> None: ...")
    for name in ("auto_neighbour.py", "serve.py", "bare/objects/x", "bare/refs/x"):
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).touch()
    home.mkdir()
    (home / "mcp.json").write_text(json.dumps({"mcpServers": {"a": {"command": "./serve.py", "disabled": True}}}))
    asking = ["src/deep/agents.MD", ".goosehints", ".agents/skills/a/SKILL.md", ".claude/skills/a/run.sh", ".mcp.json"]
    asking += ["docs/rules.md", "ci/hooks/pre-commit", "own.py", "auto_neighbour.py", "serve.py", "bare/HEAD", "a/.env"]
    paths = [*asking, "docs/other.md", "ci/run", "HEAD"]
    policy = {"rules": [{"action": "allow", "tool": "write_file"}]}
    async with agent_for(workspace, [workspace / "own.py"], policy=policy) as agent:
        result = await auto(agent, *(write(path, f"s{n}") for n, path in enumerate(paths)), thread="t")
        assert [ask.args["path"] for ask in result.pending] == asking
        await agent.resume("t", APPROVE)
    assert {(workspace / path).read_text() for path in paths} == {"new"}


async def test_a_sub_task_inherits_auto_and_may_run_what_its_parent_has_run(workspace):
    count = calls(("shell", {"command": "echo x >> count"}))
    replies = [count, calls(("subtask", {"task": "Count once more."})), count, "Counted.", "Done."]
    async with agent_for(workspace, replies=replies) as agent:
        assert (await agent.run("Count.", auto=True)).status == "done"
    assert (workspace / "count").read_text() == "x\nx\n"


async def test_a_command_that_runs_too_long_fails_with_its_output_and_asks_nobody(workspace):
    async with agent_for(workspace) as agent:
        result = await auto(agent, shell("it", "echo begun; sleep 60") | {"timeout": 2})
    assert (result.status, result.pending) == ("failed", [])
    assert "was killed after" in step_of(result, "it").error


async def test_a_recipe_gets_auto_only_once_that_is_granted_and_its_server_still_asks(workspace, recipe):
    check = {"max_retries": 1, "checks": [{"type": "shell", "command": "test -e made && ! test -w /usr"}]}
    file = recipe(auto=True, plan={"steps": [shell("it", "touch made")]})
    async with agent_for(workspace) as agent:
        assert (await agent.run(recipe=file)).status == "waiting"
        asked = await agent.recipes.permissions(file)
        assert (asked.auto, asked.granted, asked.meanings[0][:5]) == (True, False, "auto:")
        await agent.recipes.grant(asked)
        assert (await agent.run(recipe=file)).status == "done"
        file = recipe(auto=True, plan={"steps": [shell("it", "touch made")]}, retry=check)
        assert (await agent.run(recipe=file)).status == "waiting"
        assert (await agent.run(recipe=file, auto=True)).status == "done"
        file = recipe(prompt="Go.", extensions=[{"type": "stdio", "name": "own", "cmd": "true"}])
        assert list(rules_asking(await agent.run(recipe=file, auto=True))) == ["server/own"]


def test_a_schedule_has_the_switch(workspace):
    path = plan_file(workspace, shell("it", "touch made"))
    forethought(workspace, "schedule", "add", "s", "--plan", path, "--workspace", workspace, "--every", "1d", "--auto")
    assert forethought(workspace, "schedule", "run-now", "s").code == 0 and (workspace / "made").exists()


async def test_a_hosts_context_has_the_switch(workspace):
    async with agent_for(workspace, replies=[calls(("shell", {"command": "touch made"})), "Done."]) as agent:
        await agent.graph().ainvoke({"messages": [("user", "Make it.")]}, {"configurable": {"auto": True}})
    assert (workspace / "made").exists()


async def test_a_member_has_auto_in_their_own_workspace_and_no_secret_of_the_servers(configure):
    configure(sandbox=True, secrets={"shop": {"variable": "SHOP"}})
    look = "touch made; ls -A $(dirname $PWD); ln -s made link"
    model = ScriptedModel([calls(("shell", {"command": look, "check": False})), "Done."])
    with closing(Team(model)) as team, closing(team.agent_for("bob")), closing(team.agent_for("ann")) as ann:
        result, own = await ann.run("Look around.", auto=True), ann.settings.workspace
    assert result.plan.steps[0].result["stdout"] == f"{own.name}\n" and "SHOP" not in model.prompts[0]
    assert [path.name for path in own.iterdir()] == ["made"]


async def test_auto_refuses_with_no_sandbox_and_in_the_users_home(workspace, monkeypatch):
    async with agent_for(workspace) as agent:
        monkeypatch.setenv("PATH", os.devnull)
        with pytest.raises(InputError, match="install the packages bubblewrap"):
            await agent.run("Go.", auto=True)
        monkeypatch.setenv("HOME", str(workspace))
        with pytest.raises(InputError, match="Choose a project's folder"):
            await agent.run("Go.", auto=True)


async def test_an_imported_file_and_a_hooks_script_give_orders_too(workspace, configure):
    files = {"CLAUDE.md": "See @docs/a.md and `@free.md`.", "docs/a.md": "@b.md", "lint.sh": ""}
    for name, text in files.items():
        (workspace / name).parent.mkdir(exist_ok=True)
        (workspace / name).write_text(text)
    configure(hooks={"lint": {"on": "run_end", "command": "sh $FORETHOUGHT_WORKSPACE/lint.sh"}})
    paths = {"a": "docs/a.md", "b": "docs/b.md", "lint": "lint.sh", "free": "free.md"}
    async with agent_for(workspace) as agent:
        writes = [step(name, "write_file", {"path": path, "content": "x"}) for name, path in paths.items()]
        assert rules_asking(await auto(agent, *writes)) == dict.fromkeys(["a", "b", "lint"], "gives orders")


async def test_a_write_to_an_ignored_file_asks_unless_the_turn_has_made_it(workspace):
    (workspace / ".gitignore").write_text("*.log")
    (workspace / "old.log").write_text("Only copy")
    new, again, old = ({"path": f"{name}.log", "content": "x"} for name in ("new", "new", "old"))
    steps = step("new", "write_file", new), step("again", "write_file", again, after=["new"])
    async with agent_for(workspace) as agent:
        result = await auto(agent, *steps, step("old", "write_file", old, after=["again"]))
    assert [ask.step for ask in result.pending] == ["old"] and (workspace / "old.log").read_text() == "Only copy"


@pytest.mark.parametrize("name", ["AGENTS.md", "sub/AGENTS.md", ".env", "notes"])
async def test_a_paused_command_does_not_go_on_to_a_protected_file_that_was_saved_meanwhile(workspace, name):
    (workspace / "sub").mkdir()
    for old in ("AGENTS.md", ".env"):
        (workspace / old).write_text("old")
    job = f"touch own.key; until test -e go; do sleep 0.02; done; echo more >> {name}"
    start = step("job", "shell", {"command": job, "background": True})
    ask = step("ask", "ask_user", {"question": "On?"}, after=["job"])
    async with agent_for(workspace) as agent:
        await auto(agent, start, ask, step("it", "read_output", {"id": "job", "wait": 30}, after=["ask"]), thread="t")
        (workspace / "go").touch()
        (workspace / "draft").write_text("new")
        (workspace / "draft").replace(workspace / name)
        result = await agent.resume("t", Decision(action="answer", text="Yes."))
    expected = ("newmore\n", 0) if name == "notes" else ("new", 137)
    assert ((workspace / name).read_text(), step_of(result, "it").result["exit_code"]) == expected


async def test_ignored_files_that_the_run_made_are_changed_unasked_and_undone(workspace):
    bash(workspace, "printf 'old\\nnew\\n' > .gitignore; mkdir old; touch old/kept")
    before = tree(workspace)
    twice = [("write_file", {"path": path, "content": text}) for path in ("old/a", "new/a") for text in "12"]
    async with agent_for(workspace) as agent:
        result = await agent.run("", "t", plan=in_turn(workspace, *twice, "echo 3 > new/a"), auto=True)
        assert result.status == "done"
        await agent.threads.undo("t")
        assert tree(workspace) == before and (await auto(agent, write("old/kept"))).status == "waiting"
