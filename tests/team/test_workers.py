"""Workers in this process, each with a `Team` of its own, as on several machines."""

import asyncio
import json
import time
from contextlib import AsyncExitStack, asynccontextmanager

import pytest

from forethought import Decision, ScriptedModel, ThreadBusy
from forethought.background.worker import end
from forethought.team import queued_driver
from forethought.team.team import Team, work
from tests.background.conftest import until as until_read
from tests.execution.kit import Bank, pending, statuses, step, until
from tests.planning.shop import Script, Shop, get, phases, plan, verdict

NAME = {"key": "to", "input_type": "string", "requirement": "required", "description": "Whom"}


@pytest.fixture
async def teams(postgres_url, home, configure, operators_recipe):
    """Gives a new process's `Team`. The recipe "parent" has a sub-task that pays for each name in a list."""
    operators_recipe("child", parameters=[NAME], plan=[step("p", "pay", {"to": "${params.to}"})])
    steps = [
        step("each", "child", {"to": "${item}"}, for_each=["A", "B", "C"]),
        step("last", "child", {"to": "Z"}, after=["each"]),
    ]
    operators_recipe("parent", sub_recipes=[{"name": "child", "path": "child.yaml"}], plan=steps)

    async def new(tools=(), replies=(), allowed=True, pool=None, **settings):
        pool = {"runs": 1, "takeover_seconds": 5} | (pool or {})
        configure(database_url=postgres_url, memory={"extraction": False}, pool=pool, **settings)
        (home / "policy.yaml").write_text(json.dumps({"rules": [{"action": "allow", "tool": "pay"}] * allowed}))
        return await stack.enter_async_context(Team(ScriptedModel(replies), tools))

    async with AsyncExitStack() as stack:
        yield new


@asynccontextmanager
async def working(*teams):
    stop = asyncio.Event()
    workers = [asyncio.create_task(work(team, stop)) for team in teams]
    try:
        yield stop
    finally:
        await end(workers)


def held_pay(paid, go):
    async def pay(to: str) -> str:
        """Pay someone."""
        paid.append(to)
        await go.wait()
        return "paid"

    return pay


async def test_a_parent_that_waits_for_its_children_holds_no_worker(teams):
    bank = Bank()
    team = await teams(bank.tools)
    # The one place that there is must serve the parent and all four children.
    async with working(team), asyncio.timeout(60):
        result = await (await team.member("ann")).run(recipe="parent")
    assert (result.status, sorted(bank.paid), bank.paid[-1]) == ("done", ["A", "B", "C", "Z"], "Z")
    assert result.usage.steps == 4


async def test_sub_tasks_spread_across_workers(teams):
    go, paid = asyncio.Event(), [[], [], []]
    three = [await teams([held_pay(own, go)]) for own in paid]
    async with working(*three):
        ann = await three[0].member("ann")
        started = await ann.submit(recipe="parent")
        await until(lambda: all(paid))
        assert (await ann.result_of(started.run_id)).status == "running"
        go.set()
        assert (await ann.result_of(started.run_id, 60)).status == "done"


async def test_phases_take_turns_on_the_one_place_that_their_parent_has_left(teams):
    shop, outline = Shop(), phases(("Find", "Find order A1.", []), ("Check", "Check order B2.", ["Find"]))
    script = Script(
        goal=[outline], find=[plan(get("A1")), "Found.", verdict()], check=[plan(get("B2")), "Fine.", verdict()]
    )
    team = await teams(shop.tools, [ScriptedModel.strategy("phases"), *[script] * 7])
    async with working(team), asyncio.timeout(60):
        result = await (await team.member("ann")).run("Do this in two phases: find order A1, then check order B2.")
    assert (result.status, shop.calls, result.usage.model_calls) == ("done", ["get A1", "get B2"], 8)


async def test_a_sub_task_asks_through_its_parent(teams):
    bank = Bank()
    team = await teams(bank.tools, allowed=False)
    async with working(team), asyncio.timeout(90):
        ann = await team.member("ann")
        result = await ann.run(recipe="parent")
        assert pending(result) == {f"each[{number}]:p": "approval" for number in range(3)}
        for _ in range(2):
            result = await ann.resume(result.thread_id, Decision(action="approve"))
    assert (result.status, sorted(bank.paid)) == ("done", ["A", "B", "C", "Z"])


async def test_sub_tasks_on_workers_spend_their_parent_s_budget(teams):
    bank = Bank()
    team = await teams(bank.tools, limits={"steps": 3})
    async with working(team), asyncio.timeout(60):
        result = await (await team.member("ann")).run(recipe="parent")
    assert (result.halt.kind, len(bank.paid)) == ("limit", 3)


async def test_a_cancel_ends_a_parent_with_its_running_and_queued_children(teams):
    paid = []
    team = await teams([held_pay(paid, asyncio.Event())])
    async with working(team):
        ann = await team.member("ann")
        started = await ann.submit(recipe="parent")
        await until(lambda: paid)
        result = await ann.cancel(started.thread_id)
    assert (result.status, len(paid)) == ("cancelled", 1)
    assert {child.status for child in result.plan.steps[0].subtasks} == {"cancelled"}


async def test_a_worker_that_is_told_to_stop_ends_its_run_and_takes_no_other(teams):
    go, paid, stop = asyncio.Event(), [], asyncio.Event()
    team = await teams([held_pay(paid, go)], pool={"drain_seconds": 60})
    ann, worker = await team.member("ann"), asyncio.create_task(work(team, stop))
    first, second = [await ann.submit(recipe="child", params={"to": name}) for name in "AB"]
    await until(lambda: paid)
    stop.set()
    assert not (await asyncio.wait([worker], timeout=0.5))[0]
    go.set()
    await worker
    assert [(await ann.result_of(run.run_id)).status for run in (first, second)] == ["done", "running"]
    assert paid == ["A"]


async def test_a_run_that_a_worker_leaves_is_taken_up_with_its_effect_in_doubt(teams):
    paid = []
    first, second = [await teams([held_pay(paid, asyncio.Event())]) for _ in range(2)]
    started = await (await first.member("ann")).submit(recipe="child", params={"to": "A"})
    async with working(first):
        await until(lambda: paid)
    async with working(second):
        result = await (await second.member("ann")).result_of(started.run_id, 60)
    assert (pending(result), paid) == ({"p": "in_doubt"}, ["A"])


async def test_a_run_whose_job_is_lost_is_found(teams):
    team = await teams(Bank().tools)
    ann = await team.member("ann")
    started = await ann.submit(recipe="child", params={"to": "A"})
    with team.database.write() as connection:
        assert connection.exec_driver_sql("DELETE FROM procrastinate_jobs").rowcount == 1
    async with working(team):
        assert (await ann.result_of(started.run_id, 60)).status == "done"


async def test_a_run_that_keeps_taking_workers_down_is_given_up_and_can_be_resumed(teams, monkeypatch):
    bank = Bank()
    team = await teams(bank.tools)
    async with working(team), asyncio.timeout(60):
        ann = await team.member("ann")
        with monkeypatch.context() as patch:
            patch.setattr(queued_driver, "MOST_TRIES", 0)
            given_up = await ann.run(recipe="child", params={"to": "A"})
        assert (given_up.status, bank.paid) == ("failed", []) and "worker died" in given_up.answer
        assert statuses(await ann.resume(given_up.thread_id)) == {"p": "done"}


async def test_a_schedule_fires_once_however_many_workers_there_are(teams):
    bank = Bank()
    three = [await teams(bank.tools) for _ in range(3)]
    members = [await three[0].member(name) for name in ("ann", "bob", "cy")]
    async with working(*three):
        for member in members:
            await member.schedules.add("rent", recipe="child", params={"to": member.user}, every="1d")
            due = {"next_due": time.time()}
            (await member._core.records()).schedules.change("rent", lambda old, due=due: old.model_copy(update=due))
        for member in members:
            history = await until_read(lambda m=member: m.schedules.history("rent"), lambda h: h and h[0].ended_at)
            assert [firing.status for firing in history] == ["done"]
    assert sorted(bank.paid) == ["ann", "bob", "cy"]


async def test_a_scheduled_run_that_waits_is_approved_by_its_member(teams):
    bank = Bank()
    team = await teams(bank.tools, allowed=False)
    ann = await team.member("ann")
    await ann.schedules.add("rent", recipe="child", params={"to": "A"}, every="1d")
    (await ann._core.records()).schedules.change("rent", lambda old: old.model_copy(update={"next_due": time.time()}))
    async with working(team):
        [waiting] = await until_read(ann.inbox.waiting)
        await ann.resume(waiting.thread_id, Decision(action="approve"))
        await until_read(lambda: ann.schedules.history("rent"), lambda found: found[0].status == "done")
    assert bank.paid == ["A"]


async def test_a_thread_whose_sub_tasks_are_at_work_is_neither_deleted_nor_continued(teams):
    paid = []
    team = await teams([held_pay(paid, asyncio.Event())])
    async with working(team):
        ann = await team.member("ann")
        thread, records = (await ann.submit(recipe="parent")).thread_id, await ann._core.records()
        await until(lambda: paid)
        async with records.hold(thread) as lease:
            records.give_up(lease, "Its worker died.")
        for attempt in (ann.threads.delete(thread), ann.submit("Hi", thread)):
            with pytest.raises(ThreadBusy):
                await attempt
        assert (await ann.cancel(thread)).status == "cancelled"
        await ann.threads.delete(thread)
    assert len(paid) == 1
