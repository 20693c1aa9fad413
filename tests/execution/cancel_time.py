"""Measures `forethought cancel`, from its launch until it has returned and the commands are dead. It is not a test.

python -m tests.execution.cancel_time
"""

import asyncio
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from forethought import Agent
from tests.execution.kit import plan_file, step
from tests.execution.processes import wait_for, working_in

COMMAND = [sys.executable, "-m", "forethought"]
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def measure(workspace):
    path = plan_file(workspace, step("long", "shell", {"command": "sleep 600 & touch up; wait"}))
    for way in ("the command", "Agent.cancel"):
        thread = f"{workspace.name} {way}"
        words = ["run", "--plan", path, "--workspace", workspace, "--thread", thread, "--yes"]
        with subprocess.Popen([*COMMAND, *words], **QUIET):
            wait_for((workspace / "up").exists)
            (workspace / "up").unlink()
            agent, started, used = Agent(), time.monotonic(), os.times()
            if way == "the command":
                subprocess.run([*COMMAND, "cancel", thread], check=True, **QUIET)
                yield "the command's processor time", sum(os.times()[2:4]) - sum(used[2:4])
            else:
                asyncio.run(agent.cancel(thread))
            wait_for(lambda: not working_in(workspace))
            yield way, time.monotonic() - started
        agent.close()


if __name__ == "__main__":
    seconds = {}
    with TemporaryDirectory() as folder:
        os.environ["FORETHOUGHT_HOME"] = f"{folder}/home"
        for number in range(7):
            (workspace := Path(folder, str(number)).resolve()).mkdir()
            for way, taken in measure(workspace):
                seconds.setdefault(way, []).append(taken)
    for way, taken in seconds.items():
        print(f"{way}: median {median(taken):.2f} s, longest {max(taken):.2f} s")
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
