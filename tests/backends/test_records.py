"""What every database must do alike. A test covers much, since each makes a database."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import func, insert, select

from forethought import InputError, ToolError, tool
from forethought.config.loading import load_settings
from forethought.config.team import TeamSettings
from forethought.errors import NotFound, QuotaExceeded
from forethought.memory.profile import read_profile
from forethought.runtime.records import Records
from forethought.state.event import Event
from forethought.state.limits import Usage
from forethought.state.recipe import Recipe
from forethought.storage.database import open_database
from forethought.storage.pending_work import PendingWork
from forethought.storage.runs import check_quotas, note_spending
from forethought.storage.tables import preferences, result_shapes
from forethought.team.keys import Keys
from tests.execution.kit import agent_for, answer, call, plan

pytestmark = pytest.mark.usefixtures("records_in")


@pytest.fixture
def database(records_in, workspace):
    with closing(open_database(load_settings(workspace))) as database:
        yield database


async def test_names_are_exact_and_any_text_is_kept(workspace):
    odd, names = "École 🦉 50%_\\ \0", ["t", "T", "t ", "ť"]
    async with agent_for(workspace, replies=[answer(f"{odd}{name}.") for name in names]) as agent:
        for name in names:
            await agent.run(f"{odd}{name}?", name)
        assert [[turn.answer for turn in await agent.history(name)] for name in names] == [
            [f"{odd}{name}."] for name in names
        ]
        assert [one.thread_id for one in await agent.threads.find("éCOLE 🦉 50%_\\")] == names[::-1]
        assert await agent.threads.find("5%") == []

        long = "🦉" * 20_000
        (workspace / "f").write_bytes(before := b"\xff\0" * 40_000)
        assert (await call(agent, "write_file", path="f", content=long)).status == "done"
        latest = (await agent.threads.find())[0].thread_id
        assert (await agent.history(latest))[0].plan.steps[0].args["content"] == long
        await agent.threads.undo(latest)
        assert (workspace / "f").read_bytes() == before
    async with agent_for(workspace, user="LOCAL") as other:
        assert await other.threads.find() == await other.memory.list() == []
        with pytest.raises(NotFound):
            await other.history("t")


async def test_a_thread_is_learned_from_counted_forked_and_deleted(workspace):
    @tool(effect="read")
    def price(item: str) -> dict:
        """The price of an item."""
        return {"euros": 3}

    @tool(effect="read")
    def stock() -> str:
        """What is in stock."""
        raise ToolError("There is no such list.")

    replies = [plan(("a", "price", {"item": "A17"})), "It costs 3 euros.", "It costs 3 euros."]
    async with agent_for(workspace, [price, stock], replies) as agent:
        await agent.run("What is the price of item A17?", "t")
        reused = await agent.run("What is the price of item B20?", "u")
        assert (reused.usage.model_calls, reused.plan.steps[0].args) == (1, {"item": "B20"})
        await call(agent, "stock")
        await agent.threads.fork("t")
        figures = await agent.statistics()
        assert [run.usage.model_calls for run in figures.runs] == [2, 1, 0]
        assert sorted((one.tool, one.errors) for one in figures.tools) == [("price", 0), ("price", 0), ("stock", 1)]
        assert {"Thread", "Tool", "Episode"} <= {node.label for node in (await agent.memory.graph()).nodes.values()}

        for thread in await agent.threads.find():
            await agent.threads.delete(thread.thread_id)
        assert await agent.memory.list() == [event async for event in agent.events.subscribe(follow=False)] == []


async def test_memories_supersede_each_other_and_are_forgotten(workspace):
    async with agent_for(workspace) as agent:
        first, second = [await agent.memory.add("Deliveries to Ghent go by rail.") for _ in range(2)]
        other = await agent.memory.add("The boiler is serviced in May.")
        assert [one.id for one in await agent.memory.history(first.id)] == [second.id, first.id]
        assert [(hit.id, hit.at) for hit in await agent.memory.search("Ghent")] == [(second.id, second.at)]
        await agent.memory.forget(second.id)
        assert await agent.memory.search("Ghent") == []
        assert await agent.memory.list() == [other]
        await agent.memory.forget_all()
        assert (await agent.memory.add("A new one.")).id > other.id


async def test_a_schedule_has_its_name_to_itself_and_fires_once(workspace, recipe):
    async with agent_for(workspace) as agent:
        file = recipe(plan=[{"id": "now", "tool": "now"}])
        await agent.schedules.add("daily", recipe=file, every="1d")
        with pytest.raises(InputError, match="already"):
            await agent.schedules.add("daily", recipe=file, every="1d")
        records = await agent._core.records()
        duties, seen = PendingWork(records.database), records.schedules.get("daily")
        assert duties.to_start() == set()
        for _ in range(2):
            records.firings.fire(seen, seen.next_due + 86_400, time.time(), "")
        assert duties.to_start() == {"local"}
        [claim] = records.firings.claim(5, lambda schedule: True)
        assert records.firings.change(claim, status="done") and not records.firings.change(claim, status="failed")
        await agent.schedules.run_now("daily")
        assert [firing.status for firing in await agent.schedules.history("daily")] == ["done", "done"]


def test_writes_are_in_turn_and_whole_or_not_at_all(database):
    def count_up(_):
        with database.for_user("ann").write() as connection:
            count = connection.scalar(select(func.count()).select_from(preferences))
            connection.execute(insert(preferences), {"user": "ann", "name": f"{count:02}", "value": ""})

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(count_up, range(30)))
    with pytest.raises(KeyError), database.write() as connection:
        connection.execute(insert(preferences), {"user": "ann", "name": "undone", "value": ""})
        raise KeyError
    assert list(read_profile(database, "ann")) == [f"{count:02}" for count in range(30)]


def test_json_keeps_its_depth_and_order_and_numbers_their_size(database, workspace):
    deep = {"z": "\0", "a": 2**62}
    for _ in range(50):
        deep = {"in": deep}
    with database.write() as connection:
        connection.execute(insert(result_shapes), {"user": "ann", "tool": "t", "shape": deep})
        assert repr(connection.scalar(select(result_shapes.c.shape))) == repr(deep)

    records = Records(load_settings(workspace), "ann", database)
    lease = records.threads.take("t", "A title")
    run = records.begin(lease, Recipe(), usage=Usage(input_tokens=2**31, output_tokens=2**31))
    note_spending(database, "ann", run.usage)
    with database.read() as connection:
        check_quotas(connection, "ann", TeamSettings(tokens_per_day=2**32 + 1))
        with pytest.raises(QuotaExceeded):
            check_quotas(connection, "ann", TeamSettings(tokens_per_day=2**32))
    ended = run.model_copy(update={"status": "done"})
    records.runs.save(lease, ended, [Event(type="node", thread_id="t", run_id=run.id) for _ in range(3)])
    assert records.feed.page(2**62, 10) == ([], 2**62)
    assert records.feed.prune(time.time() + 1, 2**62) == 2
    assert Keys(database).user_of(Keys(database).create("Ann 🦉")) == "Ann 🦉"


@pytest.mark.parametrize("records_in", ["mysql"], indirect=True)
async def test_an_edit_too_large_for_mysql_is_not_made_and_is_no_outage(workspace):
    (workspace / "large").write_bytes(before := random.Random(0).randbytes(20_000_000))
    async with agent_for(workspace) as agent:
        assert "max_allowed_packet" in (await call(agent, "write_file", path="large", content="x")).error
    assert (workspace / "large").read_bytes() == before
