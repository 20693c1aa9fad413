"""A forgotten memory takes what derives from it."""

import asyncio
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from forethought import Agent, ScriptedModel, tool
from forethought.agent.threads import expire_threads
from tests.execution.kit import APPROVE, agent_for, plan
from tests.stored_home.writing import WORKSPACE

CODE = "K4471"
NOTE, ASK, QUOTE = f"The locker code is {CODE}.", "What is the locker code?", f"It is {CODE}."
LOOK_BACK = "What did I tell you about the locker code?"


@tool(effect="read")
def echo(text: str) -> str:
    """Give the text back."""
    return text


def unlock(code: str) -> str:
    """Open the locker."""
    return "Open."


class Talk:
    def __init__(self, agent, model):
        self.agent, self.model, self.memory = agent, model, agent.memory

    async def __call__(self, request, thread, *replies):
        """Gives all that the model was shown."""
        self.model.replies, self.model.prompts = list(replies or ["I cannot say."]), []
        await self.agent.run(request, thread)
        return "\n".join(self.model.prompts)

    async def kept(self):
        memory, learning = self.agent.memory, self.agent.learning
        found = [await memory.list(), await memory.search(CODE), await memory.gaps(True), await memory.export()]
        return str([*found, await learning.plans(), await learning.training_examples()])


@pytest.fixture
async def talk(workspace):
    model = ScriptedModel([])
    async with agent_for(workspace, [echo, unlock], model) as agent:
        yield Talk(agent, model)


@pytest.mark.parametrize("way", ["one", "all", "thread"])
async def test_an_answer_that_quoted_a_note_does_not_bring_it_back(talk, way):
    await talk(NOTE, "told", "Noted.")
    assert CODE in await talk(ASK, "asked", plan(("e", "echo", {"text": CODE})), QUOTE)
    await talk.agent.feedback.give("asked", rating="up")
    await talk("Say it again", "asked", QUOTE)
    assert CODE in await talk(LOOK_BACK, "gap", f"I am not sure, but {CODE}.")
    assert await talk.agent.learning.training_examples() and await talk.memory.gaps()
    [note] = await talk.memory.list("note")

    ways = {"one": lambda: talk.memory.forget(note.id), "all": talk.memory.forget_all}
    await ways.get(way, lambda: talk.agent.threads.delete("told"))()

    assert CODE not in await talk.kept()
    for thread in ("new", "told", "asked", "gap"):
        assert CODE not in await talk(LOOK_BACK, thread)
    search = ScriptedModel.calls(("search_memory", {"query": "locker code"}))
    assert CODE not in await talk("Find it", "searching", search, "Nothing.")
    assert (await talk.agent.history("asked"))[0].answer == QUOTE


async def test_it_is_followed_through_answers_that_drew_only_on_other_answers(talk):
    note = await talk.memory.add(NOTE)
    await talk(ASK, "first", f"The zebra says {CODE}.")
    shown = await talk("What did you say of the zebra?", "second", f"The walrus says {CODE}.")
    assert NOTE not in shown and CODE in shown
    assert CODE in await talk("What did you say of the walrus?", "third", QUOTE)
    gone = await talk.memory.forget(note.id)
    assert {one.thread_id for one in gone} == {None, "first", "second", "third"}
    assert await talk.memory.list() == []


async def test_what_does_not_derive_from_it_stays(talk):
    note = await talk.memory.add(NOTE)
    await talk("Name a colour", "t", "Teal.")
    await talk("Name a fruit", "other", "Quince.")
    assert CODE in await talk(f"My locker is blue. {ASK}", "t", QUOTE)
    await talk.memory.forget(note.id)
    assert {one.text for one in await talk.memory.list()} == {"Name a colour", "Name a fruit", "My locker is blue."}
    await talk("Name a tree", "t", "Larch.")
    await talk.memory.forget((await talk.memory.add("Something else.")).id)
    shown = await talk("And?", "t")
    assert all(text in shown for text in ("Teal.", ASK, "Larch.")) and CODE not in shown


async def test_a_hidden_turn_tells_what_ran_and_its_results_cannot_be_read(talk):
    note = await talk.memory.add(NOTE)
    await talk(ASK, "t", plan(("e", "echo", {"text": CODE})), QUOTE)
    [step] = (await talk.agent.threads.result("t")).plan.steps
    read = ScriptedModel.calls(("read_result", {"result": f"1/{step.id}", "start": 0, "end": 99}))
    await talk("Read it", "t", read, "Done.")
    assert CODE in str((await talk.agent.threads.result("t")).plan.steps[0].result)
    await talk.memory.forget(note.id)
    shown = await talk("Read it", "t", read, "Done.")
    assert "echo (done)" in shown and CODE not in shown


async def test_forks_forget_too_whenever_they_were_made(talk):
    await talk(NOTE, "told", "Noted.")
    await talk.agent.threads.fork("told", name="before")
    await talk("Say it again", "before", QUOTE)
    await talk.memory.forget((await talk.memory.list("note"))[0].id)
    await talk.agent.threads.fork("told", name="after")
    assert CODE not in await talk("And?", "before") + await talk("And?", "after") + str(await talk.memory.list())


async def test_a_run_that_waited_meanwhile_leaves_nothing(talk):
    note = await talk.memory.add(NOTE)
    await talk(ASK, "t", plan(("u", "unlock", {"code": CODE})))
    await talk.memory.forget(note.id)
    talk.model.replies = [QUOTE]
    assert (await talk.agent.resume("t", APPROVE)).answer == QUOTE
    assert CODE not in await talk.kept() + await talk("And?", "t")


async def test_a_sub_task_that_recalled_it_takes_its_parents_answer(talk):
    note = await talk.memory.add(NOTE)
    await talk("Ask a helper", "t", plan(("s", "subtask", {"task": ASK})), QUOTE, QUOTE)
    assert CODE in str(await talk.memory.list("episode"))
    await talk.memory.forget(note.id)
    assert CODE not in await talk.kept() + await talk("And?", "t")


async def test_facts_and_summaries_of_such_turns_go(workspace, configure):
    page = f"The locker {CODE} is run by Acme Freight and it opens early. " * 6
    notes = ScriptedModel([ScriptedModel.facts((f"locker {CODE}", "is run by", "Acme Freight")), f"Said {CODE}."])
    model = ScriptedModel([], note_taker=notes)
    configure(context="tight")
    async with agent_for(workspace, [echo], model) as agent:
        talk = Talk(agent, model)
        note = await agent.memory.add(NOTE)
        await talk(ASK, "t", plan(("e", "echo", {"text": page})), QUOTE)
        for number in range(10):
            await talk(f"Count to {number}?", "t", "No.")
            await agent.memory.settle()
        assert f"Said {CODE}." in await talk("And?", "t") and await agent.memory.list("fact")
        await agent.memory.forget(note.id)
        assert CODE not in await talk("And?", "t") + await talk.kept()


async def test_it_needs_neither_a_detailed_journal_nor_old_events(workspace, configure):
    configure(events={"detail": "minimal", "retention_days": 1e-9})
    model = ScriptedModel([])
    async with agent_for(workspace, replies=model) as agent:
        talk, note = Talk(agent, model), await agent.memory.add(NOTE)
        await talk(ASK, "t", QUOTE)
        assert await agent.events.prune()
        await agent.memory.forget(note.id)
        await talk("Name a tree", "t", "Larch.")
        await agent.events.prune()
        assert CODE not in await talk("And?", "t") + await talk.kept()


async def test_in_a_home_of_release_1(home):
    shutil.copytree(Path(__file__).parents[1] / "stored_home/release_1", home)
    # As that release noted a recall.
    with closing(sqlite3.connect(home / "forethought.db")) as database, database:
        last = "SELECT position, body FROM events WHERE thread_id = 'finished' AND type = 'node' LIMIT 1"
        position, body = database.execute(last).fetchone()
        body = json.dumps(json.loads(body) | {"type": "memory.recalled", "data": {"memories": [4]}})
        database.execute("UPDATE events SET type = 'memory.recalled', body = ? WHERE position = ?", [body, position])
    model = ScriptedModel([])
    async with Agent(model, workspace=WORKSPACE, builtins=False) as agent:
        talk = Talk(agent, model)
        assert {one.id for one in await agent.memory.forget(3)} == {2, 3, 4, 5}
        assert "Ghent" not in await talk("And?", "told") + await talk.kept()
        assert "is for 10" not in await talk("And?", "finished")


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.sampled_from([ASK, LOOK_BACK, "And?", "fork"]), st.sampled_from("abc")), max_size=6))
def test_however_a_model_passed_it_on_no_prompt_has_it_afterwards(workspace, tmp_path_factory, turns):
    async def check(agent):
        async with agent:
            talk, threads = Talk(agent, model), ["a"]
            await talk(NOTE, "a", "Noted.")
            for request, thread in turns:
                if request == "fork":
                    threads.append(await agent.threads.fork(threads[-1]))
                    request, thread = "And?", threads[-1]
                # A model that repeats the code whenever it sees it.
                await talk(request, thread, lambda prompt: QUOTE if CODE in str(prompt) else "No.")
                threads.append(thread)
            await agent.memory.forget((await agent.memory.list("note"))[0].id)
            assert CODE not in await talk.kept()
            for thread in {*threads, "new"}:
                assert CODE not in await talk(LOOK_BACK, thread)

    model = ScriptedModel([])
    asyncio.run(check(agent_for(workspace, replies=model, home=tmp_path_factory.mktemp("home"))))


async def test_a_turns_other_facts_stay_until_what_it_recalled_is_forgotten(workspace):
    page = f"The locker {CODE} is run by Acme Freight and it opens early. " * 6
    facts = ScriptedModel.facts((f"locker {CODE}", "is run by", "Acme Freight"), (f"locker {CODE}", "opens", "early"))
    model = ScriptedModel([], note_taker=ScriptedModel([facts]))
    async with agent_for(workspace, [echo], model) as agent:
        note = await agent.memory.add(NOTE)
        await Talk(agent, model)(ASK, "t", plan(("e", "echo", {"text": page})), QUOTE)
        await agent.memory.settle()
        first, second = await agent.memory.list("fact")
        await agent.memory.forget(first.id)
        assert await agent.memory.list() == [second, note]
        assert await agent.memory.forget(note.id) == [note, second]


async def test_a_learned_plan_that_holds_it_goes(talk):
    note = await talk.memory.add(NOTE)
    await talk(ASK, "t", plan(("e", "echo", {"text": CODE})), QUOTE)
    assert CODE in str(await talk.agent.learning.plans())
    await talk.memory.forget(note.id)
    assert await talk.agent.learning.plans() == []


async def test_a_schedules_later_runs_have_drawn_on_what_an_earlier_one_recalled(talk):
    note = await talk.memory.add(NOTE)
    talk.model.replies = [QUOTE, QUOTE]
    await talk.agent.schedules.add("s", ASK, every="1d")
    await talk.agent.schedules.run_now("s")
    await talk.agent.schedules.update("s", request="Say it again")
    second = await talk.agent.schedules.run_now("s")
    assert CODE in talk.model.prompts[-1] and NOTE not in talk.model.prompts[-1]
    await talk.memory.forget(note.id)
    assert CODE not in await talk("And?", second.thread_id)
    talk.model.replies = ["No."]
    await talk.agent.schedules.run_now("s")
    assert not talk.model.replies and CODE not in talk.model.prompts[-1]


async def test_a_thread_that_expires_takes_nothing_from_one_that_recalled_it(talk):
    await talk(NOTE, "old", "Noted.")
    await talk("Hello there.", "idle", "Hello.")
    await talk(ASK, "t", QUOTE)
    await expire_threads(talk.agent._core, ["old", "idle"])
    assert QUOTE in await talk("And?", "t") and "Hello there" not in await talk.kept()
