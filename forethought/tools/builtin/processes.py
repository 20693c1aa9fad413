"""Runs a program so that its output is bounded and none of its processes outlives the step."""

import os
import selectors
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from forethought.tools.builtin import process_tree

POLL_SECONDS = 0.02
# How long background processes may go on writing once the program has ended.
GRACE_SECONDS = 1
# The watchdog reads a pipe that only we hold open, so it wakes when we die, even by SIGKILL. It is forked twice so
# that the program has no child to wait for.
WATCHDOG = """
( (read -r -u "$1"; "$2" -P "$3" $$; kill -KILL 0) </dev/null >/dev/null 2>&1 & )
eval "exec $1<&-"
shift 3
exec "$@"
"""


@dataclass
class Output:
    """The start of a stream and, mostly, its end, where errors and summaries are."""

    limit: int
    head: bytearray = field(default_factory=bytearray)
    tail: bytearray = field(default_factory=bytearray)
    dropped: int = 0

    def add(self, chunk: bytes) -> None:
        room = self.limit // 5 - len(self.head)
        self.head += chunk[:room]
        self.tail += chunk[room:]
        excess = max(len(self.head) + len(self.tail) - self.limit, 0)
        del self.tail[:excess]
        self.dropped += excess

    @property
    def flaw(self) -> str | None:
        """Why `text` does not give the stream as it was written."""
        if self.dropped:
            return f"{self.dropped:,} bytes of the output were left out, past the limit of {self.limit:,}"
        return None if self.text().encode() == self.head + self.tail else "The output is not UTF-8 text"

    def text(self) -> str:
        gap = f"\n[{self.dropped:,} bytes left out]\n".encode() if self.dropped else b""
        return (self.head + gap + self.tail).decode(errors="replace")


def run_program(
    arguments: list[str], folder: Path, environment: dict[str, str], stdin: bytes, limit: int, stop: threading.Event
) -> tuple[int, Output, Output]:
    """The exit code, stdout and stderr. This blocks until the program ends or `stop` is set."""
    with ExitStack() as stack:
        lifeline, held_end = os.pipe()
        stack.callback(os.close, lifeline)
        stack.callback(os.close, held_end)
        input_file = stack.enter_context(tempfile.TemporaryFile())
        input_file.write(stdin)
        input_file.seek(0)
        process = subprocess.Popen(
            ["bash", "-c", WATCHDOG, "bash", str(lifeline), sys.executable, process_tree.__file__, *arguments],
            cwd=folder,
            env=environment,
            stdin=input_file,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=[lifeline],
            start_new_session=True,
        )
        stack.enter_context(process)
        stack.callback(process_tree.kill_session, process.pid)
        stdout, stderr = _collect(process, limit, stop)
    # A shell reports death by a signal as 128 plus its number.
    return (process.returncode if process.returncode >= 0 else 128 - process.returncode), stdout, stderr


def _collect(process: "subprocess.Popen[bytes]", limit: int, stop: threading.Event) -> tuple[Output, Output]:
    stdout, stderr = Output(limit), Output(limit)
    give_up_at = None
    with selectors.DefaultSelector() as selector:
        for pipe, output in ((process.stdout, stdout), (process.stderr, stderr)):
            assert pipe is not None
            selector.register(pipe, selectors.EVENT_READ, output)
        while selector.get_map() and not stop.is_set():
            for key, _ in selector.select(POLL_SECONDS):
                if chunk := os.read(key.fd, 65536):
                    key.data.add(chunk)
                else:
                    selector.unregister(key.fileobj)
            if give_up_at is None:
                give_up_at = None if process.poll() is None else time.monotonic() + GRACE_SECONDS
            elif time.monotonic() > give_up_at:
                break
    while process.returncode is None and not stop.is_set():
        with suppress(subprocess.TimeoutExpired):
            process.wait(POLL_SECONDS)
    return stdout, stderr
