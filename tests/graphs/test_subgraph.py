import asyncio

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.event_hooks import register_serde_event_listener
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from forethought import Agent, InputError, ScriptedModel, ThreadBusy, tool

CONFIG = {"configurable": {"thread_id": "desk"}, "recursion_limit": 4}
PAY_TWO = ScriptedModel.plan(("one", "pay", {"to": "ann"}), ("two", "pay", {"to": "${one}"}))


class Kitchen(MessagesState):
    """Its names are also those of the agent's own state."""

    recipe: str
    status: str


@pytest.fixture
def paid():
    return []


@pytest.fixture
def agent_with(workspace, paid):
    @tool(effect="external")
    async def pay(to: str) -> str:
        """Pay someone."""
        paid.append(to)
        if to == "nobody":
            await asyncio.Event().wait()
        return f"{to}'s friend"

    def make(*replies, **options):
        return Agent(ScriptedModel(replies), [pay], workspace, memory=False, learning=False, **options)

    return make


def parent_of(agent, checkpointer=None):
    return StateGraph(Kitchen).add_node("cook", agent.graph()).add_edge(START, "cook").compile(checkpointer)


def said(text):
    return {"messages": [("user", text)]}


def asked(state):
    return [(ask["step"], ask["kind"]) for ask in state["__interrupt__"][0].value["pending"]]


async def test_each_approval_is_an_interrupt_of_the_parent_and_no_effect_is_repeated(agent_with, paid):
    saver, unknown_classes = InMemorySaver(), []
    stop_listening = register_serde_event_listener(unknown_classes.append)
    async with agent_with(PAY_TWO) as agent:
        parent = parent_of(agent, saver)
        assert asked(await parent.ainvoke(said("Pay Ann and her friend"), CONFIG)) == [("one", "approval")]
        assert asked(await parent.ainvoke(Command(resume="approve"), CONFIG)) == [("two", "approval")]
        assert paid == ["ann"]
        with pytest.raises(InputError, match="in another graph"):
            await agent.resume("desk")
    async with agent_with("Both are paid.") as restarted:
        reply = Command(resume={"action": "approve", "steps": ["two"]})
        state = await parent_of(restarted, saver).ainvoke(reply, CONFIG)
    stop_listening()
    assert [message.text for message in state["messages"]] == ["Pay Ann and her friend", "Both are paid."]
    assert state["messages"][-1].response_metadata == {"thread_id": "desk", "status": "done"}
    assert (paid, unknown_classes) == (["ann", "ann's friend"], [])


async def test_the_parent_keeps_its_state_and_gains_one_message_a_turn(agent_with):
    earlier = [kind(f"old {number}") for number in range(10) for kind in (HumanMessage, AIMessage)]
    async with agent_with(ScriptedModel.answer("Hello."), ScriptedModel.answer("Goodbye.")) as agent:
        parent = parent_of(agent, InMemorySaver())
        await parent.ainvoke({"messages": [*earlier, ("user", "Hi")], "recipe": "soup", "status": "hot"}, CONFIG)
        state = await parent.ainvoke(said("Bye"), CONFIG)
        assert [turn.request for turn in await agent.history("desk")] == ["Hi", "Bye"]
    texts = [message.text for message in state.pop("messages")]
    assert texts == [*(message.text for message in earlier), "Hi", "Hello.", "Bye", "Goodbye."]
    assert state == {"recipe": "soup", "status": "hot"}


async def test_with_no_checkpointer_or_thread_it_runs_with_the_agents_own_options(agent_with, workspace):
    (workspace / "a.txt").write_text("the password is swordfish")
    steps = (
        ("read", "read_file", {"path": "a.txt"}),
        ("copy", "write_file", {"path": "b.txt", "content": "${read.text}"}),
    )
    policy = {
        "rules": [{"tool": "write_file", "action": "allow"}],
        "text": [{"name": "fish", "pattern": "swordfish", "action": "mask", "where": ["answer"]}],
    }
    async with agent_with(ScriptedModel.plan(*steps), "I copied swordfish.", policy=policy) as agent:
        await agent.setup.trust()
        stream = parent_of(agent).astream(said("Copy a.txt to b.txt"), stream_mode="messages", subgraphs=True)
        [answer] = [message.text async for _, (message, _) in stream if message.type != "human"]
    assert answer.startswith("I copied")
    assert "swordfish" not in answer
    assert (workspace / "b.txt").read_text() == "the password is swordfish"


async def test_an_effect_that_the_parent_cut_short_is_in_doubt_when_it_goes_on(agent_with, paid):
    async with agent_with(ScriptedModel.plan(("one", "pay", {"to": "nobody"}))) as agent:
        parent = parent_of(agent, InMemorySaver())
        await parent.ainvoke(said("Pay nobody"), CONFIG)
        paying = asyncio.create_task(parent.ainvoke(Command(resume="approve"), CONFIG))
        while not (paid or paying.done()):
            await asyncio.sleep(0.01)
        paying.cancel()
        await asyncio.wait([paying])
        assert asked(await parent.ainvoke(None, CONFIG)) == [("one", "in_doubt")]
    assert paid == ["nobody"]


async def test_an_approval_for_an_earlier_run_does_not_reach_a_later_one(agent_with, paid):
    async with agent_with(PAY_TWO, PAY_TWO) as agent:
        first, second = parent_of(agent, InMemorySaver()), parent_of(agent, InMemorySaver())
        await first.ainvoke(said("Pay Ann and her friend"), CONFIG)
        await second.ainvoke(said("Pay them, I said"), CONFIG)
        with pytest.raises(ThreadBusy, match="A later run"):
            await first.ainvoke(Command(resume="approve"), CONFIG)
    assert paid == []


async def test_the_last_message_must_be_a_users(agent_with):
    async with agent_with() as agent:
        with pytest.raises(InputError, match="must be a user's"):
            await parent_of(agent).ainvoke({"messages": [("user", "Hi"), ("ai", "Hello.")]})
