"""What big results cost in disk and memory: python -m forethought.evals.benchmarks.storage"""

import asyncio
import base64
import json
import multiprocessing
import random
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from forethought import Agent
from forethought.evals.benchmarks.harness import leave_servers_alone, show_ratio

MB = 1_000_000
STEPS = [
    {"id": "all", "tool": "list_files", "args": {"pattern": "*.txt"}},
    {"id": "read", "tool": "read_file", "for_each": "${all.files}", "args": {"path": "${item}"}},
]


@dataclass(frozen=True)
class Growth:
    """In MB, above what a run on no files has left."""

    home: float
    after_deleting: float
    peak_memory: float


async def _grow(folder: Path, files: int) -> Growth:
    def size() -> float:
        return sum(file.stat().st_size for file in (folder / "home").rglob("*") if file.is_file()) / MB

    def peak() -> float:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / MB

    (plan := folder / "plan.json").write_text(json.dumps({"steps": STEPS}), encoding="utf-8")
    async with Agent(workspace=folder, home=folder / "home", memory={"by_meaning": False}) as agent:
        await agent.threads.delete((await agent.run(plan=plan)).thread_id)
        empty, idle = size(), peak()
        for number in range(files):
            # Text that hardly compresses.
            (folder / f"{number}.txt").write_bytes(base64.encodebytes(random.Random(number).randbytes(MB))[:MB])
        assert (await agent.run(thread="big", plan=plan)).status == "done"
        grown, used = size() - empty, peak() - idle
        await agent.threads.delete("big")
        return Growth(grown, size() - empty, used)


def measure(files: int) -> Growth:
    with TemporaryDirectory() as folder:
        return asyncio.run(_grow(Path(folder), files))


if __name__ == "__main__":
    leave_servers_alone()
    for files in (20, 200):
        # A process of its own, since a peak never falls.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as apart:
            growth = apart.submit(measure, files).result()
        show_ratio(f"{files} files of 1 MB, the home's growth / their size", growth.home, files, "MB", 1.5)
        show_ratio("the same, once the thread is deleted", growth.after_deleting, files, "MB", 0.05)
        print(f"peak memory's growth / their size: {growth.peak_memory / files:.3f} ({growth.peak_memory:.0f} MB)")
