import asyncio
import re
from pathlib import Path

import pytest

from forethought import Agent, InputError, ScriptedModel
from forethought.state.event import EVENT_TYPES

ROOT = Path(__file__).parents[2]


def model(turns=1):
    return ScriptedModel([ScriptedModel.plan(("a", "now", {})), "It is late."] * turns)


async def stored(agent, *args, **options):
    return [event async for event in agent.events.subscribe(*args, follow=False, **options)]


def test_every_type_that_is_recorded_is_listed_and_documented():
    sources = "".join(
        file.read_text() for folder in ("forethought", "nodes", "graphs") for file in (ROOT / folder).rglob("*.py")
    )
    recorded = set(re.findall(r'journal\.(?:record|span)\(\s*"([\w.]+)"', sources))
    documented = re.findall(
        r"^\| (`.*?) \|", (ROOT / "docs/events.md").read_text().partition("## Types")[2].partition("\n## ")[0], re.M
    )
    assert len(recorded) > 20 and recorded <= set(EVENT_TYPES) == set(re.findall(r"`(.*?)`", " ".join(documented)))


async def test_events_are_followed_live_and_replayed_from_any_offset(workspace, monkeypatch):
    monkeypatch.setattr("forethought.agent.events.PAGE", 3)
    async with Agent(model(2), workspace=workspace, learning=False) as agent, Agent() as reader:
        await agent.run("What time is it?", "a")
        live = reader.events.subscribe(types=["run.*"], after=(await stored(reader))[-1].offset)
        first = asyncio.ensure_future(anext(live))
        await agent.run("What time is it?", "b")
        assert [(one.thread_id, one.type) for one in (await first, await anext(live))] == [
            ("b", "run.started"),
            ("b", "run.ended"),
        ]
        await live.aclose()
        everything = await stored(reader)
        assert everything == await agent.threads.events("a") + await agent.threads.events("b")
        assert await stored(reader, after=everything[6].offset) == everything[7:]
        assert [one.data["tool"] for one in await stored(reader, "b", types="tool.call")] == ["now"]
        with pytest.raises(InputError, match=r'Did you mean "run\.ended"'):
            await stored(reader, types=["run.end"])
    async with Agent(user="another") as stranger:
        assert await stored(stranger) == []


@pytest.mark.parametrize(("detail", "has_calls", "has_prompts"), [("full", 1, 1), ("brief", 1, 0), ("minimal", 0, 0)])
async def test_the_detail_setting_says_what_is_stored(workspace, configure, detail, has_calls, has_prompts):
    configure(events={"detail": detail})
    async with Agent(model(), workspace=workspace) as agent:
        await agent.run("What time is it?", "t")
        await agent.feedback.give("t", rating="up")
        events = await stored(agent)
        assert (
            bool(await agent.learning.training_examples()) == any("prompt" in one.data for one in events) == has_prompts
        )
    assert ("model.call" in (types := [one.type for one in events])) == has_calls and "gate.decision" in types


async def test_retention_drops_old_events_but_not_a_waiting_run_s_and_numbers_go_on(workspace, configure):
    replies = [
        ScriptedModel.answer("Hi."),
        ScriptedModel.plan(("a", "shell", {"command": "ls"})),
        ScriptedModel.answer("Hi."),
    ]
    async with Agent(ScriptedModel(replies), workspace=workspace) as agent:
        await agent.run("Hello", "old")
        await agent.run("Run ls", "waits")
        before, waiting = await stored(agent, "old"), await stored(agent, "waits")
        configure(events={"retention_days": 1})
        assert await agent.events.prune() == 0
        configure(events={"retention_days": 1e-9})
        assert await agent.events.prune() == len(before) - 1 and await stored(agent, "waits") == waiting
        await agent.run("Hello", "old")
        assert [one.number for one in await stored(agent, "old")][:2] == [len(before), len(before) + 1]
