import asyncio
from datetime import datetime, timedelta

import pytest

from forethought import InputError, ScriptedModel, tool
from tests.execution.kit import APPROVE, pending, plan_file, statuses, step
from tests.planning.shop import Shop, answer, events_of, get, plan, refund

TOTALS = "What are the totals of my orders? They may be A1 or B2."
SEARCH = ("old", "search_archive", {"text": "orders"})


async def test_a_plan_with_too_many_steps_is_written_again_before_any_runs(workspace):
    shop, model = Shop(), ScriptedModel([plan(get("A1"), get("B2")), plan(SEARCH), answer("They are 40.")])
    async with shop.agent(workspace, model, limits={"steps": 1}) as agent:
        assert (await agent.run(TOTALS)).status == "done"
    assert shop.calls == ["search orders"] and "Use at most 1 steps." in model.prompts[0]


async def test_a_plan_that_stays_too_long_stops_before_its_first_step(workspace):
    shop, long = Shop(), plan(get("A1"), get("B2"))
    async with shop.agent(workspace, [long, long, answer("40.")], limits={"steps": 1}) as agent:
        stopped = await agent.run(TOTALS)
        assert (stopped.halt.kind, shop.calls) == ("limit", [])
        assert (await agent.resume(stopped.thread_id, limits={"steps": 2})).status == "done"


async def test_a_deadline_that_has_passed_stops_the_run_and_a_later_one_lets_it_go_on(workspace):
    past, later = (datetime.now().astimezone() + timedelta(hours=hours) for hours in (-1, 1))
    async with Shop().agent(workspace, [plan(SEARCH), "40."], limits={"deadline": past}) as agent:
        stopped = await agent.run(TOTALS)
        assert f"deadline={past.isoformat(timespec='seconds')}" in stopped.answer and not stopped.usage.model_calls
        assert (await agent.resume(stopped.thread_id, limits={"deadline": later.isoformat()})).status == "done"


@pytest.mark.parametrize("deadline", [60, "60", "tomorrow", 1e300])
def test_a_deadline_must_be_a_date(workspace, deadline):
    with pytest.raises(InputError, match="For a duration, set run_seconds"):
        Shop().agent(workspace, [], limits={"deadline": deadline})


async def test_an_answer_without_a_required_tool_is_sent_back_once(workspace):
    shop, model = Shop(), ScriptedModel([plan(get("A1")), "40.", plan(SEARCH), answer("40.")])
    async with shop.agent(workspace, model, planning={"required_tools": ["search_archive"]}) as agent:
        assert (await agent.run(TOTALS)).status == "done"
    assert shop.calls == ["get A1", "search orders"] and "You must use search_archive." in model.prompts[0]


async def test_a_run_that_never_uses_a_required_tool_says_so(workspace):
    replies = [plan(get("A1")), "40.", "It is 40."]
    async with Shop().agent(workspace, replies, planning={"required_tools": "search_archive"}) as agent:
        result = await agent.run(TOTALS)
    assert result.status == "failed" and "Not done: search_archive." in result.answer


@pytest.mark.parametrize(
    ("planning", "cause"),
    [
        ({"required_tools": ["get_ordr"]}, 'Did you mean "get_order"'),
        ({"required_tools": ["get_order"], "forbidden_tools": ["get_*"]}, "both required and forbidden"),
    ],
)
async def test_a_tool_that_cannot_be_required_is_named(workspace, planning, cause):
    async with Shop().agent(workspace, [], planning=planning) as agent:
        with pytest.raises(InputError, match=cause):
            await agent.run(TOTALS)


async def test_a_forbidden_tool_is_not_shown_and_does_not_run_even_from_a_file_with_yes(workspace):
    shop, model = Shop(), ScriptedModel([answer("I cannot.")])
    async with shop.agent(workspace, model, planning={"forbidden_tools": ["refund_*"]}) as agent:
        await agent.run("Is there a way to get my money back?")
        file = plan_file(workspace, step("it", "refund_order", {"order_id": "A1"}))
        assert (await agent.run(plan=file, yes=True)).status == "refused"
    assert shop.calls == [] and "refund_order" not in model.prompts[0]


@pytest.mark.parametrize(("parallel", "most"), [(True, 3), (False, 1)])
async def test_steps_run_one_at_a_time_when_parallel_is_off(workspace, parallel, most):
    running, counts, barrier = set(), [], asyncio.Barrier(most)

    @tool(effect="read")
    async def work(name: str) -> None:
        """Work."""
        running.add(name)
        await asyncio.wait_for(barrier.wait(), 30)
        await asyncio.sleep(0.01)
        counts.append(len(running))
        running.remove(name)

    async with Shop().agent(workspace, [], [work], planning={"parallel": parallel}) as agent:
        await agent.run(plan=plan_file(workspace, *(step(name, "work", {"name": name}) for name in "abc")))
    assert (max(counts), len(counts)) == (most, 3)


async def test_in_sequence_a_step_that_waits_for_a_person_holds_up_the_rest(workspace):
    shop, steps = Shop(), [step(*refund("A1")), step(*get("B2"))]
    async with shop.agent(workspace, [], policy={}, planning={"parallel": False}) as agent:
        waiting = await agent.run(plan=plan_file(workspace, *steps))
        assert (pending(waiting), shop.calls) == ({"refund_a1": "approval"}, [])
        await agent.resume(waiting.thread_id, APPROVE)
    assert shop.calls == ["refund A1", "get B2"]


async def test_with_replanning_off_the_first_failure_ends_the_run_with_no_further_call(workspace):
    async with Shop(A1=1).agent(workspace, [plan(get("A1"))], planning={"replanning": False}) as agent:
        result = await agent.run("What is the total of A1?")
    assert (result.status, result.usage.model_calls) == ("failed", 1)
    assert "Replanning is off" in result.answer and "The shop is down." in result.answer


async def test_a_preference_sets_what_nothing_else_does_and_reaches_the_planner(workspace):
    model = ScriptedModel([answer("Hello.")])
    planning = {"optimise": "accuracy", "critique": "off"}
    async with Shop().agent(workspace, model, planning=planning, confidence={"estimate": "off"}) as agent:
        await agent.run("Hello!")
    assert (agent.settings.planning.critique, agent.settings.confidence.when_low) == ("off", "verify")
    assert "Being right matters most" in model.prompts[0]


async def test_it_stops_when_it_goes_in_circles(workspace):
    lamp = []

    @tool(effect="write", idempotent=True)
    async def switch(on: bool) -> str:
        """Switch the lamp."""
        lamp.append(on)
        return "It flickers."

    rounds = [plan(("it", "switch", {"on": number % 2 == 0}), open=True) for number in range(12)]
    async with Shop().agent(workspace, rounds, [switch]) as agent:
        result = await agent.run("Switch the lamp until it is steady.", yes=True)
        circling = await events_of(agent, result, "run.circling")
    assert (result.status, len(circling), len(lamp)) == ("failed", 1, 6)
    assert "going in circles" in result.answer and set(statuses(result).values()) == {"done"}
