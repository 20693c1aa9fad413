import stat

import pytest

from forethought import Agent, InputError, ScriptedModel
from tests.models.stub import Stub

plan, answer = ScriptedModel.plan, ScriptedModel.answer


@pytest.fixture
async def agent(workspace):
    async with Agent(workspace=workspace) as agent:
        yield agent


async def test_a_saved_model_and_key_serve_the_next_run_of_the_same_agent(agent, home):
    with Stub([answer("Hello.")]) as stub:
        await agent.setup.save({"model": "openai:stub", "base_url": stub.url})
        await agent.setup.save_key("openai:stub", "first")
        assert await agent.setup.save_key("openai:stub", "second") == "OPENAI_API_KEY"
        assert (await agent.run("Hello")).answer == "Hello."
    assert stub.headers[-1]["Authorization"] == "Bearer second"
    assert (home / ".env").read_text() == "OPENAI_API_KEY=second\n"
    assert stat.S_IMODE((home / ".env").stat().st_mode) == 0o600


async def test_changes_merge_and_a_bad_one_saves_nothing(agent):
    await agent.setup.save({"limits": {"rounds": 7}})
    await agent.setup.save({"limits": {"parallel_steps": 2}})
    with pytest.raises(InputError, match="parallel_steps"):
        await agent.setup.save({"limits": {"rounds": 9, "parallel_steps": "many"}})
    limits = (await agent.setup.settings()).limits
    assert (limits.rounds, limits.parallel_steps) == (7, 2)


async def test_a_limit_that_is_raised_lets_a_stopped_run_go_on(workspace):
    replies = [plan(("sum", "calculate", {"expression": "6 * 7"})), "It is 42."]
    async with Agent(ScriptedModel(replies), workspace=workspace) as agent:
        await agent.setup.save({"limits": {"model_calls": 1}})
        assert (await agent.run("Multiply", "sum")).halt.kind == "limit"
        await agent.setup.save({"limits": {"model_calls": None}})
        assert (await agent.resume("sum")).answer == "It is 42."


@pytest.mark.parametrize("key", ["", "two words", "a\nFORETHOUGHT_MODEL=other", "${HOME}"])
async def test_a_key_cannot_add_anything_else_to_the_env_file(agent, home, key):
    with pytest.raises(InputError, match="API key"):
        await agent.setup.save_key("openai:stub", key)
    assert not (home / ".env").exists()


async def test_a_saved_policy_keeps_its_comments_and_rules_the_next_run(workspace):
    text = "# No sums.\nrules: [{action: deny, tool: calculate}]\n"
    replies = [plan(("sum", "calculate", {"expression": "6 * 7"}))]
    async with Agent(ScriptedModel(replies), workspace=workspace) as agent:
        assert await agent.setup.policy() == ""
        await agent.setup.save_policy(text)
        for bad in ("rules: [", "rules: [{action: forbid}]"):
            with pytest.raises(InputError, match="The policy"):
                await agent.setup.save_policy(bad)
        assert await agent.setup.policy() == text
        assert (await agent.run("Multiply")).plan.steps[0].status == "denied"


async def test_trust_can_be_given_and_taken_back(agent):
    for trusted in (True, False):
        await agent.setup.trust(trusted)
        assert (await agent.setup.settings()).trusted is trusted


async def test_tools_are_listed_with_their_effect_and_origin(workspace):
    def ring() -> str:
        """Ring the bell."""

    async with Agent(tools=[ring], workspace=workspace) as agent:
        tools = {tool.name: (tool.effect, tool.builtin) for tool in await agent.tools.list()}
    assert (tools["ring"], tools["read_file"]) == (("external", False), ("read", True))


async def test_a_missing_key_is_named_until_it_is_saved(agent):
    await agent.setup.save({"model": "anthropic:claude"})
    assert "ANTHROPIC_API_KEY" in await agent.setup.model_obstacle()
    await agent.setup.save_key("anthropic:claude", "key")
    assert await agent.setup.model_obstacle() is None


async def test_a_trusted_workspace_that_names_its_home_stays_trusted_until_it_is_revoked(workspace, monkeypatch):
    monkeypatch.delenv("FORETHOUGHT_HOME")
    monkeypatch.setenv("HOME", str(workspace.parent))
    monkeypatch.setenv("XDG_DATA_HOME", str(workspace.parent / "data"))
    (workspace / ".env").write_text("FORETHOUGHT_HOME=../mine\nFORETHOUGHT_INSTRUCTIONS=Be brief.")
    await Agent(workspace=workspace).setup.trust()
    agent = Agent(workspace=workspace)
    for_a_run = await agent.setup.settings()
    assert (for_a_run.home.name, for_a_run.trusted, for_a_run.instructions) == ("mine", True, "Be brief.")
    await agent.setup.trust(False)
    assert not Agent(workspace=workspace).settings.trusted
