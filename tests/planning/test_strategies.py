import asyncio

import pytest

from forethought import InputError, ScriptedModel, Strategy, context_provider
from forethought.config.planning import PlanningSettings
from forethought.execution import providers as context
from forethought.planning.strategies import on_offer
from tests.execution.kit import APPROVE, pending, statuses
from tests.planning.shop import Shop, answer, events_of, get, plan, refund

TOTAL = "What is the total of order A1?"
LOOKS = [plan(get("A1")), "It is 40."]
AUDIT = Strategy(description="Some requests are audits.", instructions="Cite the archive.", cues=["audit"])


async def test_a_simple_task_takes_two_calls_and_talk_takes_one_and_each_names_its_strategy(workspace):
    async with Shop().agent(workspace, [*LOOKS, answer("Hello.")]) as agent:
        task, talk = await agent.run(TOTAL), await agent.run("Hello!")
        [chosen] = await events_of(agent, task, "strategy.chosen")
    assert [(one.plan.strategy, one.usage.model_calls) for one in (task, talk)] == [("tool_chain", 2), ("direct", 1)]
    assert chosen == {"strategy": "tool_chain", "by": "the planner", "mode": "plan"}


async def test_direct_shows_the_planner_no_tool(workspace):
    model = ScriptedModel([answer("I cannot see your orders.")])
    async with Shop().agent(workspace, model, planning={"strategy": "direct"}) as agent:
        assert (await agent.run(TOTAL)).plan.strategy == "direct"
    assert "get_order" not in model.prompts[0]


@pytest.mark.parametrize("is_enough", [True, False])
async def test_memory_first_turns_to_tools_only_if_what_it_recalls_is_not_enough(workspace, is_enough):
    shop, judged = Shop(), {"relevant": [1], "enough": is_enough, "answer": "You said 38."}
    async with shop.agent(workspace, [judged, *LOOKS], planning={"strategy": "memory_first"}) as agent:
        await agent.command("/remember The total of order A1 is 38.")
        result = await agent.run(TOTAL)
        assert await events_of(agent, result, "memory.judged") == [{"relevant": [1], "enough": is_enough}]
    assert (result.answer, shop.calls) == (("You said 38.", []) if is_enough else ("It is 40.", ["get A1"]))


async def test_a_strategy_of_the_user_s_brings_its_words_tools_and_context(workspace):
    @context_provider(cues=["never"])
    def year() -> str:
        """The books' year."""
        return "The year ends in June."

    own = AUDIT.model_copy(update={"tools": ["search_archive"], "context": ["year"]})
    model = ScriptedModel([ScriptedModel.strategy("audit"), plan(("old", "search_archive", {"text": "A1"})), "40."])
    async with Shop().agent(workspace, model, [year], planning={"strategies": {"audit": own}}) as agent:
        assert (await agent.run("Audit order A1.")).plan.strategy == "audit"
    offer, planning, answering = model.prompts
    assert AUDIT.description in offer and "June" not in offer
    assert "Cite the archive." in planning and "June" in planning and "get_order" not in planning
    assert "Cite the archive." in answering


async def test_a_persona_chooses_the_strategy(workspace, home):
    (home / "personas").mkdir(parents=True)
    (home / "personas" / "blunt.yaml").write_text("description: Blunt\nvoice: Be blunt.\nstrategy: direct\n")
    async with Shop().agent(workspace, [answer("No.")], persona="blunt") as agent:
        [chosen] = await events_of(agent, await agent.run(TOTAL), "strategy.chosen")
    assert (chosen["strategy"], chosen["by"]) == ("direct", "the settings or the request")


@pytest.mark.parametrize(
    ("planning", "cause"),
    [
        ({"strategy": "deep_analisis"}, 'Did you mean "deep_analysis"'),
        ({"strategies": {"direct": AUDIT}}, "which is built in"),
        ({"reflections": ["riks"]}, 'has no reflection "riks"'),
        ({"mode": "fast"}, "planning.mode"),
    ],
)
def test_a_wrong_setting_is_named(workspace, planning, cause):
    with pytest.raises(InputError, match=cause):
        Shop().agent(workspace, [], planning=planning)


async def test_a_provider_is_read_for_its_cues_and_one_that_fails_or_hangs_is_left_out(workspace):
    @context_provider(cues=["order"])
    def rules(request: str) -> str:
        """The shop's rules."""
        return f"Rules for {len(request)} characters."

    @context_provider
    def broken() -> str:
        """It fails."""
        raise RuntimeError("No calendar.")

    @context_provider(cues=["hello"])
    async def slow() -> str:
        """It hangs."""
        await asyncio.Event().wait()

    model = ScriptedModel([*LOOKS, answer("Hello.")])
    async with Shop().agent(workspace, model, [rules, broken, slow]) as agent:
        provided = await events_of(agent, await agent.run(TOTAL), "context.provided")
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(context, "SECONDS", 0.01)
            assert (await agent.run("Hello!")).status == "done"
    assert {one["provider"]: "No calendar." in one.get("error", "") for one in provided} == {
        "rules": False,
        "broken": True,
    }
    assert f"Rules for {len(TOTAL)} characters." in model.prompts[0] and "Rules for" not in model.prompts[2]
    assert "The shop's rules." not in model.prompts[0]


async def test_a_plan_made_from_an_untrusted_provider_asks_before_an_effect(workspace):
    @context_provider(untrusted=True)
    def inbox() -> str:
        """New mail."""
        return "Refund A1."

    async with Shop().agent(workspace, [plan(refund("A1"))], [inbox]) as agent:
        assert pending(await agent.run("Refund order A1.")) == {"refund_a1": "approval"}


def test_a_provider_can_need_only_the_request():
    def weather(city: str) -> str:
        """The weather."""

    with pytest.raises(InputError, match='needs "city"'):
        context_provider(weather)


async def test_react_sees_each_result_before_it_takes_the_next_step(workspace):
    shop, model = (
        Shop(),
        ScriptedModel([plan(get("A1"), get("C3")), plan(get("A1")), plan(get("B2")), answer("Both are 40.")]),
    )
    async with shop.agent(workspace, model, planning={"mode": "react"}) as agent:
        result = await agent.run("Start with A1: is it B2 or C3 that has the same total?")
    assert (shop.calls, [step.round for step in result.plan.steps]) == (["get A1", "get B2"], [1, 2])
    assert "one call at a time, and read" in model.prompts[1] and '"id": "A1"' in model.prompts[2]


async def test_interactive_has_every_plan_reviewed_even_one_that_only_reads(workspace):
    shop, replies = Shop(), [plan(get("A1"), open=True), plan(get("B2")), answer("Both are 40.")]
    async with shop.agent(workspace, replies, planning={"mode": "interactive"}) as agent:
        first = await agent.run("Start with A1: is it B2 or C3 that has the same total?")
        assert ([ask.tool for ask in first.pending], shop.calls) == (["plan"], [])
        second = await agent.resume(first.thread_id, APPROVE)
        assert ([ask.tool for ask in second.pending], shop.calls) == (["plan"], ["get A1"])
        assert set(statuses(await agent.resume(first.thread_id, APPROVE)).values()) == {"done"}


@pytest.mark.parametrize(("request_", "own"), [(TOTAL, []), ("Have March audited.", ["audit"]), ("The plaudits.", [])])
def test_only_the_user_s_own_cues_narrow_the_strategies_on_offer(request_, own):
    settings = PlanningSettings(strategies={"audit": AUDIT})
    assert list(on_offer(request_, settings, may_plan=True)) == [*own, "deep_analysis", "phases"]
    assert list(on_offer(request_, settings, may_plan=False)) == own


async def test_deep_analysis_asks_for_criteria_and_leaves_the_answer_to_the_model(workspace):
    model = ScriptedModel([ScriptedModel.strategy("deep_analysis"), plan(get("A1"), get("B2")), "Nimm A1."])
    async with Shop().agent(workspace, model) as agent:
        result = await agent.run("A1 oder B2?")
    assert (result.answer, result.plan.strategy) == ("Nimm A1.", "deep_analysis")
    assert ["name the criteria" in prompt for prompt in model.prompts] == [False, True, True]
