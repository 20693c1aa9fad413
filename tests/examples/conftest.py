import os
import runpy
import shutil
import subprocess
import time
from functools import partial
from pathlib import Path

import pytest

from tests.docs.pages import ROOT, commands_in, sections
from tests.docs.terminal import forethought, in_process, model  # noqa: F401
from tests.execution.processes import PATIENCE, Command


class Reader:
    """Types the commands of one section of the examples' README, in order."""

    def __init__(self, heading, workspace):
        self.lines = [line for block in sections("examples/README.md")[heading] for line in block.lines]
        self.workspace = workspace
        self.worker = None

    def through(self, text, typed="", **placeholders):
        """Goes on to the next command that holds `text`, and gives what that printed. Each must succeed."""
        while True:
            line = self.lines.pop(0)
            printed = self._run(line, typed, placeholders)
            if text in line:
                return printed

    def wait_until(self, condition):
        """For the worker, at a pace that leaves it the processor."""
        deadline = time.monotonic() + PATIENCE
        while not condition():
            self.worker.process.join(0.5)
            assert self.worker.process.is_alive() and time.monotonic() < deadline

    def _run(self, line, typed, placeholders):
        [words] = commands_in(line)
        match [placeholders.get(word, word) for word in words]:
            case ["cd", folder]:
                return os.chdir(folder)
            case ["forethought", "worker"]:
                self.worker = Command(self.workspace, "worker", cwd=Path.cwd())
                return None
            case ["forethought", *arguments]:
                return forethought(*arguments)
            case ["python", file]:
                done = in_process(partial(runpy.run_path, file, run_name="__main__"), [file], typed)
            case _:
                done = subprocess.run(line, shell=True, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout


@pytest.fixture
def reader(workspace, monkeypatch, model):  # noqa: F811
    """Starts at the root of a checkout that has the examples, without what a developer's own runs of them wrote."""
    ignored = [line.strip("/") for line in (ROOT / "examples/.gitignore").read_text().splitlines() if line[0] == "/"]

    def written(folder, names):
        return [name for name in names if os.path.relpath(f"{folder}/{name}", ROOT / "examples") in ignored]

    def files():
        return {path: path.read_bytes() for path in workspace.rglob("*") if path.is_file()}

    shutil.copytree(ROOT / "examples", workspace / "examples", ignore=written)
    monkeypatch.chdir(workspace)
    before, readers = files(), []

    def start(heading):
        readers.append(Reader(heading, workspace))
        return readers[-1]

    yield start
    for worker in filter(None, (one.worker for one in readers)):
        worker.process.terminate()
        worker.wait()
    dirty = [path.relative_to(workspace / "examples") for path, data in files().items() if before.get(path) != data]
    assert [path for path in dirty if not any(map(path.is_relative_to, ignored))] == []
