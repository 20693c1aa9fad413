"""The home that the first release wrote. It is never written again: a change that breaks it needs a migration."""

import shutil
from pathlib import Path

import pytest

from forethought import Agent, Decision, ScriptedModel
from tests.stored_home.writing import HOST, WORKSPACE, bank, paying


@pytest.fixture
def paid():
    return []


@pytest.fixture
def model():
    return ScriptedModel([])


@pytest.fixture
async def agent(home, model, paid, monkeypatch):
    monkeypatch.setattr("socket.gethostname", lambda: HOST)
    shutil.copytree(Path(__file__).parent / "release_1", home)
    async with Agent(model, bank(paid), WORKSPACE, builtins=False) as agent:
        yield agent


async def test_its_settings_and_threads_are_whole(agent):
    assert (agent.settings.limits.parallel_steps, agent.settings.policy.rules[0].tool) == (3, "shell")
    threads = {thread.thread_id: thread.status for thread in await agent.threads.find("bill")}
    waiting = {"waiting": "waiting", "in-doubt": "waiting"}
    assert threads == {"finished": "done", "granted": "done", "crashed": "interrupted", **waiting}
    assert {result.thread_id for result in await agent.inbox.waiting()} == set(waiting)
    [asked] = await agent.history("finished")
    assert (asked.request, asked.answer) == ("How much is bill B10?", "Bill B10 is for 10.")
    assert [(step.args, step.result) for step in asked.plan.steps] == [({"bill_id": "B10"}, {"amount": 10})]
    assert "tool.call" in {event.type for event in await agent.threads.events("finished")}
    assert [one.rating for one in await agent.feedback.find("finished")] == ["up"]


async def test_a_finished_thread_goes_on_with_its_history(agent, model):
    model.replies = [ScriptedModel.answer("It was 10.")]
    result = await agent.run("What did you just say?", "finished")
    assert (result.status, result.turn) == ("done", 2) and "Bill B10 is for 10." in model.prompts[0]
    assert 'get_bill(bill_id="B10") gave: {"amount": 10}' in model.prompts[0]


async def test_a_waiting_step_runs_once_it_is_approved(agent, model, paid):
    model.replies = ["I paid 30."]
    result = await agent.resume("waiting", Decision(action="approve"))
    assert (result.status, result.answer, paid) == ("done", "I paid 30.", [("B30", 30)])


@pytest.mark.parametrize(("thread", "amount"), [("in-doubt", 40), ("crashed", 50)])
async def test_an_effect_in_doubt_waits_for_a_person_and_is_not_repeated(agent, model, paid, thread, amount):
    [doubt] = (await agent.resume(thread)).pending
    assert (doubt.kind, doubt.args["amount"]) == ("in_doubt", amount)
    model.replies = [f"I paid {amount}."]
    result = await agent.resume(thread, Decision(action="answer", text="It was paid."))
    assert (result.status, paid) == ("done", [])


async def test_a_grant_still_holds_on_its_thread(agent, model, paid):
    model.replies = [paying("B60"), "I paid 60."]
    result = await agent.run("Now see to B60, and pay it.", "granted")
    assert (result.status, paid) == ("done", [("B60", 60)])


async def test_a_learned_plan_is_reused(agent, model):
    model.replies = ["Bill B70 is for 70."]
    result = await agent.run("How much is bill B70?")
    assert (result.status, result.plan.steps[0].result, result.usage.model_calls) == ("done", {"amount": 70}, 1)


async def test_its_memory_is_found(agent):
    assert [fact.text for fact in await agent.memory.list("fact")] == ["user lives in Ghent"]
    assert (await agent.memory.search("spare key"))[0].text == "The spare key is under the blue pot."
    assert await agent.memory.profile() == {"language": "Dutch"}


async def test_its_schedule_keeps_its_history_and_runs(agent, model):
    [schedule] = await agent.schedules.list()
    assert (schedule.cron, schedule.timezone) == ("0 7 * * mon-fri", "Europe/Brussels")
    assert "done" in [firing.status for firing in await agent.schedules.history("morning")]
    model.replies = [ScriptedModel.answer("Good morning again.")]
    assert (await agent.schedules.run_now("morning")).answer == "Good morning again."


async def test_what_concerns_a_workspace_stays_with_it_and_the_user_s_facts_do_not(agent, home, workspace):
    model = ScriptedModel(["I do not know.", "In Ghent, and under the blue pot."])
    async with Agent(model, bank([]), workspace, builtins=False) as elsewhere:
        assert not (await elsewhere.run("How much is bill B70?")).plan.steps
        await elsewhere.run("Do I live in Ghent, and where is the spare key?")
    assert "B10" not in model.prompts[0]
    assert "user lives in Ghent" in model.prompts[1] and "blue pot" in model.prompts[1]
