"""What every index of meanings must do alike. Qdrant is its client's local mode, and no server."""

import pytest

from forethought import Agent, InputError, ScriptedModel
from forethought.memory import search, vector_servers
from forethought.memory.index import BrokenIndex
from forethought.state.memories import MOST_PASSAGES

MEANINGS = [("boiler", "heating"), ("rail", "train"), ("cat", "pet")]


class Synonyms:
    def __init__(self, name):
        self.name, self.seen = name, []

    def __call__(self, texts):
        self.seen += texts
        spare = [0.01] * len(self.name)
        return [[float(any(word in text for word in words)) for words in MEANINGS] + spare for text in texts]


@pytest.fixture
def embedder(home, monkeypatch):
    monkeypatch.setenv("FORETHOUGHT_MEMORY__BY_MEANING", "true")
    embedder = Synonyms("one")
    monkeypatch.setattr(search, "embedder_named", lambda name: embedder)
    return embedder


@pytest.fixture(params=["embedded", "chroma", "qdrant"])
def vectors_in(request, home, monkeypatch):
    if request.param == "chroma":
        monkeypatch.setenv("FORETHOUGHT_MEMORY__VECTORS_URL", f"chroma+{request.getfixturevalue('chroma_url')}")
    if request.param == "qdrant":
        from qdrant_client import QdrantClient

        client = QdrantClient(":memory:")
        monkeypatch.setenv("FORETHOUGHT_MEMORY__VECTORS_URL", "qdrant+http://127.0.0.1")
        monkeypatch.setattr(vector_servers, "_client", lambda *arguments: client)


async def nearest(agent, query):
    return [hit.id for hit in await agent.memory.search(query) if hit.similarity > 0.9]


async def indexed(agent, embedder):
    """Asks the index, since a search would hide what the record no longer has."""
    index = (await agent.memory._search()).indexes[search.SHELVES[0]]
    return {key // MOST_PASSAGES for key in index._store.search(*embedder(["any"]), 50)}


@pytest.mark.filterwarnings("ignore:Payload indexes have no effect")
async def test_the_index_follows_the_record(vectors_in, embedder, workspace, unique):
    async with Agent(workspace=workspace, user=unique) as ann, Agent(workspace=workspace, user=f"{unique}2") as bob:
        boiler = await ann.memory.add("The boiler is serviced in May. " * 100)
        rail, cat = await ann.memory.add("Deliveries go by rail."), await bob.memory.add("The cat is grey.")
        assert (await nearest(ann, "heating"), await nearest(ann, "pet")) == ([boiler.id], [])
        assert await nearest(bob, "pet") == [cat.id]

        embedder.seen.clear()
        assert (await nearest(ann, "train"), embedder.seen) == ([rail.id], ["train"])
        await ann.memory.forget(boiler.id)
        assert await indexed(ann, embedder) == {rail.id}

        embedder.name = "one with longer vectors"
        assert await nearest(ann, "train") == [rail.id]
        await ann.memory.forget_all()
        assert await indexed(ann, embedder) == set()
        assert await nearest(bob, "pet") == [cat.id]


@pytest.mark.parametrize("kind", ["chroma", "qdrant"])
async def test_a_run_goes_on_while_the_server_is_down(kind, embedder, workspace, closed_port):
    url, told = f"{kind}+http://127.0.0.1:{closed_port}", []
    model = ScriptedModel([ScriptedModel.answer("Hello.")])
    async with Agent(model, workspace=workspace, memory={"vectors_url": url}, notify=told.append) as agent:
        await agent.memory.add("The cat is grey.")
        assert (await agent.run("Hello?")).answer == "Hello."
        with pytest.raises(BrokenIndex):
            await agent.memory.search("pet")
    assert "Check memory.vectors_url" in told[0]


async def test_a_url_with_a_password_is_refused_and_not_shown(embedder, workspace, closed_port):
    url = f"chroma+http://ann:hunter2@127.0.0.1:{closed_port}"
    async with Agent(workspace=workspace, memory={"vectors_url": url}) as agent:
        await agent.memory.add("The cat is grey.")
        with pytest.raises(InputError, match="CHROMA_API_KEY") as refused:
            await agent.memory.search("pet")
    assert "hunter2" not in str(refused.value)
