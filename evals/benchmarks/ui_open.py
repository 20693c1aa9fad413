"""Opening a long thread in the app: python -m forethought.evals.benchmarks.ui_open"""

import asyncio
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from playwright.sync_api import Browser, sync_playwright

from forethought import Agent, ScriptedModel
from forethought.evals.benchmarks.harness import leave_servers_alone, show_ratio

SHORT, LONG = 10, 200
OPENINGS = 9
TURN = [ScriptedModel.plan(("sum", "calculate", {"expression": "6 * 7"})), "Six times seven is 42. " * 10]


async def write_threads(folder: Path) -> None:
    async with Agent(ScriptedModel(TURN * (SHORT + LONG)), workspace=folder, home=folder / "home") as agent:
        for turns in (SHORT, LONG):
            for number in range(1, turns + 1):
                assert (await agent.run(f"Turn {number}: what is six times seven?", str(turns))).status == "done"


@contextmanager
def served(folder: Path) -> Iterator[str]:
    command = [sys.executable, "-m", "forethought", "ui", "--port", "0", "--no-browser"]
    environment = os.environ | {"FORETHOUGHT_HOME": str(folder / "home")}
    with subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            said = ""
            for line in server.stderr or []:
                said += line
                if address := re.search(r"is at (http://\S+)", line):
                    yield address[1]
                    return
            raise SystemExit(f"The app did not start: {said}")
        finally:
            server.terminate()


def seconds_to_open(browser: Browser, address: str, turns: int) -> float:
    """In a browser with nothing cached, until the last turn, its buttons and its plan are drawn."""
    with browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(120_000)
        started = time.perf_counter()
        page.goto(f"{address}&thread={turns}")
        page.locator("[class*='st-key-turn-']", has_text=f"Turn {turns}:").get_by_text("Fork here").wait_for()
        page.locator(".ft-step").wait_for()
        return time.perf_counter() - started


def main() -> None:
    with TemporaryDirectory() as temporary:
        asyncio.run(write_threads(Path(temporary)))
        with served(Path(temporary)) as address, sync_playwright() as playwright:
            installed = shutil.which("chromium") or shutil.which("chromium-headless-shell")
            browser = playwright.chromium.launch(executable_path=installed)
            # The server's first page also imports the app.
            seconds_to_open(browser, address, SHORT)
            # By turns, so that the machine's load falls on both alike.
            pairs = [[seconds_to_open(browser, address, turns) for turns in (SHORT, LONG)] for _ in range(OPENINGS)]
    short, long = map(median, zip(*pairs, strict=True))
    show_ratio(f"opening {LONG} turns / {SHORT}", long, short, "s", 2)


if __name__ == "__main__":
    leave_servers_alone()
    main()
