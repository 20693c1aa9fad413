import asyncio
import socket
from contextlib import AsyncExitStack

import httpx
import pytest

from forethought import ScriptedModel
from forethought.config.yaml_values import write_yaml
from forethought.server.api import app as api
from forethought.team.team import Team


class Client(httpx.AsyncClient):
    async def run(self, request="", **fields):
        reply = await self.post("/v1/runs?wait=60", json={"request": request, **fields})
        assert reply.status_code == 200, reply.text
        return reply.json()

    async def decide(self, run, action, step=None, **fields):
        decisions = [{"step": step or ask["step"], "action": action, **fields} for ask in run["pending"]]
        body = {"decisions": decisions, "as_of": run["as_of"]}
        return await self.post(f"/v1/threads/{run['thread_id']}/resume?wait=60", json=body)


class Served:
    def __init__(self, team, url, stack):
        self.team, self.url, self._stack = team, url, stack

    def client(self, user=None, token=None):
        token = self.team.keys.create(user) if user else token
        client = Client(base_url=self.url, headers={"Authorization": f"Bearer {token}"} if token else {}, timeout=90)
        self._stack.push_async_callback(client.aclose)
        return client


@pytest.fixture
async def serve(configure, monkeypatch):
    """Starts the API and its worker in this process."""
    monkeypatch.setattr(api, "CLOSE_SECONDS", 0.2)

    async def start(replies=(), tools=(), works=True, **settings):
        configure(**{"memory": {"extraction": False}, "pool": {"drain_seconds": 0}} | settings)
        model = replies if isinstance(replies, ScriptedModel) else ScriptedModel(replies)
        team = await stack.enter_async_context(Team(model, tools))
        listener, stop = stack.enter_context(socket.create_server(("127.0.0.1", 0))), asyncio.Event()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        serves = asyncio.create_task(api.serve(team, listener, None, works, stop))
        stack.push_async_callback(lambda: serves)
        stack.callback(stop.set)
        return Served(team, url, stack)

    async with AsyncExitStack() as stack:
        yield start


@pytest.fixture
def operators_recipe(home):
    def write(name, **fields):
        (home / "recipes").mkdir(parents=True, exist_ok=True)
        (home / "recipes" / f"{name}.yaml").write_text(write_yaml({"title": name, "description": "A test"} | fields))

    return write
