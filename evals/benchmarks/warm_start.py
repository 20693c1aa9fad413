"""A second command on the local model, to its first token: python -m forethought.evals.benchmarks.warm_start"""

import asyncio
import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from forethought import Agent
from forethought.evals.benchmarks.harness import leave_servers_alone, show_ratio

COMMAND = (sys.executable, "-m", "forethought")
# The first states a fact, so that a call to take notes comes between the two.
REQUESTS = ("My sister Ines lives in Lyon. What is 17 times 23?", "What is the capital of Portugal?")
# What llama-server logs at the end of each reply: the prompt's uncached tokens, and the time since the first token.
TIMINGS = re.compile(r"prompt eval time =.*?/ *(\d+) tokens.*\n.* eval time = *([\d.]+) ms")


@dataclass(frozen=True)
class Start:
    seconds: float
    tokens_read: int
    calls: int


def replies(folder: Path) -> list[tuple[str, str]]:
    return [found for log in folder.glob("*/*/server.log") for found in TIMINGS.findall(log.read_text("latin-1"))]


def time_run(request: str, folder: Path) -> Start:
    """No command shows a plan's first token, so its moment is worked out from the server's log."""
    earlier, started = len(replies(folder)), time.perf_counter()
    with subprocess.Popen([*COMMAND, "run", request], cwd=folder / "workspace", stdin=subprocess.DEVNULL) as run:
        while len(replies(folder)) == earlier and run.poll() is None:
            time.sleep(0.02)
        replied = time.perf_counter() - started
    if not (new := replies(folder)[earlier:]):
        raise SystemExit("The server's log has no timings of this run.")
    tokens, writing_ms = new[0]
    return Start(replied - float(writing_ms) / 1000, int(tokens), len(new))


async def model_obstacle(folder: Path) -> str | None:
    async with Agent(workspace=folder / "workspace", home=folder / "other-home") as agent:
        return await agent.setup.model_obstacle()


def main() -> None:
    # With a TMPDIR of its own, it gets a fresh server and leaves the user's alone. The path must be short.
    with TemporaryDirectory(dir="/tmp") as temporary:
        folder = Path(temporary)
        (folder / "workspace").mkdir()
        os.environ |= {"TMPDIR": temporary, "FORETHOUGHT_HOME": str(folder / "home"), "FORETHOUGHT_MODEL": "local"}
        os.environ["FORETHOUGHT_MODEL_SETTINGS__KEEP_WARM_SECONDS"] = "600"
        if obstacle := asyncio.run(model_obstacle(folder)):
            raise SystemExit(f"{obstacle} Run one request first, so that the preparation is not timed.")
        try:
            first, second = (time_run(request, folder) for request in REQUESTS)
        finally:
            subprocess.run([*COMMAND, "local", "stop"], cwd=folder / "workspace")
    for name, start in (("first", first), ("second", second)):
        print(f"{name} run: {start.tokens_read} tokens read before the first was written; model calls: {start.calls}")
    show_ratio("second run / first, to the first token", second.seconds, first.seconds, "s", 0.25)


if __name__ == "__main__":
    leave_servers_alone()
    main()
