"""The real commands, each in a process of its own."""

import asyncio
import json
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from forethought.evals.benchmarks.team.rig import rig
from tests.execution.kit import until
from tests.services import url_of

SERVICES = str(Path(__file__).parents[2] / ".ci" / "services")


@pytest.fixture
def own_postgres():
    """A server that a test may restart. Gives its URL and the command."""
    url_of("postgres")
    # Its own user must be able to reach the folder.
    with TemporaryDirectory(dir="/tmp") as folder:
        subprocess.run([SERVICES, "start", folder, "postgres"], check=True)
        try:
            yield Path(folder, "env").read_text().strip().partition("=")[2], [SERVICES, "restart", folder, "postgres"]
        finally:
            subprocess.run([SERVICES, "stop", folder, "postgres"], check=True)


async def test_runs_outlive_a_paused_worker_a_restart_of_the_database_and_a_killed_worker(own_postgres):
    url, restart = own_postgres
    async with asyncio.timeout(240), rig(url, 2, {"takeover_seconds": 5}, members=1) as team:

        async def until_the_model_is_asked():
            await until(lambda: team.outside.calls_under_way)

        async def events_of(run):
            return (await team.ask(0, "GET", f"/v1/threads/{run['thread_id']}/trace")).json()

        first, run = team.start("worker"), await team.submit(0, "Order A.")
        await until_the_model_is_asked()
        first.suspend()
        second = team.start("worker")
        await team.finish([run])
        first.resume()
        await until(lambda: "has taken over" in (team.home / "log").read_text())
        types = [event["type"] for event in await events_of(run)]
        assert (types.count("run.ended"), types.count("plan"), team.outside.orders) == (1, 1, {"A": 1})

        first.suspend()
        run = await team.submit(0, "Order B.")
        await until_the_model_is_asked()
        second.kill()
        await asyncio.to_thread(subprocess.run, restart, check=True)
        first.resume()
        await team.finish([run])
        assert "taken_over" in json.dumps(await events_of(run))

        run = await team.submit(0, "Order C.")
        await until_the_model_is_asked()
        first.terminate()
        await team.finish([run])
        team.server.terminate()
        assert [await asyncio.to_thread(process.wait) for process in (first, team.server)] == [0, 0]
        assert team.outside.orders == {"A": 1, "B": 1, "C": 1}
