import asyncio

import pytest

from forethought import Decision, InputError, OutcomeUnknown, StepContext, ToolError, tool
from tests.execution.kit import (
    APPROVE,
    REJECT,
    Bank,
    agent_for,
    allowing,
    interrupt,
    pending,
    plan,
    plan_file,
    statuses,
    step,
    step_of,
)

LOST = ConnectionResetError("The reply was lost.")
PAY = ("pay", "pay", {"to": "ann"})


def payment(workspace, **fields):
    return plan_file(workspace, step(*PAY, **fields), step("then", "look", {"at": "${pay}"}))


@pytest.mark.parametrize("fault", [LOST, TimeoutError(), OutcomeUnknown("Who knows."), "hang"])
async def test_a_payment_whose_reply_is_lost_is_in_doubt_and_no_retry_or_fallback_pays_again(workspace, fault):
    bank = Bank(fault)
    path = payment(workspace, retries=3, timeout=0.2, fallback={"tool": "pay", "args": {"to": "ann"}})
    async with agent_for(workspace, bank.tools) as agent:
        await agent.run(thread="t", plan=path, yes=True)
        result = await agent.resume("t")
    assert (result.status, pending(result), bank.paid) == ("waiting", {"pay": "in_doubt"}, ["ann"])


async def test_running_a_step_in_doubt_again_needs_its_name(workspace):
    bank = Bank(LOST)
    async with agent_for(workspace, bank.tools) as agent:
        await agent.run(thread="t", plan=payment(workspace), yes=True)
        with pytest.raises(InputError, match="--step"):
            await agent.resume("t", APPROVE)
        assert bank.paid == ["ann"]
        result = await agent.resume("t", Decision(action="approve", steps=["pay"]))
    assert (result.status, bank.paid) == ("done", ["ann", "ann"])


async def test_an_answer_records_that_it_happened_and_gives_later_steps_its_result(workspace):
    bank = Bank(LOST)
    path = plan_file(workspace, step(*PAY), step("then", "look", {"at": "${pay.receipt}"}))
    async with agent_for(workspace, bank.tools) as agent:
        await agent.run(thread="t", plan=path, yes=True)
        result = await agent.resume("t", Decision(action="answer", text='{"receipt": "R1"}'))
    assert (result.status, result.answer, bank.paid) == ("done", "R1", ["ann"])


async def test_giving_up_a_step_in_doubt_runs_neither_its_fallback_nor_its_dependents(workspace):
    bank = Bank(LOST)
    async with agent_for(workspace, bank.tools) as agent:
        path = payment(workspace, fallback={"tool": "pay", "args": {"to": "ann"}})
        await agent.run(thread="t", plan=path, yes=True)
        result = await agent.resume("t", REJECT)
    assert (result.status, statuses(result), bank.paid) == ("failed", {"pay": "failed", "then": "skipped"}, ["ann"])


async def test_a_replan_cannot_pay_again_after_a_doubt_even_with_other_arguments_and_yes(workspace):
    bank = Bank(LOST)
    replies = [plan(PAY), plan(("again", "pay", {"to": "ann", "amount": 2}))]
    async with agent_for(workspace, bank.tools, replies, policy=allowing("pay")) as agent:
        await agent.run("Pay Ann.", "t", yes=True)
        result = await agent.resume("t", REJECT)
    assert ([ask.rule for ask in result.pending], bank.paid) == (["earlier-doubt"], ["ann"])


async def test_a_replan_that_repeats_a_finished_payment_asks_even_with_yes(workspace):
    bank = Bank()
    replies = [plan(PAY, open=True), plan(PAY), "Paid."]
    async with agent_for(workspace, bank.tools, replies) as agent:
        result = await agent.run("Pay Ann.", "t", yes=True)
        assert ([ask.rule for ask in result.pending], bank.paid) == (["repeated-effect"], ["ann"])
        await agent.resume("t", APPROVE)
    assert bank.paid == ["ann", "ann"]


@pytest.mark.parametrize(("retries", "status", "paid"), [(0, "failed", []), (1, "done", ["ann"])])
async def test_an_effect_is_retried_after_a_known_failure_only_if_its_step_asks(workspace, retries, status, paid):
    bank = Bank(ToolError("The bank is closed."))
    async with agent_for(workspace, bank.tools) as agent:
        result = await agent.run(plan=payment(workspace, retries=retries), yes=True)
    assert (result.status, bank.paid) == (status, paid)


async def test_a_stop_at_item_seven_of_ten_runs_none_of_the_first_six_again(workspace):
    bank, names = Bank(*[None] * 6, "hang"), list("abcdefghij")
    path = plan_file(workspace, step("pay", "pay", {"to": "${item}"}, for_each=names))
    async with agent_for(workspace, bank.tools, limits={"parallel_steps": 1}) as agent:
        await interrupt(agent.run(thread="t", plan=path, yes=True), when=lambda: len(bank.paid) == 7)
        assert pending(await agent.threads.result("t")) == {"pay[6]": "in_doubt"}
        result = await agent.resume("t", Decision(action="answer", text="paid"))
    assert (result.status, bank.paid) == ("done", names)


async def test_a_listener_that_fails_is_not_taken_for_a_failure_of_the_payment(workspace):
    def listener(event):
        if event.type == "tool.call":
            raise ValueError("A fault in the caller's code.")

    bank = Bank()
    async with agent_for(workspace, bank.tools) as agent:
        with pytest.raises(ValueError, match="caller's code"):
            await agent.run(thread="t", plan=payment(workspace, retries=2), yes=True, on_event=listener)
        result = await agent.resume("t")
    assert (pending(result), bank.paid) == ({"pay": "in_doubt"}, ["ann"])


class Gateway:
    def __init__(self, *faults):
        self.keys, faults = [], list(faults)

        @tool(idempotent=True)
        async def charge(context: StepContext, card: str) -> str:
            self.keys.append(context.idempotency_key)
            if (fault := faults.pop(0) if faults else None) == "hang":
                await asyncio.Event().wait()
            if fault:
                raise fault
            return "charged"

        self.tools = [charge]


CHARGE = step("one", "charge", {"card": "x"})


async def test_an_idempotent_tool_gets_one_key_across_retries_and_restarts_and_another_for_another_step(workspace):
    gateway = Gateway(LOST, "hang")
    path = plan_file(workspace, CHARGE, step("two", "charge", {"card": "x"}, after=["one"]))
    async with agent_for(workspace, gateway.tools) as agent:
        await interrupt(agent.run(thread="t", plan=path, yes=True), when=lambda: len(gateway.keys) == 2)
    async with agent_for(workspace, gateway.tools) as agent:
        assert (await agent.resume("t")).status == "done"
    *first, second = gateway.keys
    assert first == [first[0]] * 3
    assert second != first[0]


async def test_an_idempotent_tool_that_never_answers_is_in_doubt_after_three_tries(workspace):
    gateway = Gateway(*[LOST] * 9)
    async with agent_for(workspace, gateway.tools) as agent:
        result = await agent.run(plan=plan_file(workspace, CHARGE), yes=True)
    assert (pending(result), len(gateway.keys)) == ({"one": "in_doubt"}, 3)


async def test_a_cancelled_idempotent_call_is_reported_in_doubt_and_not_as_skipped(workspace):
    gateway = Gateway("hang")
    async with agent_for(workspace, gateway.tools) as agent:
        await interrupt(agent.run(thread="t", plan=plan_file(workspace, CHARGE), yes=True), when=lambda: gateway.keys)
        result = await agent.cancel("t")
    assert (result.status, step_of(result, "one").status, result.pending) == ("cancelled", "in_doubt", [])
