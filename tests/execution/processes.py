"""Real processes that start quickly, by being forked from a server that has done the imports."""

import json
import multiprocessing
import os
import signal
import sys
import tempfile
import time
from pathlib import Path

import psutil

from forethought.cli import main

PATIENCE = 120
PRELOADED = [
    "forethought.agent.agent",
    "forethought.agent.driver",
    "forethought.background.worker",
    "forethought.cli.app",
    "forethought.cli.conversation",
    "forethought.tools.builtin.tables",
    "langchain_openai",
    "openai.resources",
    "tests.execution.kit",
    "tests.execution.processes",
]

forks = multiprocessing.get_context("forkserver")


def start(function, *args):
    """`function` must be importable."""
    forks.set_forkserver_preload(PRELOADED)
    process = forks.Process(target=_within, args=(dict(os.environ), function, args), daemon=True)
    process.start()
    return process


def _within(environment, function, args):
    # A test run that was started in the background inherits a Ctrl-C that is ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.environ.clear()
    os.environ.update(environment)
    function(*args)


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "The condition never held."
        time.sleep(0.005)


def working_in(folder):
    return [p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] == str(folder)]


class Command:
    """The `forethought` command, under way."""

    def __init__(self, workspace, *words, barrier=None, cwd=None, input=""):
        self._folder = Path(tempfile.mkdtemp(dir=workspace.parent))
        (self._folder / "stdin").write_text(input)
        self.process = start(_command, self._folder, cwd or self._folder, [str(word) for word in words], barrier)

    def wait(self):
        self.process.join(PATIENCE)
        self.stdout, self.stderr = ((self._folder / name).read_text() for name in ("stdout", "stderr"))
        self.code = self.process.exitcode
        assert "Traceback" not in self.stderr, self.stderr
        return self

    @property
    def printed(self):
        """So far."""
        return (self._folder / "stdout").read_text() if (self._folder / "stdout").exists() else ""

    @property
    def json(self):
        return json.loads(self.stdout)


def _command(folder, cwd, words, barrier):
    os.chdir(cwd)
    sys.stdin = (folder / "stdin").open()
    for descriptor, name in ((1, "stdout"), (2, "stderr")):
        os.dup2(os.open(folder / name, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv = ["forethought", *words]
    if barrier:
        barrier.wait(PATIENCE)
    main()


def forethought(workspace, *words):
    return Command(workspace, *words).wait()
