"""A worker's memory, threads and open files after 1,000 scheduled runs, against the same after the first 100.

The worker is the real command in a process of its own. Each run is a recipe that starts a shell, calls a sub-recipe and
writes a file.
"""

import asyncio
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

from forethought import Agent
from forethought.evals.benchmarks.harness import leave_servers_alone, show_ratio

SCHEDULES = 4
# Each figure is the median over so many runs, since it moves with what is under way.
WINDOW = 0.02

_CHILD = """\
title: Child
description: Adds up
plan: [{id: sum, tool: calculate, args: {expression: 1 + 1}}]
"""
_PARENT = """\
title: Parent
description: Writes a note
sub_recipes: [{name: child, path: child.yaml}]
plan:
  - {id: when, tool: shell, args: {command: date}}
  - {id: child, tool: child}
  - {id: note, tool: write_file, args: {path: note.txt, content: "${when.stdout} ${child.answer}"}}
permissions:
  - {tool: shell, args: {command: date}}
  - {tool: write_file, args: {path: note.txt}, untrusted: [content]}
"""

Figures = tuple[float, float, float]


async def measure(runs: int) -> list[Figures]:
    """Megabytes, threads and open files, after each scheduled run."""
    with TemporaryDirectory() as folder:
        home, workspace = Path(folder, "home"), Path(folder, "work")
        workspace.mkdir()
        (workspace / "child.yaml").write_text(_CHILD, encoding="utf-8")
        (recipe := workspace / "parent.yaml").write_text(_PARENT, encoding="utf-8")
        async with Agent(workspace=workspace, home=home) as agent:
            await agent.recipes.grant(await agent.recipes.permissions(recipe))
            for number in range(SCHEDULES):
                await agent.schedules.add(f"s{number}", recipe=recipe, every=1)
            environment = {**psutil.Process().environ(), "FORETHOUGHT_HOME": str(home)}
            command = [sys.executable, "-m", "forethought", "worker"]
            with psutil.Popen(command, cwd=workspace, env=environment, stderr=subprocess.DEVNULL) as worker:
                try:
                    return await _sample(agent, worker, runs)
                finally:
                    worker.terminate()


async def _sample(agent: Agent, worker: psutil.Process, runs: int) -> list[Figures]:
    figures: list[Figures] = []
    async for event in agent.events.subscribe(types=["run.ended", "run.waiting"]):
        if event.data.get("status") != "done":
            raise RuntimeError(f"A run did not go well: {event.data}")
        if "~" not in event.thread_id:
            figures.append((worker.memory_info().rss / 1e6, worker.num_threads(), worker.num_fds()))
        if len(figures) == runs:
            break
    return figures


if __name__ == "__main__":
    leave_servers_alone()
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    samples, early, width = asyncio.run(measure(count)), count // 10, max(int(count * WINDOW), 1)
    for place, (name, unit) in enumerate([("memory", "MB"), ("threads", ""), ("open files", "")]):
        last, first = (median(one[place] for one in samples[end - width : end]) for end in (count, early))
        show_ratio(f"{name} after {count:,} runs / after {early:,}", last, first, unit, 1.1)
