"""Calls run as they were written, whatever the tools, the request and the format."""

import asyncio
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from langchain.agents import create_agent

from forethought import Agent, Decision, ScriptedModel, ToolError
from forethought.state.references import apart, escaped, literal
from tests.execution.kit import APPROVE, calls, offered, pending, plan, statuses, step, written
from tests.planning.kit import FORMATS, Desk

NAMES = ["buy", "check_out", "get_order", "send_email", "löschen", "plan", "config", "item", "think"]
PIECES = ["$", "{", "}", "${", "$${", "s0", "s1.x", "item", "params", "[*]", "\n", " ", '"', "\\", "NVDA", "ü", "]]>"]
WORDS = ["twice", "if", "best", "NVDL", "then", "zweimal", "either", "A17-2", "in two phases:", "取消", "not", "s0"]
texts = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)
values = st.recursive(
    texts | st.integers(-9, 9) | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(texts, inner, max_size=2),
    max_leaves=4,
)
requests = st.lists(st.sampled_from(WORDS), min_size=1, max_size=8).map(" ".join)
runs = settings(max_examples=40, suppress_health_check=list(HealthCheck))


@st.composite
def scripts(draw):
    """Tools with their effects, and rounds of groups of calls. A group is one call of `plan`, or plain calls."""
    effects = draw(st.dictionaries(st.sampled_from(NAMES), st.sampled_from(["read", "write", "external"]), min_size=1))
    group = st.tuples(
        st.booleans(), st.lists(st.tuples(st.sampled_from(list(effects)), values), min_size=1, max_size=3)
    )
    return effects, draw(st.lists(st.lists(group, min_size=1, max_size=2), min_size=1, max_size=2))


@runs
@given(scripts(), requests, st.sampled_from(FORMATS), texts)
def test_the_effects_that_run_are_exactly_those_written_in_order(script, request, format, words):
    (effects, rounds), answer = script, f"Done {words}."
    planner, replies = "plan_2" if "plan" in effects else "plan", []
    for round in rounds:
        made, ids = [], (f"s{number}" for number in range(9))
        for in_a_plan, listed in round:
            steps = [step(next(ids), name, {"value": value}) for name, value in listed]
            made += [(planner, {"steps": steps})] if in_a_plan else [(one["tool"], one["args"]) for one in steps]
        replies.append(calls(*made))

    async def run(desk):
        desk.model.replies[:] = [*replies, answer]
        options = {"home": desk.workspace / "home", "builtins": False, "model_settings": {"format": format}}
        async with desk.agent(**options) as agent:
            result = await agent.run(request, "t", yes=True)
            while result.pending:
                result = await agent.resume("t", APPROVE)
        return result

    with TemporaryDirectory() as folder:
        desk = Desk(Path(folder))
        for name, effect in effects.items():
            desk.has(name, "value", effect=effect)
        result = asyncio.run(run(desk))
    wanted = [(name, {"value": value}) for round in rounds for _, listed in round for name, value in listed]
    acts = [[json.dumps(call) for call in made if effects[call[0]] != "read"] for made in (desk.made, wanted)]
    assert acts[0] == acts[1] and sorted(map(json.dumps, desk.made)) == sorted(map(json.dumps, wanted))
    assert (result.status, result.answer, result.usage.model_calls) == ("done", answer, len(rounds) + 1)


@settings(runs, max_examples=15)
@given(
    st.lists(st.lists(st.tuples(st.sampled_from(["look", "act"]), texts), min_size=1, max_size=3), max_size=3), requests
)
def test_the_same_replies_make_the_same_calls_as_create_agent_in_no_more_model_calls(rounds, request):
    made = []

    def look(text: str, round: int) -> str:
        """Look."""
        made.append((round, "look", text))
        return text

    def act(text: str, round: int) -> dict:
        """Act."""
        made.append((round, "act", text))
        return {"did": text}

    def model():
        replies = [calls(*((name, {"text": text, "round": n}) for name, text in one)) for n, one in enumerate(rounds)]
        return ScriptedModel([*replies, "No. The results do not include costs."])

    async def ours(model, folder):
        async with Agent(model, [look, act], folder, home=Path(folder, "home")) as agent:
            return (await agent.run(request, yes=True)).answer

    their_model, our_model = model(), model()
    theirs = create_agent(their_model, [look, act]).invoke({"messages": [request]})["messages"][-1].text
    their_calls = sorted(made)
    made.clear()
    with TemporaryDirectory() as folder:
        assert asyncio.run(ours(our_model, folder)) == theirs
    assert sorted(made) == their_calls and len(our_model.prompts) == len(their_model.prompts)


@given(st.dictionaries(st.just("key"), values))
def test_a_literal_passes_through_a_plan_file_s_form_unchanged(args):
    assert literal(escaped(args), {"s0", "s1"}) == args
    assert apart(escaped(args), {"s0", "s1"}) == {"args": args}


async def test_tools_are_offered_under_their_own_names_beside_plan_which_gives_way_to_the_user_s(desk):
    await desk.has("buy", "ticker").run("Hi", "Hello.", builtins=False)
    assert offered(desk.prompt) == ["buy", "plan"]
    await desk.has("plan", "trip").run("Plan it", plan(("a", "plan", {"trip": "Oslo"})), "Done.", builtins=False)
    assert (offered(desk.prompt), desk.made) == (["buy", "plan", "plan_2"], [("plan", {"trip": "Oslo"})])


async def test_reads_run_side_by_side_and_an_effect_keeps_its_place_among_them(desk):
    desk.has("look", "at", effect="read").has("act", "on")
    listed = [("look", {"at": 1}), ("look", {"at": 2}), ("act", {"on": 1}), ("look", {"at": 3}), ("act", {"on": 2})]
    result = await desk.run("Go", calls(*listed), "Done.")
    assert [one.depends_on for one in result.plan.steps] == [[], [], ["look", "look_2"], ["act"], ["act", "look_3"]]
    steps = [(f"s{n}", *call) for n, call in enumerate(listed)]
    result = await desk.run("Go on", plan(*steps, independent=True), "Done.")
    assert [one.depends_on for one in result.plan.steps] == [[]] * 5


async def test_an_effect_that_fails_skips_the_effects_after_it_and_a_read_that_fails_does_not(desk):
    desk.has("look", effect="read", gives=ToolError("Dark.")).has("act", "on").has("jam", gives=ToolError("Stuck."))
    listed = [("look", {}), ("act", {"on": 1}), ("jam", {}), ("look", {}), ("act", {"on": 2}), ("act", {"on": 3})]
    result = await desk.run("Go", calls(*listed), "It is stuck.")
    assert list(statuses(result).values()) == ["failed", "done", "failed", "failed", "skipped", "skipped"]
    assert "FAILED: Stuck." in desk.prompt and 'It has not run. It comes after "jam", which failed.' in desk.prompt
    assert (result.status, result.answer) == ("failed", "It is stuck.")


async def test_an_effect_whose_condition_is_false_skips_only_what_needs_it(desk):
    desk.has("stock", effect="read", gives={"count": 9}).has("act", "on")
    steps = [step("n", "stock"), step("a", "act", {"on": 1}, when="${n.count} < 5")]
    steps += [step("b", "act", inputs={"on": "${a}"}), step("c", "act", {"on": 3}, when="${n.count} > 5")]
    assert (await desk.run("Go", written(*steps), "Done.")).status == "done"
    assert desk.made[1:] == [("act", {"on": 3})]


async def test_the_items_of_an_effect_are_asked_about_at_once_and_run_in_order_up_to_a_failure(desk):
    desk.has("names", effect="read", gives=list("abcd"))
    desk.has("pay", "to", gives=lambda to: ToolError("No account.") if to == "c" else "paid")
    desk.model.replies[:] = [
        written(step("n", "names"), step("p", "pay", inputs={"to": "${item}"}, for_each="${n}")),
        "No.",
    ]
    async with desk.agent() as agent:
        assert list(pending(await agent.run("Pay all", "t"))) == [f"p[{n}]" for n in range(4)]
        await agent.resume("t", APPROVE)
    assert [args["to"] for _, args in desk.made[1:]] == ["a", "b", "c"]
    assert '[1] pay(to="b"): paid' in desk.prompt and '[3] pay(to="d"): It has not run.' in desk.prompt


async def test_an_id_that_is_used_again_means_the_latest_step_of_that_name(desk):
    desk.has("price", "of", effect="read", gives=lambda of: {"sum": of * 10}).has("pay", "sum")
    pay = step("s2", "pay", inputs={"sum": "${s1.sum}"})
    rounds = [written(step("s1", "price", {"of": 1}), pay), written(step("s1", "price", {"of": 2})), written(pay)]
    await desk.run("Go", *rounds, "Done.")
    assert [args for name, args in desk.made if name == "pay"] == [{"sum": 10}, {"sum": 20}]


async def test_a_scripted_plan_may_refer_to_the_whole_result_of_an_earlier_one(desk):
    desk.has("price", effect="read", gives=7).has("pay", "sum", "note")
    await desk.run("Go", plan(("p", "price", {})), plan(("x", "pay", {"sum": "${p}", "note": "${HOME}"})), "Done.")
    assert desk.made[-1] == ("pay", {"sum": 7, "note": "${HOME}"})


@pytest.mark.parametrize(
    ("faulty", "fault"),
    [
        (step("b", "pay", inputs={"sum": "${HOME}"}), "${HOME} refers to no step. The steps of this turn are a, b"),
        (step("b", "pay", inputs={"sum": "${a.sum + 1"}), "is no reference"),
        (step("b", "pay", {"sum": 1}, inputs={"sum": "${a.sum}"}), '"sum" is in both args and inputs'),
        (step("a", "pay", {"sum": 1}), 'step "a": this id is repeated.'),
        (step("b", "pai", {"sum": 1}), 'unknown tool "pai". Did you mean "pay"?'),
        (step("b", "run-phase", {"task": "Pay."}), 'unknown tool "run-phase"'),
        (step("b", "pay", {"amount": 1}), 'pay needs the argument "sum"'),
        (step("b", "pay", {"sum": 1}, retries=9), "steps.1.retries: Extra inputs are not permitted"),
        (step("b", "pay", {"sum": 1}, when="it rains"), "is not a condition"),
    ],
)
async def test_a_fault_goes_back_in_words_and_nothing_of_its_reply_runs(desk, faulty, fault):
    desk.has("open_till", gives={"sum": 1}).has("pay", "sum")
    result = await desk.run("Go", written(step("a", "open_till"), faulty), "I cannot.")
    assert fault in desk.prompt and "Nothing in this reply ran." in desk.prompt
    assert (desk.made, result.plan.steps, result.answer) == ([], [], "I cannot.")


async def test_a_reference_to_null_is_an_error_and_not_the_word_null(desk):
    def mail(to: str) -> None:
        desk.made.append(to)

    desk.has("who", effect="read", gives={"email": None}).tools.append(mail)
    await desk.run("Go", plan(("w", "who", {}), ("m", "mail", {"to": "${w.email}"})), "No address.")
    assert desk.made == [("who", {})] and '${w.email} is null, and "to" needs a value.' in desk.prompt


async def test_an_effect_that_was_rejected_leaves_the_run_refused_although_a_read_followed(desk):
    desk.has("pay").has("look", effect="read")
    desk.model.replies[:] = [calls(("pay", {})), calls(("look", {})), "All is well."]
    async with desk.agent() as agent:
        await agent.run("Pay", "t")
        assert (await agent.resume("t", Decision(action="reject"))).status == "refused"
