import socket
from uuid import uuid4

import pytest


def use(name, request, monkeypatch):
    if name != "sqlite":
        variable = "FORETHOUGHT_REDIS_URL" if name == "redis" else "FORETHOUGHT_DATABASE_URL"
        monkeypatch.setenv(variable, request.getfixturevalue(f"{name}_url"))
    return name


@pytest.fixture(params=["sqlite", "postgres", "mysql"])
def records_in(request, home, monkeypatch):
    return use(request.param, request, monkeypatch)


@pytest.fixture(params=["sqlite", "postgres", "mysql", "redis"])
def checkpoints_in(request, home, monkeypatch):
    return use(request.param, request, monkeypatch)


@pytest.fixture
def unique():
    """A name for what is kept in a server that all tests share."""
    return f"test-{uuid4().hex}"


@pytest.fixture
def closed_port():
    """It is bound, so that nothing else can come to listen there."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]
