"""The scheduler, start-up and long threads: python -m forethought.evals.benchmarks.core"""

import asyncio
import json
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from forethought import Agent, ScriptedModel, tool
from forethought.evals.benchmarks.harness import leave_servers_alone, show_ratio

# id: (seconds, inputs). In waves this would take 7 s; its critical path is 4 s.
DAG = {
    "a": (0.5, []),
    "b": (3.0, []),
    "c": (2.5, ["a"]),
    "d": (0.25, ["a"]),
    "e": (1.5, ["d"]),
    "f": (0.5, ["b"]),
    "g": (0.5, ["c", "e", "f"]),
}


@tool(effect="read")
async def pause(seconds: float) -> float:
    """Sleep."""
    await asyncio.sleep(seconds)
    return seconds


def _finish(step: str) -> float:
    seconds, inputs = DAG[step]
    return seconds + max(map(_finish, inputs), default=0)


async def uneven_dag(folder: Path) -> None:
    steps = [{"id": id, "tool": "pause", "args": {"seconds": s}, "after": after} for id, (s, after) in DAG.items()]
    (folder / "dag.json").write_text(json.dumps({"steps": steps}), encoding="utf-8")
    times = []
    async with Agent(tools=[pause], workspace=folder, home=folder / "dag") as agent:
        for _ in range(4):
            started = time.perf_counter()
            assert (await agent.run(plan=folder / "dag.json")).status == "done"
            times.append(time.perf_counter() - started)
    # The first run also imports the graph.
    show_ratio("uneven DAG, whole run / critical path", median(times[1:]), _finish("g"), "s", 1.05)


def start_up() -> None:
    def seconds(*arguments: str) -> float:
        started = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        return time.perf_counter() - started

    pairs = [
        (seconds("-m", "forethought", "--help"), seconds("-c", "import forethought.graphs.main")) for _ in range(5)
    ]
    show_ratio("--help / importing the graph", median(p[0] for p in pairs), median(p[1] for p in pairs), "s", 0.2)


async def long_thread(folder: Path) -> None:
    turn = [ScriptedModel.plan(("sum", "calculate", {"expression": "6 * 7"})), "Six times seven is 42. " * 10]
    agents = {
        turns: Agent(ScriptedModel(turn * 250), workspace=folder, home=folder / str(turns)) for turns in (20, 200)
    }
    sizes: dict[int, float] = {}
    times: dict[int, list[float]] = {20: [], 200: []}
    for turns, agent in agents.items():
        for _ in range(turns):
            await agent.run("What is six times seven?", "long")
        with closing(sqlite3.connect(folder / str(turns) / "forethought.db")) as database:
            [(sizes[turns],)] = database.execute(
                "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            )
    # By turns, so that the machine's load falls on both alike.
    for _ in range(15):
        for turns, agent in agents.items():
            started = time.perf_counter()
            assert (await agent.run("What is six times seven?", "long")).status == "done"
            times[turns].append(time.perf_counter() - started)
    for agent in agents.values():
        agent.close()
    show_ratio("storage at 200 turns / at 20", sizes[200] / 1e6, sizes[20] / 1e6, "MB", 12)
    show_ratio("time a turn at 200 turns / at 20", median(times[200]), median(times[20]), "s", 1.5)


if __name__ == "__main__":
    leave_servers_alone()
    with TemporaryDirectory() as temporary:
        asyncio.run(uneven_dag(Path(temporary)))
        start_up()
        asyncio.run(long_thread(Path(temporary)))
