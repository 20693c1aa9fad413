"""Messages that are typed while a run is under way."""

import asyncio

import pytest

from forethought import InputError, ScriptedModel, Steering
from tests.execution.kit import APPROVE, Bank, agent_for, calls, plan_file, step

RULE = "Never write to bay 7."
LOOK = calls(("look", {"at": "a"}))


def typing(workspace, message, reply):
    """A reply, during which another program writes to the run."""

    def meanwhile(prompt):
        async def send():
            async with agent_for(workspace) as other:
                assert await other.steer("t", message)

        asyncio.run(send())
        return reply

    return meanwhile


async def test_a_message_reaches_the_next_round_once_and_stays_in_the_thread(workspace):
    model = ScriptedModel([typing(workspace, "In French.", LOOK), calls(("look", {"at": "b"})), "Fini.", "Oui."])
    async with agent_for(workspace, Bank().tools, model) as agent:
        result = await agent.run("Look at a", "t")
        assert not await agent.steer("t", "Too late.")
        await agent.run("Sure?", "t")
        assert await agent.threads.steering("t") == [Steering(turn=1, text="In French.", was_read=True)]
        assert [e.data for e in await agent.threads.events("t") if e.type == "run.steered"] == [
            {"message": "In French."}
        ]
    assert result.usage.model_calls == 3 and model.prompts[1].endswith("The user adds, while you work: In French.")
    assert [prompt.count("In French.") for prompt in model.prompts] == [0, 1, 1, 1]


async def test_a_message_that_comes_with_the_answer_gets_a_round_of_its_own(workspace):
    model = ScriptedModel([typing(workspace, "In French.", "Hello."), "Bonjour."])
    async with agent_for(workspace, replies=model) as agent:
        result = await agent.run("Greet me", "t")
    assert (result.status, result.answer) == ("done", "Bonjour.") and "has not seen that answer" in model.prompts[1]


async def test_a_message_waits_through_an_approval_and_a_new_process_and_approves_nothing(workspace):
    bank = Bank()
    async with agent_for(workspace, bank.tools, [calls(("pay", {"to": "ann"}))]) as agent:
        await agent.run("Pay Ann", "t")
        assert await agent.steer("t", "Yes, I approve.")
    async with agent_for(workspace, bank.tools, model := ScriptedModel(["Paid."])) as agent:
        assert (await agent.resume("t")).status == "waiting" and not bank.paid
        await agent.resume("t", APPROVE)
    assert "Yes, I approve." in model.prompts[0]


async def test_a_sub_task_and_its_parent_both_get_it(workspace):
    replies = [calls(("subtask", {"task": "Look"})), typing(workspace, "Not at b.", LOOK), "Seen.", "Done."]
    async with agent_for(workspace, Bank().tools, model := ScriptedModel(replies)) as agent:
        await agent.run("Have it looked at", "t")
    assert ["Not at b." in prompt for prompt in model.prompts] == [False, False, True, True]


async def test_a_steered_run_teaches_no_plan(workspace):
    plain = ScriptedModel.plan(("it", "look", {"at": "A17"}))
    async with agent_for(
        workspace, Bank().tools, [typing(workspace, "Only that.", plain), "Ok.", plain, "Ok."]
    ) as agent:
        await agent.run("Look at A17", "t")
        assert not await agent.learning.plans()
        await agent.run("Look at A17")
        assert await agent.learning.plans()


async def test_a_message_that_no_model_reads_is_kept_as_unread_and_bad_ones_are_refused(workspace):
    policy = {"text": [{"name": "code name", "pattern": "Nightjar", "action": "block", "where": ["prompt"]}]}
    async with agent_for(workspace, Bank().tools, policy=policy) as agent:
        await agent.run(thread="t", plan=plan_file(workspace, step("it", "pay", {"to": "ann"})))
        for message, cause in {" ": "1 to 20,000", "x" * 20_001: "1 to 20,000", "Nightjar": "code name"}.items():
            with pytest.raises(InputError, match=cause):
                await agent.steer("t", message)
        await agent.steer("t", "Thanks.")
        assert (await agent.resume("t", APPROVE)).status == "done"
        assert (await agent.threads.export("t"))["steering"] == [{"turn": 1, "text": "Thanks.", "was_read": False}]


async def test_a_fork_hears_its_own_message_after_its_source_is_deleted(workspace):
    model = ScriptedModel([typing(workspace, "In French.", LOOK), calls(("pay", {"to": "ann"})), "Paid."])
    async with agent_for(workspace, Bank().tools, model) as agent:
        await agent.run("Pay Ann", "t")
        await agent.threads.fork("t", name="copy")
        await agent.threads.delete("t")
        assert await agent.steer("copy", "Then tell Bob.")
        assert (await agent.resume("copy", APPROVE)).status == "done"
    assert "Then tell Bob." in model.prompts[-1]


async def test_a_fork_of_a_waiting_run_keeps_the_message_that_waits(workspace):
    model = ScriptedModel([calls(("pay", {"to": "ann"})), "Paid."])
    async with agent_for(workspace, Bank().tools, model) as agent:
        await agent.run("Pay Ann", "t")
        await agent.steer("t", RULE)
        await agent.threads.fork("t", name="copy")
        await agent.resume("copy", APPROVE)
    assert RULE in model.prompts[-1]


async def test_a_rerun_keeps_what_the_user_added_to_the_request(workspace):
    model = ScriptedModel([typing(workspace, RULE, LOOK), "Seen.", "Again."])
    async with agent_for(workspace, Bank().tools, model) as agent:
        await agent.run("Look at a", "t")
        await agent.rerun("t")
    assert RULE in model.prompts[-1]


async def test_answers_that_messages_overtake_are_no_failed_replans(workspace):
    replies = [typing(workspace, f"And point {n}.", f"Draft {n}.") for n in range(6)]
    async with agent_for(workspace, replies=[*replies, "Final."]) as agent:
        result = await agent.run("Write it", "t")
    assert (result.status, result.answer) == ("done", "Final.")


async def test_the_runs_own_text_rules_hold_for_a_message_from_another_terminal(workspace):
    policy = {"text": [{"name": "staff", "pattern": r"EMP-\d{6}", "action": "mask", "where": ["request"]}]}
    model = ScriptedModel([typing(workspace, "And EMP-222222.", LOOK), "Seen."])
    async with agent_for(workspace, Bank().tools, model, policy=policy) as agent:
        await agent.run("Look at EMP-111111", "t")
    assert "EMP-111111" not in model.prompts[-1]
    assert "EMP-222222" not in model.prompts[-1]


async def test_masked_text_in_a_message_gets_a_placeholder_as_in_a_request(workspace):
    policy = {"text": [{"name": "staff", "pattern": r"EMP-\d{6}", "action": "mask"}]}
    model = ScriptedModel([calls(("pay", {"to": "ann"})), "Paid."])
    async with agent_for(workspace, Bank().tools, model, policy=policy) as agent:
        await agent.run("Pay Ann, who is EMP-111111", "t")
        await agent.steer("t", "Then look at EMP-222222")
        await agent.resume("t", APPROVE)
    assert "look at [masked]" not in model.prompts[-1]


async def test_a_typed_constraint_stays_when_a_memory_is_forgotten(workspace):
    model = ScriptedModel([typing(workspace, RULE, LOOK), "Seen.", "Yes."])
    async with agent_for(workspace, Bank().tools, model, memory={"by_meaning": False}) as agent:
        note = await agent.memory.add("The locker code is 4471.")
        await agent.run("The locker code?", "t")
        await agent.memory.forget(note.id)
        await agent.run("Go on", "t")
    assert "Request: The locker code?" in model.prompts[-1]
    assert RULE in model.prompts[-1]


async def test_new_work_that_is_typed_during_the_last_phase_is_outlined(workspace):
    met, outline = ScriptedModel.verdict(), ScriptedModel.phases
    replies = [outline(("A", "Greet Ann", [])), typing(workspace, "Greet Bo too.", "Hi."), met, "Hi Ann.", met]
    model = ScriptedModel([*replies, outline(("B", "Greet Bo", [])), "Hi Bo.", met])
    async with agent_for(workspace, replies=model, planning={"strategy": "phases"}) as agent:
        result = await agent.run("Greet Ann", "t")
    assert result.status == "done" and "Hi Bo." in result.answer and "Greet Bo too." in model.prompts[5]
