"""The help that a small model gets."""

import pytest
from jsonschema import Draft202012Validator

from forethought import Agent, ToolError, tool
from forethought.models.prompt import Prompt
from forethought.planning.conversation import UNCHANGED
from forethought.planning.dead_ends import LOOK_ELSEWHERE, WIND_UP, around_dead_ends
from forethought.planning.slips import FAILED, MADE_UP, REPEATED
from forethought.state.ledger import Entry
from forethought.state.transcript import Message, ToolCall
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


async def test_a_name_or_a_date_is_no_key(desk):
    desk.has("get_order", "order_id", effect="read", gives={"name": "Ada", "date": "2031-01-09"})
    desk.has("find_pet", "name", effect="read").has("free_slots", "date", effect="read")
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


@pytest.fixture
def prompts(desk, workspace, monkeypatch):
    async def run(*replies, request="Go.", **options):
        """For each reply and the answer: the tools that may share it, and the conversation that it was shown."""
        written = [{"thought": f"Thought {n}.", **calls(*made)} for n, made in enumerate(replies, 1)]
        with Stub([*written, {"thought": "", "answer": "Done."}]) as stub:
            monkeypatch.setenv("OPENAI_BASE_URL", stub.url)
            async with Agent("openai:stub", desk.tools, workspace, memory=False, **SMALL | options) as agent:
                await agent.run(request, yes=True)
        assert len(stub.requests) == len(replies) + 1
        assert all(one["messages"][0] == stub.requests[0]["messages"][0] for one in stub.requests)
        assert all("answer" in _forms(one)[-1]["properties"] for one in stub.requests)
        lists = [[form["properties"]["calls"]["items"]["anyOf"] for form in _forms(one)[:-1]] for one in stub.requests]
        offered = [[" ".join(call["properties"]["name"]["enum"][0] for call in one) for one in each] for each in lists]
        return offered, ["\n".join(message["content"] for message in one["messages"][1:]) for one in stub.requests]

    return run


@pytest.fixture
def clinic(desk):
    desk.has("search", "name", effect="read", gives="p7, at rex@home.example")
    desk.has("visits", "pet", effect="read", gives=lambda pet: "Two" if pet == "p7" else ToolError("No such pet."))
    return desk.has("mail", "to", effect="write", gives=lambda to: len(desk.made)).has("book", "pet")


SEARCH, BY_NAME, BY_KEY = [("search", {"name": "Rex"})], [("visits", {"pet": "Rex"})], [("visits", {"pet": "p7"})]
MAIL = [("mail", {"to": "Rex@home.example"})]
ALL = ["search", "visits", "mail", "book"]


async def test_a_reply_calls_one_tool_and_the_model_is_told_while_it_has_only_read(clinic, prompts):
    offered, shown = await prompts(SEARCH, MAIL)
    assert offered == [ALL] * 3
    assert [text.splitlines()[-1] for text in shown] == ["Request: Go.", UNCHANGED, "mail gave: 2"]
    del clinic.tools[:2]
    assert (await prompts())[0] == [["mail book"]]


async def test_a_failed_read_stays_in_view_without_its_reply_and_after_two_only_other_reads_are_left(clinic, prompts):
    offered, shown = await prompts(BY_NAME * 2, [("visits", {"pet": "p1"})], SEARCH, BY_KEY)
    assert offered == [ALL, ALL, ["search"], ALL, ALL]
    assert all('visits(pet="Rex") FAILED: No such pet.' in text and "Thought 1" not in text for text in shown[1:])
    assert [LOOK_ELSEWHERE in text for text in shown] == [False, True, True, False, False]
    assert "Thought 3" in shown[4] and "visits gave: Two" in shown[4]


async def test_a_failed_read_may_be_mended_again_if_it_is_the_only_one_or_built_in(clinic, prompts):
    offered, shown = await prompts(*([("read_file", {"path": path})] for path in "ab"), builtins=True)
    assert "read_file" in offered[2] and LOOK_ELSEWHERE not in shown[2]
    del clinic.tools[0]
    assert (await prompts(BY_NAME, [("visits", {"pet": "p1"})]))[0][2] == ALL[1:]


async def test_a_repeated_read_is_shown_once_unless_something_may_have_changed(clinic, prompts):
    offered, shown = await prompts(SEARCH, BY_KEY, SEARCH)
    assert (offered[3], shown[3].count("search gave: p7")) == (["visits", "mail", "book"], 1)
    assert (await prompts(SEARCH, MAIL, SEARCH))[1][3].count("search gave: p7") == 2
    clinic.has("job", effect="read", gives="pending")
    offered, shown = await prompts(*[[("job", {})]] * 4)
    assert "job" in offered[4] and shown[4].count("job gave: pending") == 4


async def test_three_dead_ends_leave_only_the_answer_or_a_new_question(clinic, prompts):
    clinic.has("ask_user", "question", effect="read", gives="No idea.")
    offered, shown = await prompts(BY_NAME, SEARCH, SEARCH, [("visits", {"pet": "p8"})])
    assert offered[4] == ["ask_user"] and [WIND_UP in text for text in shown] == [False] * 4 + [True]
    assert (await prompts(*[[("ask_user", {"question": "Which?"})]] * 2))[0][2] == ALL


async def test_an_effect_that_fails_or_is_sent_back_is_a_dead_end_that_stays_in_view(clinic, prompts):
    clinic.has("pay", "to", gives=ToolError("No such payee."))
    offered, shown = await prompts(*[[("pay", {"to": "Rex"})]] * 2, BY_NAME)
    assert [name for name, _ in clinic.made] == ["pay", "visits"] and offered[3] == []
    assert all(text in shown[3] for text in ("Thought 1", "No such payee.", "Thought 2", FAILED, WIND_UP))
    clinic.made.clear()
    clinic.has("note", effect="write", gives=ToolError("Busy."))
    await prompts([("note", {})], SEARCH, [("note", {})])
    assert [name for name, _ in clinic.made] == ["note", "search", "note"]


async def test_with_no_read_a_slip_leaves_the_effects_on_offer(clinic, prompts):
    del clinic.tools[:2]
    assert (await prompts(MAIL))[0][1] == ["mail book"]


async def test_blocked_text_in_a_failed_read_stops_only_its_own_turn(clinic):
    rules = SMALL | {"policy": {"text": [{"name": "zebra", "pattern": "zebra9", "action": "block"}]}}
    clinic.model.replies[:] = [calls(("visits", {"pet": "zebra9"})), "Hello."]
    async with clinic.agent(**rules) as agent:
        assert [(await agent.run(request, "t")).status for request in ("Look.", "Hi.")] == ["refused", "done"]


def test_a_read_with_new_words_beside_its_result_is_no_repeat():
    rows = {key: Entry(key=key, step_id=key, tool="look", effect="read", status="done", remarks=[key]) for key in "ab"}
    reply = Message(role="assistant", calls=[ToolCall(name="look")])
    messages = [one for key in rows for one in (reply, Message(role="tool", steps={key: ""}))]
    prompt = Prompt("plan", "", [Message(role="user"), *messages])
    assert around_dead_ends(prompt, {"": rows}, {}, whole=True) == prompt


@pytest.mark.parametrize(
    ("replies", "fault", "mails"),
    [
        ([SEARCH, MAIL, MAIL], REPEATED, 1),
        ([SEARCH, MAIL, BY_KEY, MAIL], REPEATED, 1),
        ([SEARCH, MAIL * 2], REPEATED, 0),
        ([MAIL], MADE_UP, 0),
        ([MAIL, MAIL], MADE_UP, 0),
        ([[("visits", {"pet": "rex@home.example"})], MAIL], MADE_UP, 0),
        ([SEARCH, [("mail", {"to": "ex@home.ex"})]], MADE_UP, 0),
        ([SEARCH, [("mail", {"to": ["rex@home.example", "vet@home.example"]})]], MADE_UP, 0),
    ],
)
async def test_a_slip_is_sent_back_and_the_next_reply_has_no_effect(clinic, prompts, replies, fault, mails):
    offered, shown = await prompts(*replies)
    assert f"mail {fault}" in shown[-1] and offered[-1] == ["search", "visits"]
    assert sum(name == "mail" for name, _ in clinic.made) == mails


async def test_an_effect_may_have_the_request_s_address_and_may_come_again_after_another(clinic, prompts):
    await prompts(MAIL, [("book", {"pet": "p7"})], MAIL, request="Write to rex@HOME.example.")
    assert [name for name, _ in clinic.made] == ["mail", "book", "mail"]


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
    assert later({"thought": "K1 is a kettle.", "next": "Say so."} | answer) and not later({"thought": "So."} | answer)


def _forms(request):
    return request["response_format"]["json_schema"]["schema"]["anyOf"]
