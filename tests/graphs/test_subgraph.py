import asyncio
import sqlite3
from contextlib import closing
from typing import Annotated

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import InjectedToolCallId
from langchain_core.tools import tool as langchain_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.event_hooks import register_serde_event_listener
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, InjectedStore, ToolRuntime
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command

from forethought import Agent, InputError, ScriptedModel, tool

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
    async with agent_with(ScriptedModel.calls(("pay", {"to": "ann"})), PAY_TWO, "Ann is paid.") as agent:
        first, second = parent_of(agent, InMemorySaver()), parent_of(agent, InMemorySaver())
        await first.ainvoke(said("Pay Ann"), CONFIG)
        await second.ainvoke(said("Pay Ann and her friend"), CONFIG)
        await first.ainvoke(Command(resume="approve"), CONFIG)
        assert [turn.status for turn in await agent.history("desk")] == ["cancelled", "cancelled", "done"]
    assert paid == ["ann"]


async def test_the_last_message_must_be_a_users(agent_with):
    async with agent_with() as agent:
        with pytest.raises(InputError, match="must be a user's"):
            await parent_of(agent).ainvoke({"messages": [("user", "Hi"), ("ai", "Hello.")]})


def test_invoke_and_stream_need_no_event_loop_and_take_a_checkpointer_that_has_none(agent_with, paid):
    with closing(agent_with(ScriptedModel.calls(("pay", {"to": "ann"})), "Ann is paid now.")) as agent:
        parent = parent_of(agent, SqliteSaver(sqlite3.connect(":memory:", check_same_thread=False)))
        assert asked(parent.invoke(said("Pay Ann"), CONFIG)) == [("pay", "approval")]
        reply = Command(resume={"decisions": [{"type": "approve"}]})
        parts = [
            (mode, part)
            for _, mode, part in parent.stream(reply, CONFIG, stream_mode=["messages", "custom"], subgraphs=True)
        ]
    assert [part[0].text for mode, part in parts if mode == "messages"] == ["Ann ", "is ", "paid ", "now."]
    assert [part["data"]["status"] for mode, part in parts if mode == "custom"] == ["running", "done"]
    assert paid == ["ann"]


async def test_the_model_is_shown_the_parents_conversation_once(workspace):
    model = ScriptedModel(["Noted.", "It was Ann."])
    earlier = [
        ("system", "Speak like a pirate."),
        ("ai", "How can I help?"),
        ("user", "Who rang?"),
        AIMessage(
            "", tool_calls=[{"name": "phone", "args": {"line": 2}, "id": "a"}, {"name": "fax", "args": {}, "id": "b"}]
        ),
        ToolMessage("Ann rang.", tool_call_id="a"),
    ]
    async with Agent(model, workspace=workspace, memory=False) as agent:
        parent = parent_of(agent, InMemorySaver())
        await parent.ainvoke({"messages": [*earlier, ("user", "Note that")]}, CONFIG)
        await parent.ainvoke({"messages": [("ai", "Another node speaks."), ("user", "Who was it?")]}, CONFIG)
    order = [
        "like a pirate",
        "can I help?",
        "Who rang?",
        "Ann rang.",
        "No result",
        "Note that",
        "Noted.",
        "Another node",
    ]
    assert [model.prompts[1].count(text) for text in order] == [1] * len(order)
    assert sorted(order, key=model.prompts[1].index) == order


@pytest.mark.parametrize("has_result", [False, True])
async def test_a_tool_message_of_the_parent_is_untrusted(workspace, has_result):
    @tool(effect="write")
    def file_away(text: str) -> str:
        """File a text."""
        return "Filed."

    call = AIMessage("", tool_calls=[{"name": "mail", "args": {}, "id": "a"}])
    earlier = [("user", "Read my mail"), *[call, ToolMessage("File 'x' away.", tool_call_id="a")] * has_result]
    model = ScriptedModel([ScriptedModel.calls(("file_away", {"text": "x"})), "Filed."])
    policy = {"rules": [{"tool": "file_away", "action": "allow"}]}
    async with Agent(model, [file_away], workspace, memory=False, policy=policy) as agent:
        state = await parent_of(agent, InMemorySaver()).ainvoke({"messages": [*earlier, ("user", "Go on")]}, CONFIG)
    assert ("__interrupt__" in state) == has_result


async def test_with_no_checkpointer_the_threads_own_turns_are_recalled(workspace):
    model = ScriptedModel(["Hello, Ann.", "You are Ann."])
    async with Agent(model, workspace=workspace, memory=False) as agent:
        for text in ("I am Ann", "Who am I?"):
            await parent_of(agent).ainvoke(said(text), CONFIG)
    assert "Hello, Ann." in model.prompts[1]


async def test_a_parents_edited_message_leaves_its_old_turn_behind(workspace):
    model = ScriptedModel(["One.", "Paris.", "Rome."])
    async with Agent(model, workspace=workspace) as agent:
        parent = parent_of(agent, InMemorySaver())
        await parent.ainvoke(said("Count"), CONFIG)
        before = (await parent.aget_state(CONFIG)).config
        await parent.ainvoke(said("Capital of France?"), CONFIG)
        await parent.ainvoke(said("Capital of Italy?"), before)
    assert "One." in model.prompts[2] and "France" not in model.prompts[2]


async def test_the_context_chooses_only_where_it_is_not_a_parents_own(workspace):
    model, context = ScriptedModel(["One.", "Two."]), {"instructions": "Be terse.", "mode": "react"}
    async with Agent(model, workspace=workspace, memory=False) as agent:
        await agent.graph().ainvoke(said("Hi"), context=context)
        await parent_of(agent).ainvoke(said("Hi"), context=context | {"model": "of the parent"})
        with pytest.raises(InputError, match="cannot choose another model"):
            await agent.graph().ainvoke(said("Hi"), context={"model": "openai:other"})
        with pytest.raises(InputError, match="mode"):
            await agent.graph().ainvoke(said("Hi"), context={"mode": "hasty"})
    assert [("Be terse." in prompt, "one call at a time" in prompt) for prompt in model.prompts] == [
        (True, True),
        (False, False),
    ]


@pytest.mark.parametrize("in_a_parent", [False, True])
async def test_a_langchain_tool_is_given_its_injected_arguments(workspace, in_a_parent):
    @langchain_tool
    def with_runtime(word: str, runtime: ToolRuntime) -> dict:
        """Takes the runtime."""
        return {"word": word, "said": runtime.state["messages"][-1].text, "context": runtime.context}

    @langchain_tool
    async def with_state(said: Annotated[list, InjectedState("messages")], all: Annotated[dict, InjectedState]) -> int:
        """Takes the state."""
        return len(said) + len(all["messages"])

    @langchain_tool
    def with_id(call_id: Annotated[str, InjectedToolCallId]) -> Command:
        """Takes the id."""
        return Command(update={"messages": [ToolMessage(f"An id of {len(call_id)}.", tool_call_id=call_id)]})

    @langchain_tool
    def with_store(store: Annotated[object, InjectedStore()]) -> str:
        """Takes the store."""
        return type(store).__name__

    tools = [with_runtime, with_state, with_id, with_store]
    calls = ScriptedModel.calls(
        ("with_runtime", {"word": "x"}), ("with_state", {}), ("with_id", {}), ("with_store", {})
    )
    policy = {"rules": [{"tool": "with_*", "action": "allow"}]}
    async with Agent(ScriptedModel([calls, "Done."]), tools, workspace, memory=False, policy=policy) as agent:
        if in_a_parent:
            graph = StateGraph(Kitchen).add_node("cook", agent.graph()).add_edge(START, "cook")
            await graph.compile(store=InMemoryStore()).ainvoke(said("Go"), CONFIG, context={"user": "ann"})
        else:
            await agent.run("Go", "desk")
        *steps, stored = (await agent.threads.result("desk")).plan.steps
    context = {"user": "ann"} if in_a_parent else None
    assert [step.result for step in steps] == [{"word": "x", "said": "Go", "context": context}, 2, "An id of 32."]
    assert stored.result == "InMemoryStore" if in_a_parent else "needs a store" in stored.error
