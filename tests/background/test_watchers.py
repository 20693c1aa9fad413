import shutil

import pytest

from forethought import Agent, InputError, ScriptedModel
from tests.background.conftest import until, working
from tests.recipes.test_running import shell


async def paths(agent):
    return sorted(proposal.path for proposal in await agent.inbox.proposals())


async def test_each_new_file_is_proposed_once_and_only_when_it_is_complete(workspace):
    (drop := workspace / "drop").mkdir()
    (drop / "old.txt").write_text("old")
    async with Agent(workspace=workspace) as agent, Agent() as other:
        await agent.watchers.add("notes", drop, "Summarise {path}", pattern="*.txt", settle=0.05)
        (drop / "EARLY.TXT").write_text("It came while no worker ran.")
        async with working(agent, other):
            with (drop / "slow.txt").open("w") as slow:
                print("half", file=slow, flush=True)
                for name in ("table.csv", ".hidden.txt", "quick.txt"):
                    (drop / name).write_text("text")
                await until(lambda: paths(agent), lambda found: "drop/quick.txt" in found)
                assert await paths(agent) == ["drop/EARLY.TXT", "drop/quick.txt"]
            await until(lambda: paths(agent), lambda found: "drop/slow.txt" in found)
        goals = [proposal.goal for proposal in await agent.inbox.proposals()]
        assert goals == [f"Summarise drop/{name}" for name in ("EARLY.TXT", "quick.txt", "slow.txt")]
        assert await agent.threads.find() == []


async def test_a_proposal_runs_once_accepted_and_its_file_s_name_is_untrusted_text(recipe, workspace):
    file, name = recipe(keys=["f"], plan=[shell("a", "cat {{ f }}")]), "a; touch owned.txt"
    policy = {"rules": [{"action": "allow", "tool": "shell"}]}
    async with Agent(ScriptedModel([]), workspace=workspace, policy=policy) as agent:
        await agent.watchers.add("w", workspace, recipe=file, params={"f": "{path}"}, pattern="*.txt", settle=0)
        for written in (name, "b.txt"):
            (workspace / written).write_text("text")
        async with working(agent):
            first, second = await until(agent.inbox.proposals, lambda found: len(found) == 2)
        await agent.inbox.dismiss(second.id)
        text = file.read_text()
        file.write_text("")
        with pytest.raises(InputError):
            await agent.inbox.accept(first.id)
        file.write_text(text)
        [ask] = (await agent.inbox.accept(first.id)).pending
        assert ask.args == {"command": f"cat '{name}'"} and "untrusted" in ask.reason
        with pytest.raises(InputError, match="no proposal"):
            await agent.inbox.accept(first.id)


async def test_a_name_is_new_again_once_its_file_or_its_folder_was_deleted(workspace):
    (drop := workspace / "drop").mkdir()
    async with Agent(workspace=workspace) as agent, working(agent):
        await agent.watchers.add("daily", drop, "File {path}", settle=0.05)
        (drop / "report.txt").write_text("Monday")
        await until(agent.inbox.proposals)
        # Once this is noticed, the worker is listening.
        (drop / "other.txt").write_text("text")
        await until(agent.inbox.proposals, lambda found: len(found) == 2)
        (drop / "report.txt").unlink()
        (drop / "report.txt").write_text("Tuesday")
        await until(agent.inbox.proposals, lambda found: len(found) == 3)
        shutil.rmtree(drop)
        drop.mkdir()
        (drop / "later.txt").write_text("text")
        await until(lambda: paths(agent), lambda found: "drop/later.txt" in found)
