from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forethought import InputError, tool
from forethought.learning.parameters import find_slots
from forethought.learning.slots import match
from forethought.learning.templates import first_round, make_template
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
    await shop.run("Refund order 2.", plan(("other", "refund_order", {"order": 2})), "Done.")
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


async def test_near_misses_go_to_the_planner_which_is_shown_an_example(taught):
    for request in (
        *("don't refund order 7", "Do not refund order 7", "refund orders 7 and 8", "refund order 7 and 8"),
        *("refund order 7?", "refund order 7.5", "refund order -7", "refund order 7, not 8", "refund order seven"),
        *("never refund order 7", "refund order 7 tomorrow", "unrefund order 7", "refund order 7\nno, wait"),
    ):
        await taught.run(request, DECLINED)
        assert taught.calls == []
        await taught.agent.memory.forget_all()
    assert 'Its first steps: [{"id": "r", "tool": "refund_order", "args": {"order": 3}' in taught.model.prompts[4]


async def test_a_failure_retires_it_and_the_next_plan_that_works_takes_its_place(taught):
    await taught.run("Refund order 13", answer("It is locked."))
    assert await taught.shapes() == []
    await taught.run("Refund order 3", REFUND_3, "Done.")
    await taught.run("Refund order 3", "Done.")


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


async def test_a_later_turn_teaches_nothing(taught):
    await taught.run("And order 4", plan(("r", "refund_order", {"order": 4})), "Done.", thread="first")
    await taught.run("Order number 5 as well", plan(("r", "refund_order", {"order": 5})), "Done.", thread="first")
    assert await taught.shapes() == ["Refund order ${params.order}"]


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
    steps = [Step(id="s", tool=tool, args=args)]
    template = make_template(learned_for, Plan(steps=steps), find_slots(learned_for, steps, TOOLS) or [], TOOLS)
    if (values := match(template.shape, template.slots, request)) is None or not template.holds_no_other_value(TOOLS):
        return None
    filled = template.filled(values, [])
    return substitute(filled.steps[0].args, ["s"], lambda reference: pytest.fail(str(reference)))


@pytest.mark.parametrize(
    ("learned_for", "args", "asked", "wanted"),
    [
        ("News on Acme", {"company": "Acme"}, "News on Zürich", {"company": "Zürich"}),
        ("News on Acme", {"company": "Acme"}, "News on Everything", None),
        ("News on Acme", {"company": "Acme"}, "News on Acme Tomorrow", None),
        ("News on Acme", {"company": "Acme"}, "News on sport", None),
        ("News on Acme", {"company": "Acme", "ticker": "ACM"}, "News on Bolt", None),
        ("News on Acme", {"company": "Acme", "ticker": "ACM"}, "news on Acme", None),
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
            "Hello to Acme",
            {"company": "Acme", "body": "Hello Acme."},
            "Hello to Bolt",
            {"company": "Bolt", "body": "Hello Bolt."},
        ),
        ("Greet Acme", {"company": "Acme", "body": "Good Monday, Acme."}, "Greet Bolt", None),
        ("Greet jo@a.example", {"company": "jo@a.example", "body": "Hello Jo"}, "Greet al@a.example", None),
        ("Greet jo@a.example", {"company": "jo@a.example", "body": "Jo, hello"}, "Greet al@a.example", None),
        ("Say the shop is shut", {"company": "the shop is shut"}, "Say the shop is not shut", None),
    ],
)
def test_only_values_that_surely_came_from_the_request_are_parameters(learned_for, args, asked, wanted):
    assert refilled(learned_for, args, asked) == wanted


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


def test_a_learned_default_is_left_out_although_its_digits_are_in_the_request():
    tools = {"news": replace(TOOLS["news"], tunable={"count": [1, 5]})}
    step = Step(id="s", tool="news", args={"company": "A15", "count": 5}, round=1)
    assert first_round("News on A15", Plan(steps=[step]), tools).steps[0].args == {"company": "A15"}


async def test_an_effect_is_replayed_with_a_new_value_only_once_two_plans_agree_on_that_value(shop):
    def mail(to, body):
        return plan(("m", "send_mail", {"to": to, "body": body})), "Sent."

    await shop.run('Mail "hi" to a@x.example', *mail("a@x.example", "hi"))
    await shop.run('Mail "hi" to a@x.example', "Sent again.")
    await shop.run('Mail "hi" to b@x.example', *mail("b@x.example", "hi"))
    await shop.run('Mail "hi" to c@x.example', "Sent.")
    assert shop.calls == [("mail", "c@x.example", "hi")]
    await shop.run('Mail "bye" to c@x.example', *mail("c@x.example", "bye"))
    await shop.run('Mail "so long" to d@x.example', "Sent.")
    assert shop.calls == [("mail", "d@x.example", "so long")]


async def test_an_effect_is_replayed_on_another_day_only_once_the_model_has_planned_it_alike_on_two(
    taught, monkeypatch
):
    def on(day):
        monkeypatch.setattr("forethought.learning.templates.date", SimpleNamespace(today=lambda: day))

    on("2040-01-01")
    await taught.run("Refund order 3", REFUND_3, "Done.")
    on("2040-01-02")
    await taught.run("Refund order 9", "Done.")
    assert taught.calls == [("refund", 9, 0, "slow")]


async def test_a_refusal_of_the_same_shape_ends_a_plan_for_good(shop):
    await shop.run("Refund order 3", REFUND_3, "Done.")
    await shop.run("Refund order 7", DECLINED)
    for order in (4, 5, 6):
        await shop.run(f"Refund order {order}", plan(("r", "refund_order", {"order": order})), "Done.")
    assert await shop.shapes() == []


async def test_only_the_first_round_is_replayed_and_the_model_chooses_the_rest(shop):
    look, mail = (
        plan(("o", "get_order", {"code": "A1"})),
        plan(("m", "send_mail", {"to": "a@b.example", "body": "late"})),
    )
    await shop.run("Mail a@b.example if order A1 is late", look, mail, "Sent.")
    result = await shop.run("Mail a@b.example if order B2 is late", "On time.")
    assert (shop.calls, result.plan.steps[0].args) == ([], {"code": "B2"})
    assert 'o = get_order(code="B2") gave: ' in shop.model.prompts[-1]
    with pytest.raises(InputError, match="only first steps"):
        await shop.agent.learning.plan_file((await shop.agent.learning.plans())[0].id)


@pytest.mark.parametrize(
    ("to", "body", "is_replayed"), [("a@b.example", "late", True), ("desk@b.example", "Tell a@b.example", False)]
)
async def test_a_value_that_only_a_later_round_takes_whole_may_differ_too(shop, to, body, is_replayed):
    look, mail = plan(("o", "get_order", {"code": "A1"})), plan(("m", "send_mail", {"to": to, "body": body}))
    await shop.run("Mail a@b.example if order A1 is late", look, mail, "Sent.")
    result = await shop.run("Mail c@d.example if order B2 is late", "On time.")
    assert [step.args for step in result.plan.steps] == [{"code": "B2"}] * is_replayed and not shop.calls


async def test_a_plan_of_one_workspace_is_neither_replayed_nor_shown_in_another(taught, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    other = Shop(elsewhere)
    async with other.agent:
        await other.run("Refund order 7", DECLINED)
    assert other.calls == [] and "similar request" not in other.model.prompts[0]
