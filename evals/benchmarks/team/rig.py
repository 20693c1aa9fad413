"""Starts the real commands on an empty database, and talks to them over HTTP."""

import asyncio
import json
import os
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import psutil
import uvicorn

from forethought.evals.benchmarks.team.outside import TOOLS, Outside
from forethought.state.recipe import merged
from forethought.team import Team

MEMBERS = 10
_SETTINGS = {
    "model": "openai:stub",
    "model_settings": {"context_tokens": 32_000, "format": "json_schema"},
    # So that every run makes its two calls, and no other.
    "memory": {"by_meaning": False, "extraction": False},
    "learning": {"plans": False},
    "team": {"running": 100_000, "requests_per_minute": 1_000_000},
}

Run = dict[str, Any]


class Rig:
    def __init__(self, home: Path, outside: Outside, stack: AsyncExitStack) -> None:
        self.home = home
        self.outside = outside
        self.members: list[httpx.AsyncClient] = []
        self._stack = stack

    def start(self, *arguments: str) -> psutil.Popen:
        variables = {name: value for name, value in os.environ.items() if not name.startswith("FORETHOUGHT_")}
        variables |= {"FORETHOUGHT_HOME": str(self.home), "OPENAI_BASE_URL": "", "OPENAI_API_KEY": ""}
        with (self.home / "log").open("a") as log:
            command = [sys.executable, "-m", "forethought", *arguments]
            process = psutil.Popen(command, cwd=self.home, env=variables, stdin=subprocess.DEVNULL, stderr=log)
        self._stack.callback(_kill, process)
        return process

    async def serve(self, keys: list[str]) -> None:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        self.server = self.start("serve", "--no-worker", "--port", str(port), "--tools", str(self.home / "shop.py"))
        for key in keys:
            headers = {"Authorization": f"Bearer {key}"}
            client = httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=120)
            self.members.append(await self._stack.enter_async_context(client))
        await self.ask(0, "GET", "/health")

    async def ask(self, member: int, method: str, path: str, **options: Any) -> httpx.Response:
        """It tries again for as long as the server or its database is away."""
        while self.server.poll() is None:
            with suppress(httpx.TransportError):
                reply = await self.members[member % len(self.members)].request(method, path, **options)
                if reply.status_code not in (409, 503):
                    return reply.raise_for_status()
            await asyncio.sleep(0.2)
        raise RuntimeError((self.home / "log").read_text(encoding="utf-8"))

    async def submit(self, member: int, request: str) -> Run:
        options = {"json": {"request": request}, "headers": {"Idempotency-Key": request}}
        return dict((await self.ask(member, "POST", "/v1/runs", **options)).json())

    async def rested(self, member: int, run: Run) -> Run:
        while run["status"] == "running":
            run = (await self.ask(member, "GET", f"/v1/runs/{run['run_id']}?wait=30")).json()
        return run

    async def run_all(self, prefix: str, count: int) -> None:
        runs = [await self.submit(number, f"Order {prefix}{number}.") for number in range(count)]
        await self.finish(runs)

    async def finish(self, runs: list[Run]) -> None:
        for number, run in enumerate(runs):
            if (ended := await self.rested(number, run))["status"] != "done":
                raise RuntimeError(f"A run did not go well: {ended}")

    async def gauge(self, name: str) -> float:
        lines = (await self.ask(0, "GET", "/metrics")).text.splitlines()
        return next((float(line.split()[-1]) for line in lines if line.startswith(f"forethought_{name} ")), 0)

    async def until_workers(self, count: int) -> None:
        while await self.gauge("workers") != count:
            await asyncio.sleep(0.2)


@asynccontextmanager
async def rig(
    database_url: str, model_seconds: float, pool: Mapping[str, float], members: int = MEMBERS
) -> AsyncIterator[Rig]:
    async with AsyncExitStack() as stack:
        home, outside = Path(stack.enter_context(TemporaryDirectory())), Outside(model_seconds)
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=1024))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        config = uvicorn.Config(outside.app, log_level="critical", timeout_graceful_shutdown=1, timeout_keep_alive=600)
        server = uvicorn.Server(config)
        stack.push_async_callback(asyncio.wait, [asyncio.create_task(server.serve([listener]))])
        stack.callback(setattr, server, "should_exit", True)
        settings = merged(_SETTINGS, {"database_url": database_url, "base_url": f"{url}/v1", "pool": dict(pool)})
        policy = {"rules": [{"action": "allow", "tool": tool} for tool in ("order", "subtask")]}
        files = {
            "config.yaml": json.dumps(settings),
            "policy.yaml": json.dumps(policy),
            "shop.py": TOOLS.format(url=url),
        }
        for name, text in files.items():
            (home / name).write_text(text, encoding="utf-8")
        with closing(Team(home=home)) as team:
            keys = [team.keys.create(f"member-{number}") for number in range(members)]
        made = Rig(home, outside, stack)
        await made.serve(keys)
        yield made


def _kill(process: psutil.Popen) -> None:
    if process.poll() is None:
        process.kill()
        process.wait()
