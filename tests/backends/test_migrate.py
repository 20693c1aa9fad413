from contextlib import closing

import pytest
from sqlalchemy import make_url
from sqlalchemy.exc import IntegrityError

from forethought import Agent, Decision, OutcomeUnknown
from forethought.config.loading import load_settings
from forethought.runtime.records import Records
from forethought.storage import moving
from forethought.storage.database import Database, locate
from tests.execution.kit import APPROVE, Bank, agent_for, pending, plan
from tests.execution.processes import forethought
from tests.recipes.test_running import shell
from tests.recipes.test_subtasks import call, subs

NOW = [{"id": "now", "tool": "now"}]


async def everything(agent):
    threads = await agent.threads.find()
    turns = [await agent.history(thread.thread_id) for thread in threads]
    events = [event async for event in agent.events.subscribe(follow=False)]
    return threads, turns, events, await agent.memory.list(), await agent.schedules.list()


async def test_a_home_moves_and_its_runs_go_on_only_in_postgresql(workspace, recipe, postgres_url, monkeypatch):
    bank = Bank(OutcomeUnknown("No reply."))
    replies = [plan(("who", "look", {"at": name}), ("pay", "pay", {"to": "${who}"})) for name in ("ann", "bob")]
    recipe("child.yaml", plan=[shell("add", "echo once >> log")])
    async with agent_for(workspace, bank.tools, replies, learning=False) as old:
        await old.run(recipe=recipe("now.yaml", plan=NOW), thread="finished")
        assert pending(await old.run("Pay Ann.", "doubted", yes=True)) == {"pay": "in_doubt"}
        assert pending(await old.run("Pay Bob.", "waiting")) == {"pay": "approval"}
        await old.run(recipe=recipe(plan=[call("child")], sub_recipes=subs("child")), thread="parent")
        await old.schedules.add("daily", recipe=workspace / "now.yaml", every="1d")
        note = await old.memory.add("Deliveries to Ghent go by rail.")
        await old.memory.forget((forgotten := await old.memory.add("The cat is grey.")).id)
        before = await everything(old)

        moved = forethought(workspace, "migrate", "--to", postgres_url)
        assert moved.code == 0 and "threads: 5" in moved.stderr
        assert make_url(postgres_url).password not in moved.stderr
        with pytest.raises(IntegrityError, match="have moved"):
            await old.resume("waiting", APPROVE)
    refused = forethought(workspace, "resume", "parent", "--approve")
    assert refused.code == 2 and "have moved to postgresql://127.0.0.1" in refused.stderr

    monkeypatch.setenv("FORETHOUGHT_DATABASE_URL", postgres_url)
    async with agent_for(workspace, bank.tools, ["Paid Bob.", "Paid Ann."]) as new:
        assert await everything(new) == before
        assert (await new.resume("waiting", APPROVE)).answer == "Paid Bob."
        assert (await new.resume("doubted", Decision(action="answer", text="It did."))).answer == "Paid Ann."
        assert (await new.resume("parent", APPROVE)).status == "done"
        assert (bank.looked, bank.paid, (workspace / "log").read_text()) == (["ann", "bob"], ["ann", "bob"], "once\n")
        assert (await new.memory.search("Ghent"))[0].id == note.id
        assert (await new.memory.add("A new one.")).id > forgotten.id
        assert (await new.schedules.run_now("daily")).status == "done"

        before = await everything(new)
        again = forethought(workspace, "migrate", "--to", postgres_url)
        assert again.code == 0 and "already" in again.stderr
        assert await everything(new) == before


async def test_a_move_that_is_refused_or_fails_leaves_the_home_in_use(
    workspace, home, recipe, postgres_url, monkeypatch
):
    def refusal():
        done = forethought(workspace, "migrate", "--to", postgres_url)
        assert done.code == 2
        return done.stderr

    assert "nothing to move" in refusal()
    async with Agent(workspace=workspace) as agent:
        await agent.run(recipe=recipe(plan=NOW), thread="t")
        records = await agent._core.records()
        records.schedules.report_alive("worker", for_everyone=False)
        assert "Stop it" in refusal()
        records.schedules.report_gone("worker")

        with closing(Database(locate(home, postgres_url))) as target:
            monkeypatch.setattr(moving, "_copy_checkpoint", lambda *arguments: 1 / 0)
            with pytest.raises(ZeroDivisionError):
                moving.move(records.database, target)
            theirs = Records(load_settings(workspace), "local", target)
            assert theirs.threads.find() == []
            theirs.threads.take("theirs", "A title")
        assert "already has threads" in refusal()
    assert forethought(workspace, "run", "--recipe", workspace / "recipe.yaml", "--thread", "t").code == 0


async def test_a_move_that_was_killed_is_finished_by_the_same_command(workspace, home, recipe, postgres_url):
    async with Agent(workspace=workspace) as agent:
        await agent.run(recipe=recipe(plan=NOW), thread="t")
        with closing(Database(locate(home, postgres_url))) as target:
            moving._retire((await agent._core.records()).database, target.name)
    assert "threads: 1" in forethought(workspace, "migrate", "--to", postgres_url).stderr


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("mysql://ann:hunter2@127.0.0.1:{}/db", "a URL of PostgreSQL"),
        ("postgresql://ann:hunter2@127.0.0.1:{}", "HOST/NAME"),
        ("postgresql://ann:hunter2@127.0.0.1:{}/db", "Check --to"),
    ],
)
def test_a_bad_url_is_refused(workspace, home, closed_port, url, message):
    Database(locate(home, None)).close()
    done = forethought(workspace, "migrate", "--to", url.format(closed_port))
    assert done.code == 2 and message in done.stderr and "hunter2" not in done.stderr
