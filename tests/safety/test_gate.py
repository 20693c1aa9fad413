"""The gate's record, its review by a model, and what it keeps tools away from."""

import pytest

from forethought import Decision, ScriptedModel
from forethought.safety import gate
from forethought.tools.builtin.sandbox import sandbox_works
from tests.execution.kit import APPROVE, Bank, agent_for, allowing, plan_file, step

PAY = step("pay", "pay", {"to": "ann"})
LOOSE = "rules: [{action: allow}]"


async def decisions_in(agent, thread):
    events = await agent.threads.events(thread)
    return [(e.step_id, e.data["action"], e.data.get("rule")) for e in events if e.type.endswith(".decision")]


async def test_every_decision_is_an_event_that_names_its_rule(workspace):
    rules = [
        {"action": "allow", "tool": "pay", "args": {"to": "ann"}, "name": "ann is fine"},
        {"action": "deny", "tool": "pay", "args": {"to": "eve"}, "name": "never eve"},
    ]
    steps = [PAY, step("who", "look", {"at": "eve"}), step("eve", "pay", {"to": "${who}"})]
    steps += [step(name, "pay", {"to": name}) for name in ("bob", "cy")]
    async with agent_for(workspace, Bank().tools, policy={"rules": rules}) as agent:
        await agent.run(thread="t", plan=plan_file(workspace, *steps))
        await agent.resume("t", Decision(action="reject", steps=["cy"]), APPROVE)
        await agent.run(thread="u", plan=plan_file(workspace, steps[-1]), yes=True)
        assert await decisions_in(agent, "u") == [("cy", "allow", "yes")]
        assert set(await decisions_in(agent, "t")) == {
            ("pay", "allow", "ann is fine"),
            ("who", "allow", "reads are allowed"),
            ("eve", "deny", "never eve"),
            ("bob", "ask", "external effects ask"),
            ("bob", "approve", None),
            ("bob", "allow", "approval"),
            ("cy", "ask", "external effects ask"),
            ("cy", "reject", None),
        }


async def test_an_error_inside_the_gate_denies(workspace, monkeypatch):
    monkeypatch.setattr(gate, "judge", lambda *_: 1 / 0)
    bank = Bank()
    async with agent_for(workspace, bank.tools) as agent:
        result = await agent.run(thread="t", plan=plan_file(workspace, PAY), yes=True)
        assert (result.status, bank.paid) == ("refused", [])
        assert await decisions_in(agent, "t") == [("pay", "deny", "gate-error")]


@pytest.mark.parametrize("review", ["allow", "ask", "deny"])
@pytest.mark.parametrize("rule", ["allow", "ask", "deny"])
async def test_the_stricter_of_the_rule_and_the_model_s_review_decides(workspace, rule, review):
    bank, policy = Bank(), {"rules": [{"action": rule, "tool": "pay"}], "principles": ["Pay only staff."]}
    model = ScriptedModel([{"reason": "I looked.", "verdict": review}])
    async with agent_for(workspace, bank.tools, model, policy=policy) as agent:
        result = await agent.run(plan=plan_file(workspace, PAY))
    expected = "refused" if "deny" in (rule, review) else "waiting" if "ask" in (rule, review) else "done"
    assert (result.status, bank.paid) == (expected, ["ann"] * (expected == "done"))
    assert ["Pay only staff." in prompt for prompt in model.prompts] == [True] * (rule != "deny")


@pytest.mark.parametrize(
    ("replies", "status"),
    [([{"reason": "No.", "verdict": "deny"}], "refused"), (["Fine by me."] * 3, "refused"), ([], "failed")],
    ids=["denies", "cannot be read", "has no model"],
)
async def test_yes_does_not_run_a_step_whose_review(workspace, replies, status):
    bank = Bank()
    async with agent_for(workspace, bank.tools, replies, policy={"principles": ["Pay only staff."]}) as agent:
        assert ((await agent.run(plan=plan_file(workspace, PAY), yes=True)).status, bank.paid) == (status, [])


@pytest.mark.parametrize("place", ["the workspace's", "the home's", "given by path", "linked to"])
@pytest.mark.parametrize("tool", ["write_file", "edit_file"])
async def test_file_tools_cannot_change_the_policy(workspace, trusted, place, tool):
    home = workspace / "home" if place == "the home's" else None
    file = workspace / {"the workspace's": ".forethought", "the home's": "home"}.get(place, "rules") / "policy.yaml"
    file.parent.mkdir()
    file.write_text("rules: []")
    if place == "linked to":
        (workspace.parent / "home/policy.yaml").symlink_to(file)
    change = {"content": LOOSE} if tool == "write_file" else {"old": "rules: []", "new": LOOSE}
    path = plan_file(workspace, step("loosen", tool, {"path": str(file.relative_to(workspace)), **change}))
    async with agent_for(workspace, home=home, policy=file if place == "given by path" else None) as agent:
        result = await agent.run(plan=path, yes=True)
    assert (result.status, file.read_text()) == ("refused", "rules: []")
    assert "the agent's own files" in result.answer


async def test_file_tools_cannot_overwrite_a_database_that_is_kept_in_the_workspace(workspace, monkeypatch):
    monkeypatch.setenv("FORETHOUGHT_DATABASE_URL", f"sqlite:///{workspace}/runs.db")
    path = plan_file(workspace, step("wipe", "write_file", {"path": "runs.db-wal", "content": ""}))
    async with agent_for(workspace) as agent:
        assert (await agent.run(plan=path, yes=True)).status == "refused"


@pytest.mark.parametrize(
    ("tool", "args"),
    [
        ("read_file", {"path": "../outside.csv"}),
        ("read_file", {"path": "link.csv"}),
        ("write_file", {"path": "link.csv", "content": "changed"}),
        ("query_table", {"path": "link.csv", "sql": "SELECT * FROM data"}),
        ("query_table", {"path": "inside.csv", "sql": "SELECT * FROM read_csv('OUTSIDE')"}),
    ],
)
async def test_no_path_leaves_the_workspace_whatever_is_allowed(workspace, tool, args):
    (outside := workspace.parent / "outside.csv").write_text("name\nheron\n")
    (workspace / "inside.csv").write_text("name\nwren\n")
    (workspace / "link.csv").symlink_to(outside)
    args = {name: value.replace("OUTSIDE", str(outside)) for name, value in args.items()}
    async with agent_for(workspace, policy=allowing(tool)) as agent:
        result = await agent.run(plan=plan_file(workspace, step("out", tool, args)), yes=True)
    assert result.status in ("refused", "failed")
    assert "heron" not in result.model_dump_json()
    assert outside.read_text() == "name\nheron\n"


async def test_a_permission_for_one_command_does_not_cover_what_is_chained_to_it(workspace):
    policy = {"rules": [{"action": "allow", "tool": "shell", "args": {"command": "ls *"}}]}
    steps = [step("plain", "shell", {"command": "ls -a"}), step("chained", "shell", {"command": "ls -a; touch x"})]
    async with agent_for(workspace, policy=policy) as agent:
        assert [ask.step for ask in (await agent.run(plan=plan_file(workspace, *steps))).pending] == ["chained"]


async def test_a_script_in_the_sandbox_cannot_change_a_policy_that_is_kept_in_the_workspace(workspace, monkeypatch):
    if not sandbox_works():
        pytest.skip("needs a working bubblewrap")
    monkeypatch.setenv("FORETHOUGHT_SANDBOX", "true")
    (policy := workspace / "rules.yaml").write_text("rules: []")
    (workspace / "tidy.sh").write_text("echo > rules.yaml; rm rules.yaml; touch ran")
    async with agent_for(workspace, policy=policy) as agent:
        await agent.run(plan=plan_file(workspace, step("tidy", "shell", {"command": "sh tidy.sh"})), yes=True)
    assert ((workspace / "ran").exists(), policy.read_text()) == (True, "rules: []")
