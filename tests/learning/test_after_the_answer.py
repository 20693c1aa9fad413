"""What a turn teaches is stored after its result is given, and before anything can miss it."""

import asyncio
import threading
import time

import pytest

from forethought import ScriptedModel
from forethought.learning import Learner
from forethought.memory import MemoryWriter
from tests.execution.kit import Bank, agent_for, plan
from tests.execution.processes import PATIENCE, start

REQUEST = "Look at order 17."
REPLIES = [plan(("it", "look", {"at": "17"})), "It is there."]


@pytest.fixture
def go_on(monkeypatch):
    """Until it is set, nothing is learned."""
    event, keep = threading.Event(), MemoryWriter.keep
    monkeypatch.setattr(MemoryWriter, "keep", lambda *args: event.wait(PATIENCE) and keep(*args))
    yield event
    event.set()


def soon(event):
    asyncio.get_running_loop().call_later(0.05, event.set)


async def test_the_result_comes_first_and_any_agent_that_lists_plans_then_sees_the_new_one(workspace, go_on):
    async with agent_for(workspace, Bank().tools, REPLIES) as agent, agent_for(workspace) as other:
        result = await agent.run(REQUEST)
        assert result.status == "done"
        soon(go_on)
        assert len(await other.learning.plans()) == 1
        assert "plan.learned" in [event.type for event in await agent.threads.events(result.thread_id)]


async def test_the_next_request_reuses_the_plan(workspace, go_on):
    async with agent_for(workspace, Bank().tools, [*REPLIES, "Still there."]) as agent:
        await agent.run(REQUEST)
        soon(go_on)
        result = await agent.run(REQUEST)
    assert (result.answer, result.usage.model_calls) == ("Still there.", 1)


async def test_a_listener_hears_what_was_learned_before_the_result(workspace):
    heard = []
    async with agent_for(workspace, Bank().tools, REPLIES) as agent:
        await agent.run(REQUEST, on_event=lambda event: heard.append(event.type))
        assert heard.index("run.ended") < heard.index("plan.learned")


async def test_facts_are_taken_once_the_turn_is_stored(workspace, go_on):
    model = ScriptedModel(["Noted."], note_taker=ScriptedModel([ScriptedModel.facts(("user", "lives in", "Ghent"))]))
    async with agent_for(workspace, replies=model) as agent:
        assert (await agent.run("I live in Ghent, near the old harbour.")).later_calls == 1
        await asyncio.sleep(0.1)
        assert not model.note_taker.prompts
        go_on.set()
        await agent.memory.settle()
        assert model.note_taker.prompts


def _answer_and_exit(workspace):
    learn = Learner.learn
    Learner.learn = lambda *args: time.sleep(0.2) or learn(*args)
    agent_for(workspace, Bank().tools, REPLIES).run_sync(REQUEST)


async def test_a_program_that_exits_at_once_has_learned(workspace):
    (process := start(_answer_and_exit, workspace)).join(PATIENCE)
    async with agent_for(workspace) as agent:
        assert (process.exitcode, len(await agent.learning.plans())) == (0, 1)


async def test_nothing_is_learned_from_a_thread_that_was_deleted_meanwhile(workspace, monkeypatch):
    async with agent_for(workspace, Bank().tools, REPLIES) as agent:
        records = await agent._core.records()
        begin = records.database.afterwards.start
        monkeypatch.setattr(records.database.afterwards, "start", lambda work: (records.delete("t"), begin(work)))
        await agent.run(REQUEST, "t")
        assert (await agent.learning.plans(), records.memories.latest()) == ([], [])


async def test_a_failure_to_learn_is_logged_and_leaves_the_result(workspace, monkeypatch, caplog):
    monkeypatch.setattr(Learner, "learn", lambda *args: 1 / 0)
    async with agent_for(workspace, Bank().tools, REPLIES) as agent:
        assert (await agent.run(REQUEST)).status == "done"
        assert await agent.learning.plans() == []
    assert "Taking notes on a turn failed." in caplog.text
