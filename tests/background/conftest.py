import asyncio
import time
from contextlib import asynccontextmanager

import pytest

from forethought.background import worker
from tests.execution.processes import PATIENCE


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr(worker, "POLL_SECONDS", 0.02)
    monkeypatch.setattr(worker, "SECONDS_BETWEEN", dict.fromkeys(worker.SECONDS_BETWEEN, 0.05))


@asynccontextmanager
async def working(*agents):
    stop = asyncio.Event()
    workers = asyncio.gather(*(agent.schedules.work(stop) for agent in agents))
    try:
        yield
    finally:
        stop.set()
        await workers


async def until(read, holds=bool):
    deadline = time.monotonic() + PATIENCE
    while not holds(value := await read()):
        assert time.monotonic() < deadline, value
        await asyncio.sleep(0.02)
    return value


async def statuses(agent, name):
    """Oldest first."""
    return [firing.status for firing in reversed(await agent.schedules.history(name))]


async def until_statuses(agent, name, *expected):
    await until(lambda: statuses(agent, name), lambda found: found == list(expected))


async def make_due(agent, name, ago=0.0):
    """As if the time had come."""
    store = (await agent._core.records()).schedules
    store.change(name, lambda old: old.model_copy(update={"next_due": time.time() - ago}))
