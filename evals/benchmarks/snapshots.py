"""What snapshots cost: python -m forethought.evals.benchmarks.snapshots"""

import asyncio
import json
import os
import subprocess
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from forethought import Agent
from forethought.evals.benchmarks.harness import leave_servers_alone, show_ratio
from forethought.storage.database import Database
from forethought.storage.snapshots.store import SnapshotStore, Watch
from forethought.tools.workspace import Workspace

FILES, FILES_IN_A_FOLDER = 10_000, 20
TIMES = 31
STEPS = 500


def git(root: Path, *words: str) -> None:
    settings = ["-c", "user.name=A", "-c", "user.email=a@example.org", "-c", "gc.auto=0"]
    subprocess.run(
        ["git", *settings, *words], cwd=root, env={"PATH": os.environ["PATH"]}, check=True, capture_output=True
    )


def make_repository(root: Path, files: int) -> None:
    for number in range(files):
        folder = root / f"package_{number // 1000}/part_{number // FILES_IN_A_FOLDER}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"module_{number}.py").write_text(f"value = {number}\n" * 100)
    (root / ".gitignore").write_text("__pycache__/\n")
    # Git reads a file again for as long as it has the same second as the index.
    time.sleep(1.1)
    for words in (["init"], ["add", "."], ["commit", "-m", "All"]):
        git(root, *words)


def milliseconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - began)


def unchanged(root: Path, home: Path) -> tuple[float, list[float]]:
    """The very first snapshot. Then the medians of `git status`, and of a run's snapshots before and after a call."""
    with closing(Database(home / "forethought.db")) as database:

        def one_call() -> tuple[float, float]:
            store, id = SnapshotStore(database, "local", Workspace(root, home)), os.urandom(8).hex()
            before = milliseconds(lambda: store.take(id, Watch(id, id, "thread", 0, time.time())))
            return before, milliseconds(lambda: store.take(id, None))

        first = one_call()[0]
        # By turns, so that the machine's load falls on all alike.
        rows = [(milliseconds(lambda: git(root, "status")), *one_call()) for _ in range(TIMES)]
        return first, [median(column) for column in zip(*rows, strict=True)]


async def long_run(root: Path, home: Path, steps: int) -> tuple[float, float]:
    """The milliseconds from one command to the next, early and late. Each edits a file, and replaces another."""
    command = "echo {0} >> log.txt; rm -f new_*.txt; echo {0} > new_{0}.txt"
    chain = [
        {"id": f"s{n}", "tool": "shell", "args": {"command": command.format(n)}, "after": [f"s{n - 1}"] * bool(n)}
        for n in range(steps)
    ]
    (plan := home / "plan.json").write_text(json.dumps({"steps": chain}), encoding="utf-8")
    limits = {"plan_steps": steps, "steps": steps}
    async with Agent(workspace=root, home=home, limits=limits, memory={"by_meaning": False}) as agent:
        result = await agent.run(plan=plan, yes=True)
        assert result.status == "done", result.answer
        times = [event.at for event in await agent.threads.events(result.thread_id) if event.type == "tool.call"]
        assert len(await agent.threads.undo(result.thread_id)) == 2
    span = steps // 10
    return 1000 * (times[span] - times[0]) / span, 1000 * (times[-1] - times[-1 - span]) / span


if __name__ == "__main__":
    leave_servers_alone()
    with TemporaryDirectory() as folder:
        root, home = Path(folder).resolve() / "workspace", Path(folder).resolve() / "home"
        make_repository(root, FILES)
        first, (status, at_start, later) = unchanged(root, home)
        show_ratio(f"a snapshot of {FILES:,} unchanged files / git status", later, status, "ms", 2)
        show_ratio("the same as a run's first, which loads the last one", at_start, status, "ms", 2)
        print(f"the very first snapshot: {first:.0f} ms")
        make_repository(small := root.with_name("small"), FILES // 10)
        early, late = asyncio.run(long_run(small, home, STEPS))
        show_ratio(f"a step among the last tenth of {STEPS} commands / the first tenth", late, early, "ms", 1.5)
