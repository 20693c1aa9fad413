"""Secrets and text rules, through whole runs."""

import json

import pytest

from forethought import ScriptedModel, ToolError, tool
from tests.execution.kit import APPROVE, Bank, agent_for, answer, plan, plan_file, step
from tests.runtime.test_attachments import picture

SECRET = "made-up-for-this-test"
LOOK = plan(("who", "look", {"at": "EMP-123456"}))


def staff_rule(action, where):
    return {"text": [{"name": "staff", "pattern": r"EMP-\d+", "action": action, "where": [where]}]}


async def text_decisions(agent):
    events = await agent.threads.events("t")
    return {(e.data["where"], e.data["action"], e.data["rule"]) for e in events if e.type == "text.decision"}


async def test_the_shell_gets_no_key_from_the_environment_or_from_env_files(workspace, home, trusted, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", SECRET)
    monkeypatch.setenv("COLOUR", "green")
    (workspace / ".env").write_text(f"ANTHROPIC_API_KEY={SECRET}")
    (home / ".env").write_text(f"GROQ_API_KEY={SECRET}")
    async with agent_for(workspace) as agent:
        result = await agent.run(plan=plan_file(workspace, step("env", "shell", {"command": "env"})), yes=True)
    assert "COLOUR=green" in result.answer
    assert SECRET not in result.model_dump_json()


async def test_a_secret_file_asks_and_what_it_holds_is_masked_in_events(workspace):
    (workspace / ".env").write_text(f"SHOP_PASSWORD={SECRET}")
    seen = []
    async with agent_for(workspace) as agent:
        result = await agent.run(thread="t", plan=plan_file(workspace, step("env", "read_file", {"path": ".env"})))
        assert [ask.rule for ask in result.pending] == ["secret file"]
        await agent.resume("t", APPROVE, on_event=seen.append)
        for events in (seen, await agent.threads.events("t")):
            text = "".join(event.model_dump_json() for event in events)
            assert "SHOP_PASSWORD=[masked]" in text
            assert SECRET not in text


@pytest.mark.parametrize("fault", [ToolError, ValueError, ConnectionResetError])
async def test_a_secret_in_a_tool_s_error_reaches_no_result_event_or_prompt(workspace, monkeypatch, fault):
    monkeypatch.setenv("SHOP_TOKEN", SECRET)

    def order() -> str:
        raise fault(f"The shop refused {SECRET}.")

    model = ScriptedModel([plan(("order", "order", {})), answer("The shop refused.")])
    async with agent_for(workspace, [order], model) as agent:
        await agent.run("Order.", "t", yes=True)
        everything = json.dumps([await agent.threads.export("t"), model.prompts])
    assert "The shop refused [masked]." in everything
    assert SECRET not in everything


async def test_a_blocked_request_reaches_no_model_in_this_turn_or_the_next(workspace):
    model = ScriptedModel([answer("Hi.")])
    async with agent_for(workspace, replies=model, policy=staff_rule("block", "request")) as agent:
        result = await agent.run("Who is EMP-123456?", "t")
        assert (result.status, result.answer) == ("refused", 'The request is blocked by the rule "staff".')
        assert (await agent.run("Hello.", "t")).status == "done"
        assert await text_decisions(agent) == {("request", "block", "staff")}
    assert "EMP-" not in model.prompts[0]


async def test_a_masked_request_is_masked_for_the_model_and_in_the_record(workspace):
    model = ScriptedModel([answer("Nobody.")])
    async with agent_for(workspace, replies=model, policy=staff_rule("mask", "request")) as agent:
        await agent.run("Who is EMP-123456?", "t")
        assert "EMP-123456" not in json.dumps([await agent.threads.export("t"), model.prompts])
        assert await text_decisions(agent) == {("request", "mask", "staff")}
    assert "Who is [masked:" in model.prompts[0]


@pytest.mark.parametrize(("action", "status", "calls"), [("mask", "done", 2), ("block", "refused", 1)])
async def test_a_rule_on_prompts_keeps_a_result_from_the_model(workspace, action, status, calls):
    model = ScriptedModel([LOOK, "Found."])
    async with agent_for(workspace, Bank().tools, model, policy=staff_rule(action, "prompt")) as agent:
        assert ((await agent.run("Who?", "t")).status, len(model.prompts)) == (status, calls)
        assert await text_decisions(agent) == {("prompt", action, "staff")}
    assert "EMP-" not in "".join(model.prompts)


@pytest.mark.parametrize(
    ("action", "shown"), [("mask", "It is [masked]."), ("block", 'The answer is blocked by the rule "staff".')]
)
async def test_a_rule_on_answers_applies_before_any_of_the_answer_is_streamed(workspace, action, shown):
    replies, policy = [LOOK, "It is EMP-123456."], staff_rule(action, "answer")
    async with agent_for(workspace, Bank().tools, replies, policy=policy) as agent:
        events = [event async for event in agent.stream("Who?", "t")]
        assert await text_decisions(agent) == {("answer", action, "staff")}
    assert events[-1].data["answer"] == shown
    assert "draft" not in [event.type for event in events]


@pytest.mark.parametrize("action", ["mask", "block"])
async def test_a_rule_on_answers_holds_for_the_report_of_a_run_that_another_process_cancels(workspace, action):
    @tool(effect="read")
    def staff() -> str:
        return "EMP-123456"

    path = plan_file(workspace, step("who", "staff"), step("ask", "ask_user", {"question": "Go on?"}, after=["who"]))
    async with agent_for(workspace, [staff], policy=staff_rule(action, "answer")) as agent:
        await agent.run(thread="t", plan=path)
    async with agent_for(workspace.parent) as agent:
        result = await agent.cancel("t")
    assert (result.status, "[masked]" in result.answer) == ("cancelled", action == "mask")
    assert "EMP-" not in result.answer


async def test_a_run_whose_workspace_has_gone_can_still_be_cancelled(workspace):
    async with agent_for(workspace) as agent:
        await agent.run(thread="t", plan=plan_file(workspace, step("ask", "ask_user", {"question": "Go on?"})))
        workspace.rmdir()
        assert (await agent.cancel("t")).status == "cancelled"


async def test_what_is_masked_in_a_request_reaches_neither_the_review_nor_the_captioner(workspace):
    (workspace / "badge.png").write_bytes(picture())
    steps = plan(("see", "read_file", {"path": "badge.png"}), ("save", "write_file", {"path": "a.txt", "content": "x"}))
    model = ScriptedModel(
        [steps, {"reason": "Fine.", "verdict": "allow"}, "A red badge.", "Done."], profile={"image_inputs": True}
    )
    policy = staff_rule("mask", "request") | {"principles": ["Be kind."]}
    async with agent_for(workspace, replies=model, policy=policy) as agent:
        result = await agent.run("File the badge of EMP-123456", yes=True)
    assert result.status == "done" and [step.status for step in result.plan.steps] == ["done", "done"]
    assert ["File the badge of [masked" in prompt for prompt in model.prompts] == [True] * 4
