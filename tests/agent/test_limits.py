import asyncio

import pytest

from forethought import Decision, InputError, Limits, tool
from tests.execution.kit import APPROVE, Bank, agent_for, pending, plan, plan_file, statuses, step, step_of
from tests.execution.processes import forethought


def looks(*places, open=False):
    return plan(*((f"at_{place}", "look", {"at": place}) for place in places), open=open)


def test_the_default_limits_are_the_documented_ones():
    limits = Limits()
    assert (limits.plan_steps, limits.failed_replans, limits.rounds, limits.parallel_steps) == (100, 5, 1000, 8)
    assert (limits.step_seconds, limits.run_seconds, limits.tokens, limits.cost) == (900, 14_400, None, None)


@pytest.mark.parametrize(
    ("name", "limit"), [("plan_steps", 1), ("rounds", 1), ("model_calls", 1), ("tokens", 5), ("cost", 0.001)]
)
async def test_a_limit_ends_the_run_with_the_results_so_far_and_resume_can_raise_it(workspace, name, limit):
    bank, replies = Bank(), [looks("ghent", open=True), looks("liege", "namur"), "Seen."]
    prices = {"input_price": 100, "output_price": 100}
    async with agent_for(workspace, bank.tools, replies, limits={name: limit}, model_settings=prices) as agent:
        for result in (await agent.run("Look around.", "t"), await agent.resume("t")):
            assert (result.status, result.halt.kind) == ("failed", "limit")
            assert f"limit {name}={limit}" in result.answer
            assert "at_ghent (look) done: ghent" in result.answer
        result = await agent.resume("t", limits={name: 10**6})
    assert (result.status, result.answer, result.usage.model_calls) == ("done", "Seen.", 3)
    assert sorted(bank.looked) == ["ghent", "liege", "namur"]


async def test_failed_replans_in_a_row_end_the_run_and_say_what_is_still_wrong(workspace):
    replies = [*(looks(f"nothing{n}") for n in range(4)), looks("ghent"), "Seen."]
    async with agent_for(workspace, Bank().tools, replies, limits={"failed_replans": 3}) as agent:
        result = await agent.run("Look around.", "t")
        assert (result.status, result.usage.model_calls) == ("failed", 4)
        assert "failed_replans=3" in result.answer
        assert "There is nothing there." in result.answer
        assert (await agent.resume("t", limits={"failed_replans": 5})).status == "done"


async def test_a_planner_that_only_repeats_a_failed_call_is_stopped_after_the_third(workspace):
    bank = Bank()
    async with agent_for(workspace, bank.tools, [*[looks("nothing")] * 4, "I saw nothing."]) as agent:
        result = await agent.run("Look around.", "t")
    assert (result.status, result.usage.model_calls, bank.looked) == ("failed", 3, ["nothing"] * 3)
    assert "There is nothing there." in result.answer


async def test_model_steps_spend_the_budget_of_their_run(workspace):
    path = plan_file(workspace, step("each", "think", {"task": "Name ${item}"}, for_each=["a", "b", "c"]))
    async with agent_for(workspace, replies=["Named."] * 3, limits={"model_calls": 2}) as agent:
        result = await agent.run(thread="t", plan=path)
        assert (result.halt.kind, result.usage.model_calls) == ("limit", 2)
        result = await agent.resume("t", limits={"model_calls": 3})
    assert (result.status, result.usage.model_calls) == ("done", 3)


async def test_eight_steps_run_at_once_and_no_more(workspace):
    under_way, counts, full = set(), [], asyncio.Event()

    @tool(effect="read")
    async def work(number: int) -> int:
        under_way.add(number)
        counts.append(len(under_way))
        if len(under_way) == 8:
            asyncio.get_running_loop().call_later(0.1, full.set)
        await full.wait()
        under_way.remove(number)
        return number

    steps = [step(f"s{n}", "work", {"number": n}, timeout=30) for n in range(6)]
    steps.append(step("each", "work", {"number": "${item}"}, for_each=list(range(6, 20)), timeout=30))
    async with agent_for(workspace, [work]) as agent:
        assert (await agent.run(plan=plan_file(workspace, *steps))).status == "done"
    assert max(counts) == 8


async def test_past_step_seconds_a_read_fails_an_effect_is_in_doubt_and_other_branches_go_on(workspace):
    @tool(effect="read")
    async def stare() -> str:
        await asyncio.Event().wait()

    bank = Bank("hang")
    steps = [step("stare", "stare"), step("pay", "pay", {"to": "ann"}), step("look", "look", {"at": "x"})]
    async with agent_for(workspace, [stare, *bank.tools], limits={"step_seconds": 0.5}) as agent:
        result = await agent.run(plan=plan_file(workspace, *steps), yes=True)
    assert statuses(result) == {"stare": "failed", "pay": "in_doubt", "look": "done"}
    assert "step_seconds of 0.5 seconds" in step_of(result, "stare").error


async def test_run_seconds_stops_a_call_under_way_and_resume_can_raise_it(workspace):
    bank = Bank("hang")
    path = plan_file(workspace, step("who", "look", {"at": "ann"}), step("pay", "pay", {"to": "${who}"}))
    async with agent_for(workspace, bank.tools, limits={"run_seconds": 0.5}) as agent:
        result = await agent.run(thread="t", plan=path, yes=True)
        assert (result.status, pending(result)) == ("failed", {"pay": "in_doubt"})
        assert "run_seconds=0.5" in result.answer
        assert "who (look) done: ann" in result.answer
        result = await agent.resume("t", Decision(action="answer", text="Paid."), limits={"run_seconds": 60})
    assert (result.status, bank.looked, bank.paid) == ("done", ["ann"], ["ann"])


async def test_time_spent_waiting_for_a_person_does_not_count(workspace):
    async with agent_for(workspace, Bank().tools, limits={"run_seconds": 0.5}) as agent:
        await agent.run(thread="t", plan=plan_file(workspace, step("pay", "pay", {"to": "ann"})))
        await asyncio.sleep(0.6)
        assert (await agent.resume("t", APPROVE)).status == "done"


async def test_a_list_past_fan_out_runs_no_item(workspace):
    for name in "abc":
        (workspace / name).touch()
    bank = Bank()
    steps = [
        step("all", "list_files", {"pattern": "*"}),
        step("pay", "pay", {"to": "${item}"}, for_each="${all.files}"),
    ]
    async with agent_for(workspace, bank.tools, limits={"fan_out": 2}) as agent:
        result = await agent.run(plan=plan_file(workspace, *steps), yes=True)
    assert (result.status, bank.paid) == ("failed", [])
    assert "fan_out=2" in result.answer


async def test_a_result_past_result_bytes_fails_a_read_but_not_an_effect_that_has_happened(workspace):
    bank = Bank()
    steps = [step("look", "look", {"at": "x" * 200}), step("pay", "pay", {"to": "x" * 200}, retries=2)]
    async with agent_for(workspace, bank.tools, limits={"result_bytes": 100}) as agent:
        result = await agent.run(plan=plan_file(workspace, *steps), yes=True)
    assert (statuses(result), len(bank.paid)) == ({"look": "failed", "pay": "done"}, 1)
    assert result.answer.count("result_bytes=100") == 2


async def test_a_plan_file_past_a_thousand_steps_is_refused_before_there_is_a_thread(workspace):
    async with agent_for(workspace) as agent:
        with pytest.raises(InputError, match="may have 1000"):
            await agent.run(plan=plan_file(workspace, *(step(f"s{n}", "now") for n in range(1001))))
        assert await agent.threads.find() == []


def test_the_command_raises_a_limit_and_refuses_one_that_does_not_exist(workspace):
    steps = [step("first", "now"), step("sum", "calculate", {"expression": "1"}, after=["first"])]
    options = ["--workspace", workspace, "--thread", "t", "--yes", "--limit", "steps=1"]
    stopped = forethought(workspace, "run", "--plan", plan_file(workspace, *steps), *options)
    assert stopped.code == 1
    assert "--limit steps=MORE" in stopped.stderr
    misspelt = forethought(workspace, "resume", "t", "--limit", "run_second=60")
    assert misspelt.code == 2
    assert "run_seconds" in misspelt.stderr
    assert forethought(workspace, "resume", "t", "--limit", "steps=2").code == 0
