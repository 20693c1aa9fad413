"""A server's questions and its changing tools, in the older protocol and in the latest."""

import asyncio
import sys
from pathlib import Path

import mcp_types
import pytest
from hypothesis import given
from hypothesis import strategies as st
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from forethought import Decision, InputError, ScriptedModel
from forethought.connections.mcp.calls import OpenCalls
from forethought.connections.mcp.forms import question_for, reply_with
from forethought.errors import NeedsAnswer
from tests.execution.kit import agent_for, calls, offered, pending, plan_file, step

both_protocols = pytest.mark.parametrize("protocol", ["legacy", "latest"])


@pytest.fixture
def agent_of(workspace, tmp_path):
    def agent_of(protocol, replies=()):
        desk = {"command": sys.executable, "args": [str(Path(__file__).with_name("desk_server.py")), *protocol.split()]}
        rules = {"rules": [{"action": "allow", "tool": "book|log_in|balance", "untrusted": ["*"]}]}
        return agent_for(workspace, replies=replies, mcp_servers={"desk": desk}, policy=rules, memory=False)

    return agent_of


@both_protocols
async def test_calls_side_by_side_each_wait_for_their_answer_and_are_not_made_again(agent_of, workspace, protocol):
    file = plan_file(workspace, step("a", "book", {"city": "Ghent"}), step("b", "book", {"city": "Lyon"}))
    async with agent_of(protocol) as agent:
        asked = (await agent.run(plan=file, thread="t")).pending
        answers = [
            Decision(action="answer", steps=[one.step], text="2" if "Ghent" in one.reason else "5") for one in asked
        ]
        result = await agent.resume("t", *answers)
    assert [one.result for one in result.plan.steps] == ["2 to Ghent", "5 to Lyon"]
    assert protocol == "latest" or sorted((workspace / "held").read_text().split()) == ["Ghent", "Lyon"]


@both_protocols
async def test_after_a_restart_a_call_that_was_open_is_in_doubt_and_keeps_its_answer(agent_of, workspace, protocol):
    async with agent_of(protocol) as agent:
        await agent.run(plan=plan_file(workspace, step("a", "book", {"city": "Ghent"})), thread="t")
    async with agent_of(protocol) as agent:
        result = await agent.resume("t", Decision(action="answer", text="2"))
        if protocol == "legacy":
            assert pending(result) == {"a": "in_doubt"} and (workspace / "held").read_text() == "Ghent\n"
            result = await agent.resume("t", Decision(action="approve", steps=["a"]))
    assert result.answer == "2 to Ghent"


@both_protocols
@pytest.mark.parametrize("is_hosted", [False, True])
async def test_a_new_tool_is_offered_in_the_next_round(agent_of, protocol, is_hosted):
    model = ScriptedModel([calls(("log_in", {})), calls(("balance", {})), "It is 12."])
    async with agent_of(protocol, model) as agent:
        if is_hosted:
            parent = (
                StateGraph(MessagesState).add_node("it", agent.graph()).add_edge(START, "it").compile(InMemorySaver())
            )
            await parent.ainvoke({"messages": [("user", "My balance?")]}, {"configurable": {"thread_id": "t"}})
        else:
            await agent.run("My balance?", "t")
    assert [sorted({"log_in", "balance"} & set(offered(prompt))) for prompt in model.prompts[:2]] == [
        ["log_in"],
        ["balance"],
    ]


@pytest.mark.parametrize("protocol", ["legacy", "legacy serial"])
async def test_questions_that_name_no_call_can_be_answered_one_by_one(agent_of, workspace, protocol):
    file = plan_file(workspace, step("a", "book", {"city": "Ghent"}), step("b", "book", {"city": "Lyon"}))
    async with agent_of(protocol) as agent:
        result = await agent.run(plan=file, thread="t")
        assert all("does not say which" in ask.reason for ask in result.pending) and len(result.pending) == 2
        for _ in range(4):
            for ask in result.pending[:1]:
                seats = "2" if "Ghent" in ask.reason else "5"
                result = await agent.resume("t", Decision(action="answer", steps=[ask.step], text=seats))
    assert [one.result for one in result.plan.steps] == ["2 to Ghent", "5 to Lyon"]


async def test_no_thread_is_shown_what_may_be_anothers_question(agent_of, workspace):
    files = [plan_file(workspace, step("a", "book", {"city": city})) for city in ("Ghent", "Lyon")]
    async with agent_of("legacy") as agent:
        await agent.tools.list()
        ghent, lyon = await asyncio.gather(*(agent.run(plan=file) for file in files))
    assert "Lyon" not in ghent.model_dump_json() and "Ghent" not in lyon.model_dump_json()


async def test_a_cancel_frees_the_server_from_its_question(agent_of, workspace):
    file = plan_file(workspace, step("a", "book", {"city": "Lyon"}))
    async with agent_of("legacy serial") as agent:
        await agent.run(plan=file, thread="t")
        assert (await agent.cancel("t")).plan.steps[0].status == "in_doubt"
        assert pending(await agent.run(plan=file)) == {"a": "question"}


def test_an_odd_form_can_still_be_asked_and_answered():
    fields = {
        "a": {"type": ["string", "null"], "pattern": r"\p{L}"},
        "b": {},
        "c": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
    }
    assert question_for("x", form(**fields)).splitlines()[1:4] == [
        "- a (text, optional)",
        "- b (text, optional)",
        "- c (integer, optional)",
    ]
    assert reply_with("a: Zoë, c: 3", form(**fields)).content == {"a": "Zoë", "c": 3}


def form(**fields):
    return mcp_types.ElicitRequestFormParams(message="?", requested_schema={"type": "object", "properties": fields})


@given(st.text(min_size=1).map(str.strip).filter(lambda text: text and "note" not in text))
def test_the_answer_to_one_text_field_is_that_text(text):
    assert reply_with(text, form(note={"type": "string"})).content == {"note": text}


def test_a_confirmation_needs_a_yes_or_a_no():
    assert [reply_with(word, form()).action for word in ("Yes", "no", None)] == ["accept", "decline", "decline"]
    with pytest.raises(InputError, match="neither"):
        reply_with("do not", form())


async def test_an_answer_reaches_its_question_though_the_call_that_showed_it_has_ended():
    open_calls, asking = OpenCalls("desk"), {}

    async def book(city):
        await asyncio.sleep(0.01)
        return (await asking[city]).content["note"]

    for city in ("Ghent", "Lyon"):
        open_calls.start(city, "t", book(city))
    for city in ("Lyon", "Ghent"):
        params = form(note={"type": "string"}).model_copy(update={"message": city})
        asking[city] = asyncio.create_task(open_calls.ask(params))
    keys = {}
    for city in ("Ghent", "Lyon"):
        with pytest.raises(NeedsAnswer) as asked:
            await open_calls.outcome(city, {})
        keys[city] = asked.value.key
    # Each call shows the other's question, and Lyon's step comes back only after its call has ended.
    ghent = asyncio.create_task(open_calls.outcome("Ghent", {keys["Ghent"]: "for Lyon"}))
    await asyncio.sleep(0.05)
    assert await open_calls.outcome("Lyon", {keys["Lyon"]: "for Ghent"}) == "for Lyon"
    assert await ghent == "for Ghent"
