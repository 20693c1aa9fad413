"""Replies that are right, although a rule about their words would take them for wrong."""

import asyncio
import sys

import pytest

from forethought import Agent, ScriptedModel, ToolError
from forethought.config.trust import set_trusted
from tests.execution.kit import ALLOW, calls, offered, plan, step, written
from tests.planning.kit import Desk

PRICE_JS = "const label = `Total: $${total}`;\r\n"


@pytest.mark.parametrize(
    ("request_", "made"),
    [
        ("I already hold NVDL. Buy 10 shares of Nvidia itself.", [("buy", {"ticker": "NVDA"})]),
        ("It is ACTIVE now. Switch it off.", [("set_status", {"status": "INACTIVE"})]),
        ("Cancel order A17, but keep A17-2", [("cancel", {"order_id": "A17"})]),
        (
            "Look up customer C12 and refund order 42",
            [("get_customer", {"id": "C12"}), ("refund", {"order_id": "ORD-0042"})],
        ),
        ("Join the group Night Shift", [("join_group", {"group_id": "Night Shift"})]),
        ("Add three apples to my cart", [("add_to_cart", {"item": "apple"})] * 3),
        ("Klingle zweimal", [("ring", {})] * 2),
        ("Check out R12 or R14, either one", [("check_out", {"room_id": "R12"})]),
        ("Turn the router off, then on", [("power", {"on": False}), ("power", {"on": True})]),
        ("Send an email or a chat post", [("post", {"text": "Hi"})]),
        ("Post our thanks. Best regards", [("post", {"text": "Thank you. Best regards"})]),
        ("Ask for it in the old channel", [("post", {"channel": "#general-archive", "text": "Your ID"})]),
    ],
)
@pytest.mark.parametrize("in_a_plan", [False, True])
async def test_the_calls_are_made_as_written_in_two_model_calls(desk, request_, made, in_a_plan):
    for name, args in dict(made).items():
        desk.has(name, *args, gives={"last_order_id": "ORD-0007", "id": "C12"})
    desk.has("search_employees", "name", effect="read").has("send_email", "to")
    reply = plan(*((f"s{n}", *call) for n, call in enumerate(made))) if in_a_plan else calls(*made)
    result = await desk.run(request_, reply, "Done.")
    assert (desk.made, result.status, result.answer) == (made, "done", "Done.")


async def test_sql_keeps_the_table_s_name_inside_its_text(desk, workspace):
    (workspace / "sales.csv").write_text("note\ngift from sales\ngift from sales\ngift from data\n")
    sql = "SELECT count(*) AS n FROM data WHERE note = 'gift from sales'"
    result = await desk.run("Count in sales.csv", calls(("query_table", {"path": "sales.csv", "sql": sql})), "Two.")
    assert result.plan.steps[0].result["rows"] == [{"n": 2}]


async def test_a_reference_keeps_its_field(desk):
    desk.has("get_issue", "id", effect="read", gives={"user_id": "author", "assignee": "ann"}).has("notify", "user_id")
    steps = [("i", "get_issue", {"id": "I12"}), ("n", "notify", {"user_id": "${i.assignee}"})]
    await desk.run("Notify the assignee of issue I12", plan(*steps), "Done.")
    assert desk.made[-1] == ("notify", {"user_id": "ann"})


@pytest.mark.parametrize(
    ("request_", "first", "then"),
    [
        ("Refund A17 and tell the customer", "refund", "send_email"),
        ("If pears are under 5, tell me in the team chat", "get_stock", "notify_team"),
    ],
)
async def test_an_effect_of_a_later_round_runs_although_the_request_has_no_word_of_its_name(
    desk, request_, first, then
):
    desk.has("refund").has("get_stock", effect="read", gives={"pears": 3}).has(then, "text")
    await desk.run(request_, calls((first, {})), calls((then, {"text": "News."})), "Done.")
    assert desk.made == [(first, {}), (then, {"text": "News."})]


async def test_a_value_that_was_worked_out_is_not_replayed_as_a_copy(desk):
    desk.has("top_up", "who", "amount", effect="write")
    for start, amount in ((50, 50), (10, 90), (30, 70), (50, 50)):
        await desk.run(f"Top up Kim from {start} to 100", calls(("top_up", {"who": "Kim", "amount": amount})), "Done.")
        assert desk.made == [("top_up", {"who": "Kim", "amount": amount})]


async def test_a_day_that_the_request_does_not_hold_is_never_replayed(desk):
    desk.has("set_due", "ticket", "due", effect="write")
    for ticket, day in (("T12", "Wednesday"), ("T13", "Wednesday"), ("T12", "Wednesday"), ("T12", "Thursday")):
        await desk.run(f"Set ticket {ticket} due tomorrow", calls(("set_due", {"ticket": ticket, "due": day})), "Done.")
        assert desk.made == [("set_due", {"ticket": ticket, "due": day})]


@pytest.mark.parametrize("text", ['echo "Using ${config}"\n', PRICE_JS, "${config.port} ${item} ${params.x} $$$${"])
@pytest.mark.parametrize("in_a_plan", [False, True])
async def test_a_file_gets_its_contents_byte_for_byte(desk, workspace, text, in_a_plan):
    desk.has("config", effect="read", gives={"port": 80})
    made = [("config", {}), ("write_file", {"path": "start.sh", "content": text})]
    await desk.run(
        "Write start.sh", written(*(step(n, n, args) for n, args in made)) if in_a_plan else calls(*made), "Done."
    )
    assert (workspace / "start.sh").read_bytes() == text.encode()


@pytest.mark.parametrize(
    ("field", "result", "fields"),
    [
        ("tax", {"subtotal": 100}, "subtotal"),
        ("amount", {"total": 900, "last_payment": {"amount": 15}}, "total, last_payment"),
    ],
)
async def test_a_field_that_is_not_there_is_an_error_with_the_fields_that_are(desk, field, result, fields):
    desk.has("get_bill", effect="read", gives=result).has("pay", "amount")
    await desk.run("Pay it", plan(("b", "get_bill", {}), ("p", "pay", {"amount": f"${{b.{field}}}"})), "I cannot.")
    assert (
        desk.made == [("get_bill", {})]
        and f"there is no .{field} in an object with the fields {fields}." in desk.prompt
    )


async def test_code_adds_no_sum_of_its_own_to_a_result(desk):
    desk.has("get_bill", effect="read", gives={"amount": 30, "rows": [{"amount": 10}, {"amount": 20}]})
    await desk.run("What is the total amount?", calls(("get_bill", {})), "30.")
    assert desk.prompt.endswith('{"amount": 30, "rows": [{"amount": 10}, {"amount": 20}]}')


@pytest.mark.parametrize(
    ("request_", "answer"),
    [
        ("Refund order A17", "It is 118 days old, and refunds end after 30. I cannot refund it."),
        ("Cancel my lamp order", "You have two lamps on order. Which one?"),
        ("Fix the typo in notes.md", "There is no typo."),
        ("Delete user bob tomorrow, once I confirm", "I will wait."),
        ("Ich habe das Buch gekauft. In English?", "I bought the book."),
        ("Does it list costs?", "No. The results do not include costs."),
        ("Do the tests pass?", "Yes. Quotes are doubled, as RFC 4180 says."),
    ],
)
@pytest.mark.parametrize("looks_first", [False, True])
@pytest.mark.parametrize("profile", ["standard", "small"])
async def test_an_answer_a_refusal_or_a_question_stands_whole(desk, request_, answer, looks_first, profile):
    desk.has("get_order", effect="read").has("refund_order").has("cancel_order").has("delete_user").has("buy_book")
    options = {"instructions": "Refund nothing older than 30 days.", "model_settings": {"profile": profile}}
    replies = [calls(("get_order", {}))] * looks_first
    result = await desk.run(request_, *replies, answer, confidence={"when_low": "say"}, **options)
    assert (result.status, result.answer, len(desk.made)) == ("done", answer, looks_first) and result.confidence >= 0.5


def edit(old, new):
    return calls(("edit_file", {"path": "main.py", "old": old, "new": new}))


async def test_a_command_runs_again_after_an_edit_and_a_second_look_runs_too(desk, workspace):
    (workspace / "main.py").write_text("print('one')")
    run, look = calls(("shell", {"command": f"{sys.executable} main.py"})), calls(("shell", {"command": "ls"}))
    result = await desk.run("Change it", look, run, edit("one", "two"), run, look, "Done.")
    assert (result.status, result.plan.steps[3].result["stdout"]) == ("done", "two\n")


@pytest.mark.parametrize("yes", [True, False])
async def test_edits_that_each_show_the_next_error_go_on_under_yes_or_a_grant(desk, workspace, home, yes):

    set_trusted(home, workspace, True)
    (workspace / "main.py").write_text("".join(f"bug{n}_\n" for n in range(12)))
    (workspace / "run_tests.sh").write_text("! grep -m1 bug main.py")
    test = calls(("shell", {"command": "sh run_tests.sh"}))
    desk.model.replies[:] = [test, *(one for n in range(12) for one in (edit(f"bug{n}_", "pass"), test)), "Mended."]
    async with desk.agent() as agent:
        result = await agent.run("Make the tests pass", "t", yes=yes)
        for _ in range(0 if yes else 2):
            result = await agent.resume("t", ALLOW)
    assert (result.status, result.answer, len(result.plan.steps)) == ("done", "Mended.", 25)


@pytest.mark.parametrize("call", [("look", {}), ("shell", {"command": "echo took 0.$RANDOM s; false"})])
async def test_the_same_call_with_the_same_outcome_stops_the_run_at_the_third(desk, call):
    result = await desk.has("look", effect="read").run("Go", *[calls(call)] * 3)
    assert result.status == "failed" and "going in circles" in result.answer
    assert "Once more would end the run" in desk.prompt


async def test_a_call_may_repeat_after_a_change_or_while_it_waits(desk):
    desk.has("look", effect="read").has("act", "n").has("job", effect="read", gives={"state": "pending"})
    between = [calls(("act", {"n": n}), ("look", {})) for n in range(4)]
    napping = [calls(("shell", {"command": "sleep 0"}), ("look", {}))] * 4
    assert (await desk.run("Go", *between, *[calls(("job", {}))] * 4, *napping, "Done.")).status == "done"


async def test_the_user_s_own_effect_may_come_three_times_and_a_fourth_is_sent_back(desk):
    result = await desk.has("add_apple", effect="write").run("Add apples", *[calls(("add_apple", {}))] * 4, "Three.")
    assert (result.status, len(desk.made)) == ("done", 3) and "3 rounds have called add_apple alike" in desk.prompt


@pytest.mark.parametrize("outcome", ["sent", ToolError("The line dropped.")])
async def test_an_external_call_asks_when_a_later_round_repeats_it_whatever_came_of_it(desk, outcome):
    result = await desk.has("send", gives=outcome).run("Send it", *[calls(("send", {}))] * 2)
    assert ([ask.rule for ask in result.pending], len(desk.made)) == (["repeated-effect"], 1)


async def test_a_contract_that_fits_the_context_is_shown_whole(desk, workspace):
    (workspace / "contract.txt").write_text(text := "".join(f"Clause {n} binds both parties.\n" for n in range(1800)))
    await desk.run("Review contract.txt", calls(("read_file", {"path": "contract.txt"})), "Sound.")
    assert len(text) > 54_000 and text in desk.prompt and "read_result" not in offered(desk.prompt)


async def test_earlier_turns_are_in_view_with_their_results_thoughts_and_whole_answers(desk):
    desk.has("lamps", effect="read", gives=["L-1", "L-2"])
    long = " ".join(f"Section {n} says this." for n in range(900))
    await desk.run("List my lamps", calls(("lamps", {})) | {"thought": "I will list them."}, long, thread="t")
    await desk.run("And the other one?", "L-2.", thread="t")
    assert long in desk.prompt and '["L-1", "L-2"]' in desk.prompt and "I will list them." in desk.prompt


async def test_a_range_of_lines_is_on_offer_from_the_start(desk, workspace):
    (workspace / "a.txt").write_text("one\ntwo\n")
    result = await desk.run("The second?", calls(("read_file", {"path": "a.txt", "start_line": 2})), "Two.")
    assert result.plan.steps[0].result["text"] == "two\n" and '"start_line"' in desk.model.prompts[0]


async def test_agents_md_is_read_with_no_built_in_tools(desk, workspace):
    (workspace / "AGENTS.md").write_text("Prices are in euros.")
    await desk.run("Hi", "Hello.", builtins=False)
    assert "Prices are in euros." in desk.prompt


async def test_what_concerns_a_workspace_stays_with_it_and_what_concerns_the_user_does_not(desk, tmp_path):
    facts = ScriptedModel.facts(("test suite", "is", "failing"), ("I", "lives in", "Ghent"))
    desk.model.note_taker = ScriptedModel([facts])
    await desk.run("The test suite is failing. I live in Ghent.", "Noted.")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    for place, is_recalled in ((desk, True), (Desk(elsewhere), False)):
        await place.run("Test suite failing?", "Hm.")
        assert ("suite is failing" in place.prompt) is is_recalled
        await place.run("Lives in Ghent?", "Hm.")
        assert "user lives in Ghent" in place.prompt


async def test_a_call_that_follows_the_answer_is_counted_beside_usage_and_then_in_it(workspace):
    model = ScriptedModel(["It is sound."], note_taker=ScriptedModel([ScriptedModel.facts()]))
    async with Agent(model, workspace=workspace) as agent:
        result = await agent.run("Review this diff", "t")
        await asyncio.wait_for(agent.memory.settle(), 60)
        stored = await agent.threads.result("t")
    assert [(one.usage.model_calls, one.later_calls) for one in (result, stored)] == [(1, 1), (2, 0)]


async def test_under_a_response_schema_the_model_may_decline_and_the_run_then_fails(workspace, recipe):
    schema = {"type": "object", "properties": {"total": {"type": "number"}}, "required": ["total"]}
    file = recipe(prompt="Give the total.", response={"json_schema": schema})
    async with Agent(ScriptedModel(["I may not tell.", {"declined": "It is private."}]), workspace=workspace) as agent:
        result = await agent.run(recipe=file)
    assert result.status == "failed" and result.answer.startswith("I may not tell.\n")


async def test_a_note_does_not_make_up_for_a_failed_payment_and_another_way_to_pay_does(desk):
    desk.has("pay", gives=ToolError("declined")).has("wire").has("note", effect="write")
    for then, status in ((("note", {}), "failed"), (("shell", {"command": "ls"}), "failed"), (("wire", {}), "done")):
        assert (await desk.run("Pay", calls(("pay", {})), calls(then), "So.")).status == status


@pytest.mark.parametrize(
    ("wrong", "fault", "right", "paid"),
    [
        ("${find.id}", "The steps of this turn are find_1, find_2", "${find_2.id}", "BOB"),
        ("$${find_2.id}", "Keep a $ apart", "$ ${find_1.id}", "$ ANN"),
    ],
)
async def test_a_reference_that_could_mean_two_things_goes_back(desk, wrong, fault, right, paid):
    desk.has("find", "name", effect="read", gives=lambda name: {"id": name.upper()}).has("pay", "to")
    finding = [calls(("find", {"name": name})) for name in ("ann", "bob")]
    paying = [calls(("plan", {"steps": [{"id": "p", "tool": "pay", "inputs": {"to": to}}]})) for to in (wrong, right)]
    await desk.run("Pay", *finding, *paying, "Paid.")
    assert desk.made[2:] == [("pay", {"to": paid})] and fault in desk.prompt
    assert f'p = pay(to="{paid}") gave: ok' in desk.prompt


@pytest.mark.parametrize(
    ("first", "then"),
    [("blue sky, red sea", "Blue Sky, RED sea!"), ("../..", "../"), ("if a:\n    x\n    y", "if a:\n    x\ny")],
)
async def test_a_learned_plan_is_not_replayed_for_text_that_is_only_nearly_the_same(desk, first, then):
    desk.has("post", "text")
    await desk.run(f"Post {first}", calls(("post", {"text": first})), "Posted.", memory=False)
    await desk.run(f"Post {first}", "Posted.", memory=False)
    assert desk.made == [("post", {"text": first})]
    await desk.run(f"Post {then}", calls(("post", {"text": then})), "Posted.", memory=False)
    assert desk.made == [("post", {"text": then})]


async def test_a_turn_that_writes_more_than_the_context_holds_goes_on(desk, workspace):
    writes = [calls(("write_file", {"path": f"f{n}.py", "content": f"x{n} = 1\n" * 1500})) for n in range(8)]
    await desk.run("Write them", *writes, "Written.", model_settings={"context_tokens": 24_000})
    assert (workspace / "f0.py").read_text() == "x0 = 1\n" * 1500 and "more characters were sent" in desk.prompt


async def test_a_search_for_tools_may_be_made_for_each_of_a_list(desk):
    for number in range(110):
        desk.has(f"thing_{number}")
    desk.has("send_fax").has("book_room")
    search = {"id": "f", "tool": "find_tools", "for_each": ["fax", "room"], "inputs": {"query": "${item}"}}
    await desk.run("Hello", calls(("plan", {"steps": [search]})), "Hello.")
    assert {"send_fax", "book_room"} <= set(offered(desk.prompt)) - set(offered(desk.model.prompts[0]))


async def test_a_forgotten_memory_cannot_be_read_from_an_earlier_search(desk):
    reading = calls(("read_result", {"result": "1/search_memory", "start": 0, "end": 500}))
    desk.model.replies = [calls(("search_memory", {"query": "door code"})), "Found.", reading, "Gone."]
    async with desk.agent() as agent:
        await agent.memory.add("The door code is 4471.")
        await agent.run("Hi", "t")
        assert "4471" in desk.prompt
        await agent.memory.forget_all()
        await agent.run("Again", "t")
    assert "4471" not in desk.prompt


async def test_reads_become_a_fixed_recipe_only_if_the_model_called_them_complete(desk):
    desk.has("stock", effect="read", gives=9)
    for thread, is_open in (("a", True), ("b", False)):
        await desk.run(
            "Order if low", plan(("s", "stock", {}), open=is_open), "It is 9.", thread=thread, learning=False
        )
        async with desk.agent() as agent:
            text = (await agent.recipes.save(thread, desk.workspace / f"{thread}.yaml")).read_text()
        assert ("prompt:" in text, "plan:" in text) == (is_open, not is_open)
