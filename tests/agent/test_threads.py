import json
import sqlite3
from contextlib import closing

import pytest

from forethought import Decision, InputError, ScriptedModel
from tests.execution.kit import ALLOW, APPROVE, Bank, agent_for, allowing, answer, pending, plan, plan_file, step
from tests.execution.processes import forethought

PAY = plan(("pay", "pay", {"to": "ann"}))


async def test_threads_are_listed_latest_first_and_found_by_what_was_said(workspace):
    async with agent_for(
        workspace, replies=[answer("Hi."), answer("Hello."), answer("The École is 100% open.")]
    ) as agent:
        for request, thread in (("Hello", "first"), ("Greet Bob", "second"), ("Is it open?", "first")):
            await agent.run(request, thread)
        await agent.threads.rename("second", "Manners")

        async def found(search):
            return [thread.thread_id for thread in await agent.threads.find(search)]

        assert await found("") == ["first", "second"]
        assert await found("école") == await found("%") == ["first"]
        assert await found("bob") == await found("manners") == ["second"]


async def test_one_user_cannot_see_or_touch_another_s_thread(workspace):
    async with agent_for(workspace, Bank().tools, [PAY], user="ann") as agent:
        await agent.run("Pay Ann.", "t")
    async with agent_for(workspace, Bank().tools, user="bob") as agent:
        threads = agent.threads
        assert await threads.find() == []
        for action in (agent.resume, agent.cancel, threads.export, threads.fork, threads.delete, threads.undo):
            with pytest.raises(InputError, match="no thread"):
                await action("t")


@pytest.mark.parametrize("thread", ["", "a\nb", "x" * 201, "\udcff"])
async def test_an_unusable_thread_id_is_refused(workspace, thread):
    async with agent_for(workspace) as agent:
        for attempt in (agent.run("Hello.", thread), agent.threads.result(thread)):
            with pytest.raises(InputError, match="thread id"):
                await attempt


async def test_a_fork_has_the_history_up_to_its_turn_and_leaves_its_source_alone(workspace):
    model = ScriptedModel([answer("Noted."), answer("Noted."), answer("Red.")])
    async with agent_for(workspace, replies=model) as agent:
        await agent.run("I like crimson.", "t")
        await agent.run("I like turquoise.", "t")
        result = await agent.run("What do I like?", await agent.threads.fork("t", turn=1))
        assert (result.turn, len(await agent.history("t"))) == (2, 2)
        with pytest.raises(InputError, match="already"):
            await agent.threads.fork("t", name=result.thread_id)
    assert "crimson" in model.prompts[-1]
    assert "turquoise" not in model.prompts[-1]


async def test_a_fork_from_before_a_payment_knows_of_it_and_so_does_a_fork_of_that_fork(workspace):
    bank = Bank()
    async with agent_for(
        workspace, bank.tools, [answer("Hi."), PAY, "Paid.", PAY, PAY], policy=allowing("pay")
    ) as agent:
        await agent.run("Hello.", "t")
        await agent.run("Pay Ann.", "t")
        child = await agent.threads.fork("t", turn=1)
        for fork in (await agent.threads.fork(child), child):
            assert [ask.rule for ask in (await agent.run("Pay Ann.", fork)).pending] == ["repeated-effect"]
    assert bank.paid == ["ann"]


async def test_a_fork_inherits_no_grant(workspace):
    bank = Bank()
    async with agent_for(workspace, bank.tools, [PAY, "Paid.", plan(("pay", "pay", {"to": "bob"}))]) as agent:
        await agent.run("Pay Ann.", "t")
        await agent.resume("t", ALLOW)
        assert pending(await agent.run("Pay Bob.", await agent.threads.fork("t"))) == {"pay": "approval"}


@pytest.mark.parametrize("yes", [False, True])
async def test_a_fork_of_a_waiting_run_keeps_finished_steps_and_asks_anew_for_what_was_approved(workspace, yes):
    steps = [step("look", "look", {"at": "x"}), step("ask", "ask_user", {"question": "Now?"}, after=["look"])]
    bank, path = Bank(), plan_file(workspace, *steps, step("pay", "pay", {"to": "ann"}, after=["ask"]))
    async with agent_for(workspace, bank.tools) as agent:
        await agent.run(thread="t", plan=path, yes=yes)
        await agent.resume("t", *([] if yes else [APPROVE]))
        fork = await agent.threads.fork("t")
        assert pending(await agent.resume(fork, Decision(action="answer", text="Yes."))) == {"pay": "approval"}
        assert (await agent.resume(fork, APPROVE)).status == "done"
        assert pending(await agent.threads.result("t")) == {"ask": "question"}
    assert (bank.looked, bank.paid) == (["x"], ["ann"])


async def test_a_fork_of_a_run_that_a_limit_stopped_has_nothing_pending(workspace):
    async with agent_for(workspace, Bank("hang").tools, limits={"run_seconds": 0.2}) as agent:
        await agent.run(thread="t", plan=plan_file(workspace, step("pay", "pay", {"to": "ann"})), yes=True)
        result = await agent.threads.result(await agent.threads.fork("t"))
    assert (result.status, result.pending, result.plan.steps[0].status) == ("failed", [], "in_doubt")


async def test_a_blocked_request_does_not_reach_the_model_by_way_of_a_fork(workspace):
    model = ScriptedModel([answer("Hi.")])
    policy = {"text": [{"name": "embargo", "pattern": "heron", "action": "block", "where": ["request"]}]}
    async with agent_for(workspace, replies=model, policy=policy) as agent:
        await agent.run("Tell me about heron.", "t")
        await agent.run("Hello.", await agent.threads.fork("t"))
    assert "heron" not in model.prompts[0]


async def test_an_export_is_json_with_every_turn_and_event(workspace):
    async with agent_for(workspace, Bank().tools, [PAY, "Paid.", answer("Bye.")]) as agent:
        await agent.run("Pay Ann.", "t", yes=True)
        await agent.run("Bye.", "t")
        exported = await agent.threads.export("t")
    assert json.loads(json.dumps(exported)) == forethought(workspace, "threads", "export", "t").json
    assert [turn["answer"] for turn in exported["turns"]] == ["Paid.", "Bye."]
    assert [event["number"] for event in exported["events"]] == list(range(1, len(exported["events"]) + 1))


async def test_deleting_a_thread_leaves_no_row_of_it_and_spares_its_fork(workspace, home):
    async with agent_for(workspace, Bank().tools, [PAY, "Paid."]) as agent:
        await agent.run("Pay Ann.", "doomed")
        await agent.resume("doomed", ALLOW)
        fork = await agent.threads.fork("doomed")
        await agent.threads.delete("doomed")
        assert (await agent.threads.result(fork)).answer == "Paid."
        await agent.threads.delete(fork)
    with closing(sqlite3.connect(home / "forethought.db")) as database:
        assert [line for line in database.iterdump() if "doomed" in line or "Pay Ann" in line] == []
