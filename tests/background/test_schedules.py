import asyncio
import time

import pytest

from forethought import Agent, Decision, InputError, OutcomeUnknown, ScriptedModel, ThreadBusy, ToolError, tool
from tests.background.conftest import make_due, statuses, until, until_statuses, working
from tests.recipes.test_running import shell
from tests.recipes.test_subtasks import call

plan, answer, approve = ScriptedModel.plan, ScriptedModel.answer, Decision(action="approve")


async def test_two_workers_run_each_due_time_once_with_no_model_call(recipe, workspace):
    file = recipe(
        plan=[shell("a", "echo x >> log")], permissions=[{"tool": "shell", "args": {"command": "echo x >> log"}}]
    )
    async with Agent(workspace=workspace) as one, Agent() as other:
        await one.recipes.grant(await one.recipes.permissions(file))
        await one.schedules.add("tick", recipe=file, every="1s")
        assert not await one.schedules.has_worker()
        async with working(one, other):
            await until(lambda: statuses(one, "tick"), lambda found: found.count("done") >= 2)
            assert await one.schedules.has_worker()
        history = await one.schedules.history("tick")
        done = [await one.threads.result(firing.thread_id) for firing in history if firing.status == "done"]
        assert (
            len({round(firing.due, 1) for firing in history}) == len(history) and not await one.schedules.has_worker()
        )
    assert [result.usage.model_calls for result in done] == [0] * (workspace / "log").read_text().count("x")


async def test_a_schedule_changes_while_the_worker_runs_and_outlives_it(recipe, workspace):
    file = recipe(keys=["x"], plan=[shell("a", "echo {{ x }} >> log")])
    async with Agent(workspace=workspace) as agent, working(agent):
        await agent.schedules.add("s", recipe=file, params={"x": "a"}, cron="0 0 1 1 *", yes=True, missed="skip")
        await make_due(agent, "s")
        await until_statuses(agent, "s", "done")
        changed = await agent.schedules.update("s", params={"x": "b"}, every="1h")
        assert changed.cron is None and changed.next_due < time.time() + 3601
        assert (await agent.schedules.pause("s")).paused and (await agent.schedules.update("s", every="2h")).paused
        assert (await agent.schedules.run_now("s")).status == "done"
        assert not (await agent.schedules.resume("s")).paused
    async with Agent() as agent:
        await make_due(agent, "s", ago=3600)
        async with working(agent):
            await until_statuses(agent, "s", "done", "done", "missed")
        await agent.schedules.remove("s")
        assert await agent.schedules.list() == [] and len(await agent.threads.find()) == 2
    assert (workspace / "log").read_text() == "a\nb\n"


@pytest.mark.parametrize(("failures", "status"), [(2, "done"), (3, "failed")])
async def test_retries_back_off_and_repeat_no_effect(recipe, workspace, failures, status):
    paid, tried = [], []

    def pay() -> str:
        paid.append(1)
        return "paid"

    def report() -> str:
        tried.append(time.time())
        if len(tried) <= failures:
            raise ToolError("The desk is closed.")
        return "told"

    steps = [call("pay"), call("report", after=["pay"], fallback={"tool": "calculate", "args": {"expression": "1/0"}})]
    async with Agent(tools=[pay, report], workspace=workspace) as agent:
        await agent.schedules.add(
            "s",
            recipe=recipe(plan=[*steps, call("now", after=["report"])]),
            every="1d",
            yes=True,
            backoff=0.2,
            retries=2,
        )
        await make_due(agent, "s")
        async with working(agent):
            await until_statuses(agent, "s", status)
        told = [event.type async for event in agent.events.subscribe(types="schedule.*", follow=False)]
    assert (paid, len(tried), told) == ([1], 3, ["schedule.failed"] * (status == "failed"))
    assert tried[1] - tried[0] >= 0.2 and tried[2] - tried[1] >= 0.4


async def test_a_model_s_failed_run_is_retried_and_later_runs_know_its_answer(workspace):
    model = ScriptedModel([RuntimeError("down"), answer("It is 7."), answer("Still 7.")])
    async with Agent(model, workspace=workspace, model_settings={"retries": 0}) as agent:
        await agent.schedules.add(
            "s", "Name the same number as last time", every="1d", backoff=0.01, only_tools=["now"]
        )
        await make_due(agent, "s")
        async with working(agent):
            await until_statuses(agent, "s", "done")
        await agent.schedules.run_now("s")
    assert ["It is 7." in prompt for prompt in model.prompts] == [False, False, True] and "shell(" not in model.prompts[
        0
    ]


@pytest.mark.parametrize(("effect", "at_once"), [("external", False), ("read", True)])
async def test_an_earlier_answer_is_shown_once_it_cannot_make_the_next_run_ask(workspace, effect, at_once):
    @tool(effect=effect)
    def fetch_price() -> str:
        return "cheap"

    replies = [plan(("p", "fetch_price", {})), "It is cheap.", plan(("p", "fetch_price", {})), "Still cheap."]
    model, policy = ScriptedModel(replies), {"rules": [{"action": "allow", "tool": "fetch_*"}]}
    async with Agent(model, [fetch_price], workspace, policy=policy) as agent:
        await agent.schedules.add("s", "How is the price?", every="1d")
        assert [(await agent.schedules.run_now("s")).status for _ in range(2)] == ["done", "done"]
    assert ["It is cheap." in prompt for prompt in model.prompts] == [False, False, at_once, True]


async def test_a_schedule_never_overlaps_itself_and_priority_takes_the_free_place(recipe, workspace, configure):
    configure(pool={"runs": 1})
    order, go_on = [], asyncio.Event()

    @tool(effect="read")
    async def work(name: str) -> str:
        order.append(name)
        await go_on.wait()
        return name

    file = recipe(keys=["x"], plan=[call("work", args={"name": "{{ x }}"})])
    async with Agent(tools=[work], workspace=workspace) as agent, working(agent):
        for name, priority in {"first": 0, "low": -1, "high": 5}.items():
            await agent.schedules.add(name, recipe=file, params={"x": name}, every="1d", priority=priority)
            await make_due(agent, name)
            await until_statuses(agent, name, "running" if name == "first" else "queued")
        await make_due(agent, "first")
        await until_statuses(agent, "first", "running", "skipped")
        with pytest.raises(ThreadBusy, match="never overlaps"):
            await agent.schedules.run_now("first")
        go_on.set()
        await until_statuses(agent, "low", "done")
    assert order == ["first", "high", "low"]


async def test_an_approval_waits_in_the_inbox_holds_no_worker_and_expires(recipe, workspace, configure):
    configure(pool={"runs": 1})
    async with Agent(workspace=workspace) as agent, working(agent):
        await agent.schedules.add("s", recipe=recipe(plan=[shell("a", "echo x >> log")]), every="1d")
        for count in (1, 2):
            await make_due(agent, "s")
            await until_statuses(agent, "s", *["waiting"] * count)
        first, second = await agent.inbox.waiting()
        await agent.resume(second.thread_id, approve)
        await agent.schedules.update("s", approval_timeout=0.01)
        await until_statuses(agent, "s", "expired", "done")
        assert await agent.inbox.waiting() == [] and (await agent.threads.result(first.thread_id)).status == "cancelled"
    assert (workspace / "log").read_text() == "x\n"


async def test_an_approved_run_does_not_overlap_a_later_one(recipe, workspace):
    begun, go_on = asyncio.Event(), asyncio.Event()

    async def work() -> str:
        begun.set()
        await go_on.wait()
        return "worked"

    async with Agent(tools=[work], workspace=workspace) as agent:
        await agent.schedules.add("s", recipe=recipe(plan=[call("work")]), every="1d")
        one, other = [(await agent.schedules.run_now("s")).thread_id for _ in range(2)]
        resumed = asyncio.ensure_future(agent.resume(one, approve))
        await begun.wait()
        for attempt in (agent.resume(other, approve), agent.schedules.run_now("s")):
            with pytest.raises(ThreadBusy):
                await attempt
        go_on.set()
        assert (await resumed).status == (await agent.resume(other, approve)).status == "done"


async def test_a_doubt_is_neither_retried_nor_expired(recipe, workspace):
    def pay() -> str:
        raise OutcomeUnknown("The reply was lost.")

    async with Agent(tools=[pay], workspace=workspace) as agent:
        await agent.schedules.add("s", recipe=recipe(plan=[call("pay")]), every="1d", yes=True, approval_timeout=0.001)
        await agent.schedules.run_now("s")
        assert await statuses(agent, "s") == ["waiting"]


async def test_a_broken_recipe_is_reported_and_a_deleted_thread_does_not_start_again(recipe, workspace):
    file = recipe(plan=[shell("a", "echo x >> log"), shell("b", "false", after=["a"])])
    async with Agent(workspace=workspace) as agent:
        await agent.schedules.add("s", recipe=file, every="1d", yes=True, backoff=0.01, retries=1)
        await agent.threads.delete((await agent.schedules.run_now("s")).thread_id)
        async with working(agent):
            await until_statuses(agent, "s", "cancelled")
            file.write_text("title: [")
            await make_due(agent, "s")
            await until_statuses(agent, "s", "cancelled", "failed")
        broken, deleted = await agent.schedules.history("s")
    assert (
        "not valid YAML" in broken.detail and "deleted" in deleted.detail and (workspace / "log").read_text() == "x\n"
    )


async def test_a_program_s_tools_are_for_its_own_schedules_and_workers(workspace):
    def open_vault() -> str:
        return "open"

    model = ScriptedModel([answer("Hi.")])
    async with Agent(model, [open_vault], workspace) as program, Agent(workspace=workspace) as plain:
        await program.schedules.add("own", "Open the vault", every="1d")
        await plain.schedules.add("other", "Say hi", every="1d")
        with pytest.raises(InputError, match="its own tools or model"):
            await plain.schedules.run_now("own")
        await program.schedules.run_now("other")
    assert "open_vault" not in model.prompts[0]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"name": "taken"}, "already"),
        ({"name": "a b"}, "name: should have 1 to 80"),
        ({"every": None}, "either an interval"),
        ({"every": "often"}, "such as 30s"),
        ({"every": 0.5}, "every"),
        ({"request": " "}, "one of a request"),
        ({"request": "", "recipe": "gone.yaml"}, "does not exist"),
        ({"only_tools": ["shel"]}, 'Did you mean "shell"'),
        ({"limits": {"tokns": 1}}, 'Did you mean "tokens"'),
        ({"retrys": 1}, 'Did you mean "retries"'),
    ],
)
async def test_a_faulty_schedule_is_refused_when_it_is_added(workspace, fields, cause):
    async with Agent(workspace=workspace) as agent:
        await agent.schedules.add("taken", "Hi", every="1h")
        with pytest.raises(InputError, match=cause):
            await agent.schedules.add(**{"name": "s", "request": "Hi", "every": "1h"} | fields)
        assert len(await agent.schedules.list()) == 1


async def test_a_run_whose_machine_slept_is_not_tried_again(recipe, workspace, monkeypatch):
    calls, go_on = [], asyncio.Event()

    async def send() -> str:
        calls.append(1)
        await go_on.wait()
        raise ToolError("No.")

    async with Agent(tools=[send], workspace=workspace) as agent, working(agent):
        await agent.schedules.add("s", recipe=recipe(plan=[call("send")]), every="1d", yes=True, retries=0)
        await make_due(agent, "s")
        await until(lambda: asyncio.sleep(0, calls))
        with monkeypatch.context() as patch:
            # To another process, it looks abandoned.
            patch.setattr("forethought.storage.firings.is_alive", lambda row: False)
            await agent.schedules.history("s")
        go_on.set()
        await until_statuses(agent, "s", "failed")
    assert calls == [1]


async def test_what_a_person_mends_or_interrupts_is_left_to_them(recipe, workspace):
    begun = asyncio.Event()

    @tool(effect="read")
    async def linger() -> str:
        begun.set()
        await asyncio.Event().wait()

    async with Agent(tools=[linger], workspace=workspace) as agent:
        file = recipe(keys=["x"], plan=[shell("a", "test -e {{ x }}")])
        await agent.schedules.add("s", recipe=file, params={"x": "ok"}, every="1d", yes=True, backoff="1h", retries=2)
        failed = await agent.schedules.run_now("s")
        (workspace / "ok").touch()
        assert await statuses(agent, "s") == ["retrying"]
        assert (await agent.resume(failed.thread_id, retry=True)).status == "done"
        assert (await agent.schedules.update("s", recipe=recipe("b.yaml", plan=[call("linger")]))).params == {}
        running = asyncio.ensure_future(agent.schedules.run_now("s"))
        await begun.wait()
        running.cancel()
        await asyncio.wait([running])
        assert await statuses(agent, "s") == ["done", "cancelled"]


async def test_a_run_s_thread_expires_unless_it_is_among_the_last_or_a_person_has_used_it(recipe, workspace):
    file = recipe(plan=[call("now")])
    async with Agent(ScriptedModel(["Hello."]), workspace=workspace) as agent:
        assert (await agent.schedules.add("long", recipe=file, every="1d")).keep == 30 * 86_400
        await agent.schedules.add("s", recipe=file, every="1d", keep=0.001)
        young = [(await agent.schedules.run_now("long")).thread_id for _ in range(4)]
        old, named, rated, continued, *last = [(await agent.schedules.run_now("s")).thread_id for _ in range(7)]
        await agent.threads.rename(named, "Mine")
        await agent.feedback.give(rated, rating="up")
        await agent.run("Hello.", continued)
        async with working(agent):
            left = await until(agent.threads.find, lambda found: old not in {one.thread_id for one in found})
        assert {one.thread_id for one in left} == {*young, named, rated, continued, *last}


async def test_a_run_that_comes_to_wait_after_its_schedule_was_removed_is_cancelled(recipe, workspace):
    async def remove() -> str:
        await agent.schedules.remove("s")
        return "x"

    file = recipe(plan=[call("remove"), shell("a", "echo ${remove} >> log")])
    async with Agent(tools=[tool(effect="read")(remove)], workspace=workspace) as agent:
        await agent.schedules.add("s", recipe=file, every="1d")
        thread = (await agent.schedules.run_now("s")).thread_id
        assert (await agent.threads.result(thread)).status == "cancelled"


async def test_the_last_run_of_a_failing_schedule_is_not_hidden_by_the_times_that_it_skips(recipe, workspace):
    async with Agent(workspace=workspace) as agent:
        await agent.schedules.add("s", recipe=recipe(plan=[call("read_file", args={"path": "no"})]), every="1d")
        await agent.schedules.run_now("s")
        async with working(agent):
            await make_due(agent, "s")
            await until_statuses(agent, "s", "retrying", "skipped")
        assert (await agent.schedules.last_run("s")).status == "retrying"


async def test_a_waiting_fork_is_told_what_its_source_did_before_that_expires(recipe, workspace):
    async with Agent(workspace=workspace) as agent:
        await agent.schedules.add("s", recipe=recipe(plan=[shell("a", "echo x >> log")]), every="1d", keep=0.001)
        source = (await agent.schedules.run_now("s")).thread_id
        fork = await agent.threads.fork(source)
        await agent.resume(source, approve)
        await agent.schedules.remove("s")
        async with working(agent):
            await until(agent.threads.find, lambda found: len(found) == 1)
        assert "has already done this" in (await agent.threads.result(fork)).pending[0].reason
