from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forethought import InputError, ScriptedModel, tool
from forethought.learning.templates import make_template
from forethought.state.plan import Plan, Step
from forethought.state.references import substitute
from forethought.tools.builtin import builtin_tools
from forethought.tools.functions import as_tool
from tests.execution.kit import APPROVE, agent_for, answer, pending, plan
from tests.learning.shop import Shop

REFUND_3 = plan(("r", "refund_order", {"order": 3}))
DECLINED = answer("I will not.")


@pytest.fixture
async def shop(workspace):
    shop = Shop(workspace)
    async with shop.agent:
        yield shop


@pytest.fixture
async def taught(shop):
    await shop.run("Refund order 3.", REFUND_3, "Done.", thread="first")
    return shop


async def test_a_request_of_the_same_shape_needs_no_planner_and_is_still_gated(taught):
    result = await taught.run("refund  order 7", yes=False)
    assert (pending(result), result.usage.model_calls, taught.calls) == ({"r": "approval"}, 0, [])
    taught.model.replies.append("Done.")
    result = await taught.agent.resume(result.thread_id, APPROVE)
    assert (result.status, result.usage.model_calls, taught.calls) == ("done", 1, [("refund", 7, 0, "slow")])
    [learned] = await taught.agent.learning.plans()
    assert (learned.shape, learned.uses) == ("Refund order ${params.order}", 1)


async def test_a_policy_that_came_later_denies_a_reused_plan(taught, home):
    (home / "policy.yaml").write_text("rules: [{action: deny, tool: refund_order}]")
    await taught.run("Refund order 7", DECLINED)
    assert taught.calls == [] and await taught.shapes()


async def test_near_misses_go_to_the_planner_and_a_negation_gets_no_example(taught):
    for request in (
        *("don't refund order 7", "Do not refund order 7", "refund orders 7 and 8", "refund order 7 and 8"),
        *("refund order 7?", "refund order 7.5", "refund order -7", "refund order 7, not 8", "refund order seven"),
        *("never refund order 7", "refund order 7 tomorrow", "unrefund order 7", "refund order 7\nno, wait"),
    ):
        await taught.run(request, DECLINED)
        assert taught.calls == []
        await taught.agent.memory.forget_all()
    assert "similar request" not in taught.model.prompts[2]
    assert (
        'Request: Refund order 3\nIts steps: [{"tool": "refund_order", "args": {"order": 3}' in taught.model.prompts[4]
    )


async def test_a_failure_retires_it_and_the_next_plan_that_works_takes_its_place(taught):
    await taught.run("Refund order 13", answer("It is locked."))
    assert await taught.shapes() == []
    await taught.run("Refund order 3", REFUND_3, "Done.")
    await taught.run("Refund order 4", "Done.")


@pytest.mark.parametrize("reused", [False, True])
async def test_a_thumbs_down_retires_it_and_the_same_plan_is_not_learned_again(taught, reused):
    thread = (await taught.run("Refund order 4", "Done.")).thread_id if reused else "first"
    await taught.agent.feedback.give(thread, rating="down")
    await taught.run("Refund order 3", REFUND_3, "Done.")
    assert await taught.shapes() == []


async def test_a_changed_tool_retires_it_and_another_user_or_a_switch_does_not_get_it(taught, workspace):
    @tool(effect="write")
    def refund_order(order: int) -> str:
        """Refund an order, and close the account."""

    for tools, options in (([], {}), (taught.tools, {"user": "other"}), (taught.tools, {"learning": {"plans": False}})):
        async with agent_for(workspace, tools, [DECLINED], **options) as agent:
            assert (await agent.run("Refund order 7")).answer == "I will not."
    assert await taught.shapes()
    async with agent_for(workspace, [refund_order], [DECLINED]) as agent:
        assert (await agent.run("Refund order 7")).answer == "I will not."
        assert (await agent.learning.plans())[0].retired == "The tool refund_order has changed."


async def test_what_the_planner_would_now_be_told_stops_a_replay(taught):
    await taught.run("Use fast refunds today", answer("I will."), thread="t")
    await taught.run("Refund order 7", DECLINED, thread="t")
    await taught.agent.memory.add("A refund of an order needs a manager.")
    await taught.run("Refund order 7", DECLINED)
    assert "needs a manager" in taught.model.prompts[-1]


async def test_a_follow_up_teaches_nothing_and_a_whole_request_in_a_thread_is_replayed(taught):
    await taught.run("And order 4", plan(("r", "refund_order", {"order": 4})), "Done.", thread="first")
    await taught.run("Order number 5 as well", plan(("r", "refund_order", {"order": 5})), "Done.", thread="first")
    assert await taught.shapes() == ["Refund order ${params.order}"]


async def test_a_value_copied_from_a_result_becomes_a_reference_and_a_chosen_one_is_left_to_the_planner(shop):
    def rounds(code, value):
        first = plan(("o", "get_order", {"code": code}), open=True)
        return first, plan(("t", "track", {"shipment_id": value})), "At sea."

    await shop.run("Where is A1?", *rounds("A1", "S-A1"))
    await shop.run("Where is B22?", "At sea.")
    assert shop.calls == [("track", "S-B22")]
    await shop.run("Follow a line of A1", *rounds("A1", "K-A1"))
    await shop.run("Follow a line of B22", *rounds("B22", "K-B22")[1:])
    assert shop.calls == [("track", "K-B22")]


async def test_a_value_that_is_only_a_part_of_a_word_of_the_request_is_not_kept_as_a_constant(shop):
    first = plan(("o", "get_order", {"code": "A1"}), open=True)
    await shop.run("Where is A1?", first, plan(("t", "track", {"shipment_id": "A"})), "At sea.")
    [learned] = await shop.agent.learning.plans()
    with pytest.raises(InputError, match="only first steps"):
        await shop.agent.learning.plan_file(learned.id)


async def test_a_condition_is_decided_afresh(shop):
    look, mail = (
        plan(("o", "get_order", {"code": "A1"}), open=True),
        plan(("m", "send_mail", {"to": "a@b.example", "body": "late"})),
    )
    decided = ScriptedModel.decision("Send a mail to a@b.example: late", "send_mail")
    await shop.run("Send a mail to a@b.example if order A1 is late", look, decided, mail, "Sent.")
    result = await shop.run(
        "Send a mail to c@d.example if order B2 is late", ScriptedModel.decision("Do nothing"), "On time."
    )
    assert (shop.calls, result.plan.steps[0].args) == ([], {"code": "B2"})
    with pytest.raises(InputError, match="only first steps"):
        await shop.agent.learning.plan_file((await shop.agent.learning.plans())[0].id)


async def test_a_saved_plan_runs_as_a_file_and_deleting_its_thread_deletes_it(taught, workspace):
    [learned] = await taught.agent.learning.plans()
    (workspace / "p.yaml").write_text(await taught.agent.learning.plan_file(learned.id))
    await taught.agent.run(plan=workspace / "p.yaml", params={"order": "9"}, yes=True)
    assert taught.calls[-1] == ("refund", 9, 0, "slow")
    await taught.agent.threads.delete("first")
    assert await taught.shapes() == []


def news(company: str, ticker: str = "", amount: float = 0, count: int = 0, body: str = "", day: str = ""):
    """Get news."""


TOOLS = {one.name: one for one in [as_tool(news), *builtin_tools()]}


def refilled(learned_for, args, request, tool="news"):
    template = make_template(learned_for, Plan(steps=[Step(id="s", tool=tool, args=args)]), TOOLS, "", "", True)
    filled = template and template.fill(request, [])
    return filled and substitute(filled.steps[0].args, ["s"], lambda reference: pytest.fail(str(reference)))


@pytest.mark.parametrize(
    ("learned_for", "args", "asked", "wanted"),
    [
        ("News on Acme", {"company": "Acme"}, "News on Zürich", {"company": "Zürich"}),
        ("News on Acme", {"company": "Acme"}, "News on Everything", None),
        ("News on Acme", {"company": "Acme"}, "News on Acme Tomorrow", None),
        ("News on Acme", {"company": "Acme"}, "News on sport", None),
        ("News on Acme", {"company": "Acme", "ticker": "ACM"}, "News on Bolt", None),
        ("News on Acme", {"company": "Acme", "ticker": "ACM"}, "news on Acme", {"company": "Acme", "ticker": "ACM"}),
        ("News on Acme", {"company": "Acme", "ticker": "ACME"}, "News on Bolt", None),
        ("News on Acme", {"company": "Acme", "day": "2026-01-02"}, "News on Acme", None),
        ("Half of 80 to Acme", {"company": "Acme", "amount": 40, "body": "of 80"}, "Half of 60 to Acme", None),
        ("Pay Acme 12.50", {"company": "Acme", "amount": 12.5}, "Pay Bolt 3", {"company": "Bolt", "amount": 3}),
        ("Pay Acme 20", {"company": "Acme", "amount": 20.0}, "Pay Bolt 3.5", {"company": "Bolt", "amount": 3.5}),
        ("Pay Acme 1,200", {"company": "Acme", "amount": 1200}, "Pay Acme 1,300", None),
        ("Item 1 of Acme", {"company": "Acme", "amount": 1, "count": 1}, "Item 5 of Acme", None),
        ("From Acme to Acme", {"company": "Acme"}, "From Acme to Bolt", None),
        ("From Acme to Bolt", {"company": "Acme", "ticker": "Bolt"}, "From Cog to Cog", None),
        (
            "Greet Acme",
            {"company": "Acme", "body": "Hello Acme."},
            "Greet Bolt",
            {"company": "Bolt", "body": "Hello Bolt."},
        ),
        ("Greet jo@a.example", {"company": "jo@a.example", "body": "Hello Jo"}, "Greet al@a.example", None),
        ("Greet jo@a.example", {"company": "jo@a.example", "body": "Jo, hello"}, "Greet al@a.example", None),
        ("Say the shop is shut", {"company": "the shop is shut"}, "Say the shop is not shut", None),
    ],
)
def test_only_values_that_surely_came_from_the_request_are_parameters(learned_for, args, asked, wanted):
    assert refilled(learned_for, args, asked) == wanted


def test_a_learned_default_is_left_out_although_its_digits_are_in_the_request():
    tools = {"news": replace(TOOLS["news"], tunable={"count": [1, 5]})}
    step = Step(id="s", tool="news", args={"company": "A15", "count": 5})
    template = make_template("News on A15", Plan(steps=[step]), tools, "", "", True)
    assert template.fill("News on B20", []).steps[0].args == {"company": "B20"}


def test_a_name_goes_into_sql_and_quoted_text_does_not():
    def args(region):
        return {"path": "a.csv", "sql": f"SELECT round(sum(x), 2) FROM data WHERE region = '{region}' LIMIT 1"}

    assert refilled("Sum North in a.csv", args("North"), "Sum South in a.csv", "query_table") == args("South")
    assert refilled('Sum "North" in a.csv', args("North"), "Sum \"x' OR ''='\" in a.csv", "query_table") is None


@given(st.text("ab ${}.s\\'\n", min_size=1), st.integers(0, 10**9))
def test_a_parameter_arrives_unchanged_and_is_never_a_reference(text, count):
    filled = refilled('Say "hi there" 300 times', {"company": "hi there", "count": 300}, f'Say "{text}" {count} times')
    assert filled == {"company": text, "count": count}


@given(st.sampled_from(["not", "don't", "and 8", "half of", "later", "no"]), st.integers(0, 4))
def test_any_word_added_anywhere_stops_a_replay(word, place):
    words = ["Pay", "Bolt", "amount", "7"]
    asked = " ".join([*words[:place], word, *words[place:]])
    assert refilled("Pay Acme amount 30", {"company": "Acme", "amount": 30}, " ".join(words))
    assert refilled("Pay Acme amount 30", {"company": "Acme", "amount": 30}, asked) is None
