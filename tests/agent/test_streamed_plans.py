"""The planner's reply as it comes over HTTP, word by word."""

import json

import pytest

from forethought import Agent, ScriptedModel, tool
from forethought.planning.reply_schema import LONGEST_OUTLINE
from tests.models.stub import Broken, CutOff, Fault, Stub

plan, answer = ScriptedModel.plan, ScriptedModel.answer


@tool(effect="read")
def stock(item: str) -> int:
    """How many are in stock."""
    return 41


DESK = ("n", "stock", {"item": "desk"})


@pytest.fixture
def ask(workspace, monkeypatch):
    async def run(stub, request="Desks?", tools=(stock,), **options):
        run.drafts = []
        with stub:
            monkeypatch.setenv("OPENAI_BASE_URL", stub.url)
            async with Agent("openai:stub", tools, workspace, builtins=False) as agent:
                keep = lambda event: event.type == "draft" and run.drafts.append(event.data["text"])  # noqa: E731
                return await agent.run(request, on_event=keep, **options)

    return run


async def test_a_direct_answer_is_shown_as_it_is_written(ask):
    result = await ask(Stub([answer('Hello "there", you.')]), "Hi")
    assert [draft.strip() for draft in ask.drafts[:2]] == ["Hello", 'Hello "there",']
    assert (result.answer, result.usage.model_calls, result.usage.output_tokens) == ('Hello "there", you.', 1, 10)


async def test_a_plan_that_goes_round_in_a_loop_is_ended_and_its_steps_run_once(ask):
    endless = plan(("m", "stock", {"item": "lamp"}), *[DESK] * 80)
    endless["next"]["tools"] = ["stock"] * LONGEST_OUTLINE
    result = await ask(Stub([CutOff(json.dumps(endless)[:-30]), "41 of each."]))
    assert (result.status, [step.id for step in result.plan.steps]) == ("done", ["m", "n"])


async def test_a_plan_that_is_cut_off_runs_nothing(ask):
    whole = json.dumps(plan(*((f"s{n}", "stock", {"item": f"item {n}"}) for n in range(5))))
    result = await ask(Stub([CutOff(whole[:-40])]))
    assert (result.status, result.plan.steps) == ("failed", [])
    assert "cut off" in result.answer


@pytest.mark.parametrize("fault", [Fault(429, retry_after=0), Broken('{"needs": "x", "ne'), Broken('{"ne', True)])
async def test_a_passing_fault_is_retried(ask, fault):
    result = await ask(Stub([fault, plan(DESK), "41."]))
    assert (result.status, result.usage.model_calls) == ("done", 3)


@pytest.mark.parametrize("server", [{"rejects": ["stream_options"]}, {"streams": False}])
async def test_a_server_that_cannot_stream_still_gets_the_schema(ask, server):
    stub = Stub([lambda request: plan(DESK) if "response_format" in request else "41."] * 4, **server)
    assert (await ask(stub)).answer == "41."


async def test_a_schema_that_is_ignored_is_never_taken_for_an_answer(ask):
    assert (await ask(Stub(["Sure, I will look.", "I have looked."]))).status == "failed"
    fenced = f"```json\n{json.dumps(plan(DESK))}\n```"
    assert (await ask(Stub([fenced, "41."]))).answer == "41."


@pytest.mark.parametrize(("request_", "rings"), [("Ring the bell", 1), ("Ring the bell twice", 2)])
async def test_an_effect_that_is_written_twice_happens_once_unless_the_request_says_so(ask, request_, rings):
    rung = []

    def ring(bell: str) -> None:
        """Ring a bell."""
        rung.append(bell)

    await ask(Stub([plan(*[("r", "ring", {"bell": "door"})] * 2), "Rung."]), request_, [ring], yes=True)
    assert len(rung) == rings


async def test_steps_that_stray_from_the_listed_tools_are_left_out(ask):
    def wipe(folder: str) -> None:
        """Delete a folder."""

    rambling = plan(DESK, *((f"w{n}", "wipe", {"folder": str(n)}) for n in range(9)))
    rambling["next"]["tools"] = ["stock"]
    result = await ask(Stub([rambling, "41."]), tools=[stock, wipe])
    assert (result.status, [step.tool for step in result.plan.steps]) == ("done", ["stock"])


async def test_after_a_wrong_path_the_planner_must_try_once_more_before_it_may_answer(workspace, monkeypatch):
    tries = [plan(("r", "read_file", {"path": path})) for path in ("a.txt", "b.txt")]
    with Stub([*tries, answer("There is no such file.")]) as stub:
        monkeypatch.setenv("OPENAI_BASE_URL", stub.url)
        async with Agent("openai:stub", workspace=workspace) as agent:
            await agent.run("Read my notes")
    assert list(map(may_answer, stub.requests)) == [True, False, True]


def may_answer(request):
    options = request["response_format"]["json_schema"]["schema"]["properties"]["next"]["anyOf"]
    return any("answer" in option["properties"] for option in options)


def get_order(order_id: str) -> str:
    """Look up an order."""
    return "a desk"


@pytest.mark.parametrize(("needs", "offered"), [("items of orders A1", [True, False]), ("capital of Peru", [True])])
async def test_a_direct_answer_about_what_a_tool_is_for_is_asked_again_as_a_plan(ask, needs, offered):
    stub = Stub([answer("A guess.") | {"needs": needs}, plan(("o", "get_order", {"order_id": "A1"})), "A desk."])
    await ask(stub, "What is in A1?", [get_order], yes=True)
    assert [may_answer(request) for request in stub.requests if "response_format" in request] == offered


@pytest.mark.parametrize(
    ("request_", "decisions"),
    [("Restock desks", []), ("Restock desks if they are few", [ScriptedModel.decision("Restock desks", "restock")])],
)
async def test_an_action_that_was_named_and_left_out_cannot_be_answered_away(ask, request_, decisions):
    def restock(item: str) -> None:
        """Order more."""

    stub = Stub([plan(DESK) | {"do": "restock"}, *decisions, plan(("r", "restock", {"item": "desk"})), "Done."])
    await ask(stub, request_, [stock, restock], yes=True)
    assert not may_answer(stub.requests[-2])
