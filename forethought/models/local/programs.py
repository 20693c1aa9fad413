"""Runs other programs so that they end with this process."""

import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from forethought.errors import ModelUnavailable, RunCancelled
from forethought.system.files import open_private

# -P keeps the working folder off the import path.
PYTHON = (sys.executable, "-P")
TETHER = (*PYTHON, str(Path(__file__).with_name("tether.py")))
POLL_SECONDS = 0.1

Command = Sequence[str | Path]


class Program:
    def __init__(self, command: Command, log: Path, own_stderr: bool = False) -> None:
        self.log = log
        with open_private(log) as output:
            self._process = subprocess.Popen(
                [*TETHER, *command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=None if own_stderr else output,
                cwd=log.parent,
                # Ctrl-C is for this process, which then stops the program.
                start_new_session=True,
            )

    def exit_status(self) -> int | None:
        return self._process.poll()

    def output(self) -> str:
        return self.log.read_text(encoding="utf-8", errors="replace")

    def stop(self) -> None:
        if self._process.stdin:
            self._process.stdin.close()
        self._process.wait()


def complaint(status: int, log: Path) -> str:
    """The signal that ended a tethered program, or else the line of its log that most likely says what went wrong."""
    if (number := status - 128) in list(signal.Signals):
        return f"it crashed with {signal.Signals(number).name}: {signal.strsignal(number)}"
    lines = log.read_text(encoding="utf-8", errors="replace").strip().splitlines() or ["no output"]
    errors = [line for line in lines if re.search(r"\berror\b", line, re.IGNORECASE)]
    return (errors[0] if errors else lines[-1]).strip()[:240]


def pause(abandoned: threading.Event) -> None:
    if abandoned.wait(POLL_SECONDS):
        raise RunCancelled("Setting up the local model was interrupted. It goes on from there next time.")


def run_step(title: str, command: Command, log: Path, abandoned: threading.Event, own_bar: bool = False) -> None:
    """Run a command to its end, with a progress bar that follows the `[3/80]` marks in its output."""
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    columns = (*Progress.get_default_columns()[:-1], TimeElapsedColumn())
    console = Console(stderr=True, quiet=own_bar)
    program = Program(command, log, own_stderr=own_bar)
    try:
        with Progress(
            *columns, console=console, refresh_per_second=2, redirect_stdout=False, redirect_stderr=False
        ) as bar:
            task = bar.add_task(title, total=None)
            while program.exit_status() is None:
                pause(abandoned)
                if marks := re.findall(r"^\[(\d+)/(\d+)\]", program.output(), re.MULTILINE):
                    bar.update(task, completed=int(marks[-1][0]), total=int(marks[-1][1]))
            if status := program.exit_status():
                raise ModelUnavailable(
                    f"{title} failed ({complaint(status, log)}). See {log}, then run again to go on from there."
                )
            bar.update(task, completed=1, total=1)
    finally:
        program.stop()


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
