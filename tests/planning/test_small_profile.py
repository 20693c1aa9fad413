"""The help that a small model gets."""

import json

import pytest
from jsonschema import Draft202012Validator

from forethought import Agent, tool
from forethought.planning.conversation import UNCHANGED, UNREAD
from tests.execution.kit import calls
from tests.models.stub import Stub

SMALL = {"model_settings": {"profile": "small"}, "builtins": False}
ORDER = calls(("get_order", {"order_id": "A1"}))


@pytest.fixture
def shop(desk):
    order = {"order_id": "A1", "buyer_customer_id": "C1", "skus": ["K1", "K2"]}
    desk.has("get_order", "order_id", effect="read", gives=order)
    desk.has("get_customer", "customer_id", effect="read", gives={"depot_id": "D1", "order_ids": ["A1"]})
    desk.has("get_product", "sku", effect="read", gives=lambda sku: {"name": f"name of {sku}"})
    return desk.has("get_depot", "depot_id", effect="read", gives={"city": "Ghent"}).has("close_depot", "depot_id")


def called(desk):
    return sorted(value for _, arguments in desk.made for value in arguments.values())


async def test_code_follows_keys_with_reads_alone_and_says_so(shop):
    result = await shop.run("Where from?", ORDER, "Ghent.", thread="t", **SMALL)
    assert called(shop) == ["A1", "C1", "D1", "K1", "K2"] and result.status == "done"
    assert 'get_depot(depot_id="D1") gave: {"city": "Ghent"}' in shop.prompt
    async with shop.agent() as agent:
        rounds = [event.data["because"] for event in await agent.threads.events("t") if event.type == "plan"]
    assert [bool(because) and because[0].startswith("Code follows") for because in rounds] == [False, True, True]


@pytest.mark.parametrize(
    ("options", "made"),
    [
        ({"model_settings": {}}, ["A1"]),
        ({"policy": {"rules": [{"action": "ask", "tool": "get_customer"}]}}, ["A1", "K1", "K2"]),
        ({"planning": {"forbidden_tools": ["get_product"]}}, ["A1", "C1", "D1"]),
        ({"limits": {"steps": 4}}, ["A1"]),
    ],
)
async def test_it_makes_no_read_that_is_unwanted(shop, options, made):
    result = await shop.run("Where from?", ORDER, "Somewhere.", yes=False, **SMALL | options)
    assert (called(shop), result.status) == (made, "done")


async def test_it_follows_neither_a_key_that_two_reads_take_nor_part_of_a_list(desk):
    desk.has("get_order", "order_id", effect="read", gives={"sku": "K1", "box_ids": [f"B{n}" for n in range(13)]})
    desk.has("price", "sku", effect="read").has("stock", "sku", effect="read").has("box", "box_id", effect="read")
    await desk.run("What of it?", ORDER, "Hm.", **SMALL)
    assert called(desk) == ["A1"]


async def test_untrusted_text_leads_to_no_read(desk):
    @tool(effect="read", untrusted=True)
    def get_order(order_id: str) -> dict:
        return {"sku": "K1"}

    desk.has("price", "sku", effect="read").tools.append(get_order)
    await desk.run("What of it?", ORDER, "Hm.", **SMALL)
    assert not desk.made


async def test_a_failed_read_of_code_s_does_not_fail_the_run(desk):
    desk.has("get_order", "order_id", effect="read", gives={"sku": "K1"})
    desk.has("price", "sku", effect="read", gives=ValueError("gone"))
    assert (await desk.run("What of it?", ORDER, "It has K1.", **SMALL)).status == "done"


async def test_an_effect_with_a_new_receipt_each_time_is_sent_back_the_fourth_time(desk):
    desk.has("mail", effect="write", gives=lambda: len(desk.made))
    await desk.run("Mail", *[calls(("mail", {}))] * 4, "Sent.", **SMALL)
    assert len(desk.made) == 3


async def test_a_tool_that_was_called_in_vain_leaves_the_grammar_and_the_answer_never_does(
    shop, workspace, monkeypatch
):
    product = {"thought": "", **calls(("get_product", {"sku": "K1"}))}
    with Stub([product, product, {"thought": "", "answer": "A kettle."}]) as stub:
        monkeypatch.setenv("OPENAI_BASE_URL", stub.url)
        async with Agent("openai:stub", shop.tools, workspace, **SMALL) as agent:
            assert (await agent.run("What is K1?")).answer == "A kettle."
    grammars = [json.dumps(request["response_format"]) for request in stub.requests]
    assert [("get_product" in one, '"answer"' in one) for one in grammars] == [(True, True)] * 2 + [(False, True)]
    assert stub.requests[2]["messages"][0] == stub.requests[0]["messages"][0]


async def test_no_list_of_calls_can_be_forced_into_an_effect_and_the_model_is_told_what_it_has_not_done(
    shop, workspace, monkeypatch
):
    async def rounds_and_notes(tools, *made):
        with Stub([*({"thought": "", **calls(call)} for call in made), {"thought": "", "answer": "Done."}]) as stub:
            monkeypatch.setenv("OPENAI_BASE_URL", stub.url)
            async with Agent("openai:stub", tools, workspace, memory=False, **SMALL) as agent:
                await agent.run("Go.", yes=True)
        lists = [one["properties"]["calls"] for one in _forms(stub.requests[0])[:-1]]
        names = [" ".join(call["properties"]["name"]["enum"][0] for call in one["items"]["anyOf"]) for one in lists]
        notes = [request["messages"][-1]["content"].splitlines()[-1] for request in stub.requests]
        return {name: one["maxItems"] for name, one in zip(names, lists, strict=True)}, notes

    tools = shop.has("open_depot", "city").tools[2:]
    rounds, notes = await rounds_and_notes(tools, ("get_product", {"sku": "K1"}), ("open_depot", {"city": "Ghent"}))
    assert rounds == {"get_product": 8, "get_depot": 8, "close_depot open_depot": 1}
    assert notes == [UNREAD, UNCHANGED, "Results: ok"]
    assert (await rounds_and_notes(tools[2:]))[0] == {"close_depot open_depot": 8}


async def test_a_turn_opens_with_an_aim_and_a_tool_that_does_not_fit_leaves_only_the_answer(
    shop, workspace, monkeypatch
):
    aim = {"thought": "I need to look K1 up.", "tools": ["get_product", "get_depot"], "fits": True}
    look, answer = calls(("get_product", {"sku": "K1"})), {"answer": "A kettle."}
    with Stub([aim | look, {"thought": "It is known."} | answer, aim | {"fits": False} | answer]) as stub:
        monkeypatch.setenv("OPENAI_BASE_URL", stub.url)
        async with Agent("openai:stub", shop.tools, workspace, memory=False, **SMALL) as agent:
            answers = [(await agent.run(request, "t")).answer for request in ("What is K1?", "Again?")]
    assert (answers, called(shop)) == (["A kettle."] * 2, ["K1"])
    first, later, next_turn = (Draft202012Validator({"anyOf": _forms(one)}).is_valid for one in stub.requests)
    for opening in (first, next_turn):
        assert opening(aim | look) and not opening(aim | look | {"thought": "K1 is a pan."})
        assert not opening(aim | {"tools": ["find_recipe"], "fits": False} | answer)
        assert opening(aim | {"fits": False} | answer) and opening(aim | {"tools": [], "fits": False} | answer)
        assert not opening(aim | answer) and not opening(aim | {"fits": False} | look)
    assert later({"thought": "K1 is a kettle."} | answer)


def _forms(request):
    return request["response_format"]["json_schema"]["schema"]["anyOf"]
