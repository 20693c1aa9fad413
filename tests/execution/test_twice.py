"""No effect happens again by a timeout, a fork or a schedule, unless a person has asked for that."""

import asyncio
import socket
import threading

import pytest
from langchain_core.tools import tool as langchain_tool

from forethought import Decision, InputError, ToolError
from tests.background.conftest import statuses as firings
from tests.background.conftest import until
from tests.execution.kit import APPROVE, Bank, agent_for, calls, pending, plan_file, step, step_of

AGAIN = Decision(action="approve", steps=["pay"])
PAY = step("pay", "pay", {"to": "Ann"})


class Slow:
    def __init__(self, fault=None):
        self.paid, self.go = [], threading.Event()

        def pay(to: str) -> dict:
            """Pay someone."""
            self.go.wait(60)
            if fault and not self.paid:
                self.paid.append("declined")
                raise fault
            self.paid.append(to)
            return {"receipt": 7}

        self.pay = pay


async def has_ended(agent):
    store = (await agent._core.records()).database

    async def count():
        with store.read() as connection:
            return connection.exec_driver_sql("SELECT count(*) FROM late_outcomes").scalar()

    await until(count)


@pytest.mark.parametrize("decisions", [[], [AGAIN]])
@pytest.mark.parametrize("wrap", [lambda function: function, langchain_tool])
async def test_a_call_that_outlives_its_timeout_is_not_made_again_and_its_late_result_counts(
    workspace, wrap, decisions
):
    slow, double = Slow(), step("sum", "calculate", {"expression": "${pay.receipt} * 2"})
    async with agent_for(workspace, [wrap(slow.pay)]) as agent:
        [ask] = (
            await agent.run(thread="t", plan=plan_file(workspace, PAY | {"timeout": 0.5}, double), yes=True)
        ).pending
        assert ask.kind == "in_doubt" and "may still be under way" in ask.reason
        with pytest.raises(InputError, match="still under way in process"):
            await agent.resume("t", AGAIN)
        slow.go.set()
        await has_ended(agent)
        assert "has happened" in (await agent.threads.result("t")).pending[0].reason
        result = await agent.resume("t", *decisions)
    assert (result.status, step_of(result, "sum").result, slow.paid) == ("done", {"value": 14}, ["Ann"])


async def test_one_that_has_failed_late_can_be_made_again(workspace):
    slow = Slow(ToolError("Declined."))
    async with agent_for(workspace, [slow.pay]) as agent:
        await agent.run(thread="t", plan=plan_file(workspace, PAY | {"timeout": 0.5}), yes=True)
        slow.go.set()
        await has_ended(agent)
        assert pending(await agent.resume("t")) == {"pay": "in_doubt"}
        assert (await agent.resume("t", AGAIN)).status == "done"
    assert slow.paid == ["declined", "Ann"]


@pytest.mark.parametrize(("first", "second"), [("t", "f"), ("f", "t"), ("f", "g")])
async def test_the_second_card_of_a_forked_turn_says_that_the_other_has_done_it(workspace, first, second):
    bank = Bank()
    async with agent_for(workspace, bank.tools) as agent:
        await agent.run(thread="t", plan=plan_file(workspace, PAY))
        for name in "fg":
            await agent.threads.fork("t", name=name)
        await agent.resume(first, APPROVE)
        said = f'forked, and thread "{first}" has already done this'
        assert said in (await agent.threads.result(second)).pending[0].reason
        assert said in (await agent.resume(second, APPROVE)).pending[0].reason and bank.paid == ["Ann"]
        assert (await agent.resume(second, APPROVE)).status == "done" and bank.paid == ["Ann", "Ann"]


async def test_a_card_that_a_resume_has_shown_needs_one_approval(workspace):
    bank = Bank()
    async with agent_for(workspace, bank.tools) as agent:
        await agent.run(thread="t", plan=plan_file(workspace, PAY))
        await agent.resume(await agent.threads.fork("t"), Decision(action="approve", args={"amount": 5}))
        assert "has already done this" in (await agent.resume("t")).pending[0].reason
        assert (await agent.resume("t", APPROVE)).status == "done"


async def test_the_card_still_says_so_once_the_fork_is_deleted(workspace):
    async with agent_for(workspace, Bank().tools) as agent:
        await agent.run(thread="t", plan=plan_file(workspace, PAY))
        await agent.resume(await agent.threads.fork("t", name="f"), APPROVE)
        await agent.threads.delete("f")
        assert "has already done this" in (await agent.threads.result("t")).pending[0].reason


async def test_two_copies_that_are_approved_at_once_do_not_both_act(workspace):
    bank = Bank()
    async with agent_for(workspace, bank.tools) as agent:
        await agent.run(thread="t", plan=plan_file(workspace, PAY))
        await agent.threads.fork("t", name="f")
        results = await asyncio.gather(agent.resume("t", APPROVE), agent.resume("f", APPROVE))
    assert len(bank.paid) <= 1 and "waiting" in {result.status for result in results}


async def test_yes_does_not_cover_what_a_fork_has_done_in_a_later_round(workspace):
    bank, pay, go_on = Bank(), calls(("pay", {"to": "Ann"})), Decision(action="answer", text="Ann")
    async with agent_for(
        workspace, bank.tools, [calls(("ask_user", {"question": "Whom?"})), pay, "Paid.", pay]
    ) as agent:
        await agent.run("Pay.", "t", yes=True)
        await agent.resume(await agent.threads.fork("t", name="f"), go_on)
        await agent.resume("f", APPROVE)
        assert [ask.rule for ask in (await agent.resume("t", go_on)).pending] == ["done-in-a-fork"]
    assert bank.paid == ["Ann"]


@pytest.mark.parametrize(("options", "status"), [({}, "failed"), ({"retries": 2}, "retrying")])
@pytest.mark.parametrize("kind", ["post", "command", "sub-recipe"])
async def test_a_schedule_retries_an_effect_that_reached_its_target_only_if_asked(
    workspace, recipe, service, kind, options, status
):
    post = step("a", "http_request", {"url": service(lambda request: (500, {})).url, "method": "POST"})
    fields = {"plan": [step("a", "shell", {"command": "echo x >> log; exit 1"}) if kind == "command" else post]}
    if kind == "sub-recipe":
        fields = {
            "sub_recipes": [{"name": "inner", "path": str(recipe("b.yaml", **fields))}],
            "plan": [step("a", "inner")],
        }
    async with agent_for(workspace) as agent:
        await agent.schedules.add("s", recipe=recipe(**fields), every="1d", yes=True, **options)
        await agent.schedules.run_now("s")
        [firing] = await agent.schedules.history("s")
    assert (firing.status, "not tried again" in firing.detail) == (status, status == "failed")


@pytest.mark.parametrize("kind", ["refused", "read", "edit"])
async def test_it_retries_by_default_what_has_had_no_effect(workspace, recipe, kind):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        post = {"url": f"http://127.0.0.1:{unused.getsockname()[1]}", "method": "POST"}
        failing = {
            "refused": step("b", "http_request", post),
            "read": step("b", "read_file", {"path": "none"}),
            "edit": step("b", "edit_file", {"path": "none", "old": "a", "new": "b"}),
        }
        steps = [step("a", "shell", {"command": "true"}), failing[kind]]
        async with agent_for(workspace) as agent:
            await agent.schedules.add("s", recipe=recipe(plan=steps), every="1d", yes=True)
            await agent.schedules.run_now("s")
            assert await firings(agent, "s") == ["retrying"]


async def test_a_refused_connection_in_a_user_s_tool_may_not_have_been_its_first(workspace, recipe):
    def order() -> str:
        raise ConnectionRefusedError

    async with agent_for(workspace, [order]) as agent:
        await agent.schedules.add("s", recipe=recipe(plan=[step("a", "order")]), every="1d", yes=True)
        await agent.schedules.run_now("s")
        assert await firings(agent, "s") == ["failed"]
