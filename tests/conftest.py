import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has a home of its own, and none of the developer's settings."""
    for name in list(os.environ):
        if name.startswith(("FORETHOUGHT_", "OPENAI_", "ANTHROPIC_", "LANGSMITH_", "LANGCHAIN_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("FORETHOUGHT_HOME", str(tmp_path / "home"))
    # Only the tests that ask for the embedding model load it.
    monkeypatch.setenv("FORETHOUGHT_MEMORY__BY_MEANING", "false")
    return tmp_path / "home"


@pytest.fixture
def workspace(tmp_path):
    folder = tmp_path / "workspace"
    folder.mkdir()
    return folder


@pytest.fixture
def penguins():
    path = Path(__file__).parents[2] / "shared/data/tables/penguins.csv"
    if not path.exists():
        pytest.skip("needs the Palmer penguins table at ../shared/data/tables/penguins.csv")
    return path
