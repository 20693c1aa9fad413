import random
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forethought import Agent, InputError, Memory
from forethought.evals.benchmarks.recall import measure
from forethought.memory.search import Search
from forethought.state.memories import MOST_PASSAGES, PASSAGE_CHARACTERS, passages
from tests.execution.kit import agent_for, answer

NOTES = ["Deliveries to Ghent go by rail.", "The cat is called Miso.", "Invoice QX-4471 was paid twice."]


async def remember(agent, texts=NOTES):
    return [await agent.memory.add(text) for text in texts]


async def best(agent, query):
    return [hit.text for hit in await agent.memory.search(query, limit=1)]


def in_another_process(code, *args):
    program = f"import asyncio, sys\nfrom forethought import Agent\nasync def main(agent):\n  {code}\n"
    return subprocess.Popen([sys.executable, "-c", f"{program}asyncio.run(main(Agent()))", *args])


async def test_a_memory_is_found_by_its_meaning_and_by_a_rare_word(workspace, by_meaning):
    async with Agent(workspace=workspace) as agent:
        await remember(agent)
        assert await best(agent, "How do we ship to Belgium?") == NOTES[:1]
        assert await best(agent, "pet") == NOTES[1:2]
        assert await best(agent, "4471") == NOTES[2:]


async def test_one_user_never_finds_lists_or_forgets_anothers(workspace, by_meaning):
    async with Agent(workspace=workspace, user="a") as owner, Agent(workspace=workspace, user="b") as other:
        [secret] = await remember(owner, NOTES[:1])
        await owner.memory.set_preference("style", "concise")
        await remember(other, NOTES[1:2])
        assert await best(owner, "Ghent") == NOTES[:1]
        assert [hit.text for hit in await other.memory.search("Ghent")] == NOTES[1:2]
        assert [memory.text for memory in await other.memory.list()] == NOTES[1:2]
        assert "Ghent" not in await other.memory.export()
        assert await other.memory.profile() == {}
        with pytest.raises(InputError, match="no memory"):
            await other.memory.forget(secret.id)
        await other.memory.forget_all()
        assert await best(owner, "Ghent") == NOTES[:1]


async def test_two_processes_add_at_once_and_one_with_the_index_open_finds_it_all(workspace, by_meaning):
    code = (
        "for n in range(12):\n"
        "    await agent.memory.add(f'Crate {sys.argv[1]}{n} holds pears.')\n"
        "    assert f'{sys.argv[1]}{n} ' in (await agent.memory.search(f'{sys.argv[1]}{n}'))[0].text"
    )
    async with Agent(workspace=workspace) as agent:
        await remember(agent)
        assert await best(agent, "pet") == NOTES[1:2]
        writers = [in_another_process(code, name) for name in "xy"]
        assert [writer.wait() for writer in writers] == [0, 0]
        # No memory has this word, so only the vectors can find them.
        found = await agent.memory.search("fruit", limit=100)
    assert len({hit.text for hit in found if hit.similarity is not None}) == 27


@pytest.mark.parametrize("part", ["", "*/chroma", "*/chroma/chroma.sqlite3", "*/words.db"])
async def test_deleting_indexes_loses_nothing_even_while_they_are_open(workspace, home, by_meaning, part):
    async with Agent(workspace=workspace) as agent:
        await remember(agent)
        await best(agent, "pet")
        [path] = home.glob(f"indexes/{part}".rstrip("/"))
        shutil.rmtree(path) if path.is_dir() else path.unlink()
        assert await best(agent, "pet") == NOTES[1:2]
        assert await best(agent, "4471") == NOTES[2:]


async def test_an_index_of_a_database_that_was_replaced_is_built_again(workspace, home, by_meaning):
    async with Agent(workspace=workspace) as agent:
        await remember(agent)
        await best(agent, "pet")
    for file in home.glob("forethought.db*"):
        file.unlink()
    async with Agent(workspace=workspace) as agent:
        await remember(agent, NOTES[::-1])
        assert await best(agent, "Belgium") == NOTES[:1]
        assert await best(agent, "4471") == NOTES[2:]


@pytest.mark.parametrize("file", ["words.db", "chroma/chroma.sqlite3"])
async def test_a_damaged_index_names_its_cure_and_stops_no_run(workspace, home, by_meaning, file):
    async with Agent(workspace=workspace) as agent:
        await remember(agent)
        await best(agent, "pet")
    next(home.glob(f"indexes/*/{file}")).write_bytes(b"rubbish" * 1000)
    said = []
    async with agent_for(workspace, replies=[answer("Hello.")], notify=said.append) as agent:
        assert (await agent.run("Hello")).status == "done"
        assert "memory reindex" in said[0]
        await agent.memory.reindex()
        assert await best(agent, "pet") == NOTES[1:2]


async def test_forgetting_takes_a_memory_out_of_every_index(workspace, home, by_meaning):
    async with Agent(workspace=workspace) as agent:
        _, cat, _ = await remember(agent)
        await best(agent, "pet")
        assert [gone.id for gone in await agent.memory.forget(cat.id)] == [cat.id]
        assert b"miso" not in next(home.glob("indexes/*/words.db")).read_bytes().lower()
        with sqlite3.connect(next(home.glob("indexes/*/chroma/chroma.sqlite3"))) as chroma:
            keys = [int(key) for (key,) in chroma.execute("SELECT embedding_id FROM embeddings")]
        assert len(keys) == 2 and cat.id not in [key // MOST_PASSAGES for key in keys]
        assert NOTES[1] not in [hit.text for hit in await agent.memory.search("Miso the cat")]
        assert len(await agent.memory.cypher("MATCH (n:Note) RETURN n.name")) == 2


async def test_with_nothing_to_recall_no_index_or_embedding_model_is_loaded(workspace, monkeypatch):
    monkeypatch.setenv("FORETHOUGHT_MEMORY__BY_MEANING", "true")
    code = (
        "from forethought import ScriptedModel as M\n"
        "  agent = Agent(M([M.answer('Hello.')] * 3))\n"
        "  assert await agent.memory.search('anything') == []\n"
        "  for thread, text in zip('abb', ['Hello', 'I live in Ghent.', 'Where do I live?']):\n"
        "    assert (await agent.run(text, thread)).status == 'done'\n"
        "  assert not {'onnxruntime', 'chromadb', 'ladybug'} & set(sys.modules)"
    )
    assert in_another_process(code).wait() == 0


async def test_without_the_embedding_model_keywords_still_find_it_and_the_user_is_told(workspace):
    said = []
    memory = {"by_meaning": True, "embedding_model": str(workspace / "no-model")}
    async with Agent(workspace=workspace, memory=memory, notify=said.append) as agent:
        await remember(agent)
        assert await best(agent, "delivery") == NOTES[:1]
    assert "keyword only" in said[0] and "no-model" in said[0]


@pytest.mark.parametrize(
    "query", ['"cat', "cat OR", "NEAR(cat", "text:cat*", "cat\0", "'; DROP TABLE words; cat", "cat\ud800"]
)
async def test_a_query_is_only_text(workspace, query):
    async with Agent(workspace=workspace) as agent:
        await remember(agent)
        assert await best(agent, query) == NOTES[1:2]


async def test_a_word_that_every_memory_has_finds_the_latest(workspace, monkeypatch):
    monkeypatch.setattr("forethought.memory.index.COMMON", 2)
    async with Agent(workspace=workspace) as agent:
        await remember(agent, [f"Crate {name} is full." for name in ("red", "green", "blue", "grey")])
        assert await best(agent, "full crate") == ["Crate grey is full."]
        assert await best(agent, "green crate") == ["Crate green is full."]


async def test_duplicates_merge_secrets_are_masked_and_bad_input_is_refused(workspace, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "hunter2hunter2")
    async with Agent(workspace=workspace) as agent:
        await remember(agent, ["The key is hunter2hunter2.", "the key  is hunter2hunter2"])
        [kept] = await agent.memory.list()
        assert kept.text == "the key  is [masked]" and len(await agent.memory.history(kept.id)) == 2
        for bad in (agent.memory.add(" "), agent.memory.add("x" * 20_001), agent.memory.search("x", 0)):
            with pytest.raises(InputError):
                await bad


async def test_the_indexes_follow_any_series_of_changes(workspace, by_meaning):
    chance = random.Random(3)
    async with Agent(workspace=workspace) as agent:
        search = Search((await agent._core.records()).memories, agent.settings, print)
        for _ in range(40):
            kept = await agent.memory.list()
            if kept and chance.random() < 0.3:
                await agent.memory.forget(chance.choice(kept).id)
            else:
                await agent.memory.add(f"Crate {chance.randrange(12)}")
            if chance.random() < 0.5:
                index, ids = search.indexes["knowledge"], {memory.id for memory in await agent.memory.list()}
                assert {key // MOST_PASSAGES for key in index.by_keyword("crate", 99)} == ids
                assert {key // MOST_PASSAGES for key in index.by_meaning("crate", 99, search.embedder)} == ids


@given(st.text("ab .?\n", max_size=60), st.integers(1, 80))
def test_passages_are_short_and_lose_no_character(text, times):
    found = passages(Memory(kind="note", text=text * times))
    assert "".join("".join(found).split()) == "".join((text * times).split())
    assert all(len(passage) <= 2 * PASSAGE_CHARACTERS + 1 for passage in found)


async def test_the_message_with_the_answer_is_mostly_in_the_top_five(by_meaning):
    folder = Path(__file__).parents[3] / "shared/data/bfcl-memory"
    if not folder.exists():
        pytest.skip("needs BFCL's memory questions at ../shared/data/bfcl-memory")
    met = (await measure(folder, "notetaker"))["notetaker"]["meaning and keyword"]
    assert len(met) == 25 and sum(met) >= 0.9 * 25


async def test_nonsense_is_related_to_nothing_and_a_turn_s_episode_is_found_among_episodes(workspace, by_meaning):
    async with agent_for(workspace, replies=[answer("Noted.")] * 2) as agent:
        await remember(agent)
        await agent.run("My heron is called Otto.", "t")
        for nonsense in ("xqzzy blorp", "asdfgh", "zzzz 9f8e7d"):
            assert await agent.memory.search(nonsense, 50, related=True) == []
        assert [hit.text for hit in await agent.memory.search("train shipping to Belgium", 50, related=True)] == NOTES[
            :1
        ]
        assert [hit.kind for hit in await agent.memory.search("heron", 50, kind="episode", related=True)] == ["episode"]
