import pytest

from forethought.config.settings import MemorySettings
from forethought.memory.embedder import NoEmbeddings, embedder_named


@pytest.fixture
def by_meaning(home, monkeypatch):
    try:
        embedder_named(MemorySettings().embedding_model)(["hello"])
    except NoEmbeddings as error:
        pytest.skip(f"needs the embedding model, which is downloaded once: {error}")
    monkeypatch.setenv("FORETHOUGHT_MEMORY__BY_MEANING", "true")
