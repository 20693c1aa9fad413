"""Runs a program so that its output is bounded and none of its processes outlives it, or us."""

import os
import re
import selectors
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from forethought.state.placeholders import MASKED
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
_HALF_A_CHARACTER = re.compile(rb"(?:[\xc2-\xf4]|[\xe0-\xf4][\x80-\xbf]|[\xf0-\xf4][\x80-\xbf]{2})\Z")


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


class Stream:
    """Collects what a program writes. Secrets are masked first, so that no cut or read can fall inside one."""

    def __init__(self, limit: int, secrets: Sequence[str] = ()) -> None:
        self._secrets = [secret.encode(errors="replace") for secret in sorted(secrets, key=len, reverse=True)]
        self._output, self._held, self._lock = Output(limit), b"", threading.Lock()

    def add(self, chunk: bytes) -> None:
        """An empty chunk is the end."""
        data = self._held + chunk
        for secret in self._secrets:
            data = data.replace(secret, MASKED.encode())
        end = len(data) - (self._unfinished(data) if chunk else 0)
        self._held = data[end:]
        with self._lock:
            self._output.add(data[:end])

    def take(self) -> Output:
        """What has come since the last time."""
        with self._lock:
            taken, self._output = self._output, Output(self._output.limit)
        return taken

    def _unfinished(self, data: bytes) -> int:
        """How many of the last bytes may be the start of a secret or of a character."""
        sizes = [size for secret in self._secrets for size in range(1, len(secret)) if data.endswith(secret[:size])]
        half = _HALF_A_CHARACTER.search(data[-3:])
        return max([*sizes, len(half[0]) if half else 0])


@dataclass
class Program:
    folder: Path
    environment: dict[str, str]
    stdin: bytes
    stdout: Stream
    stderr: Stream
    stop: threading.Event = field(default_factory=threading.Event)
    has_started: bool = False

    def run(self, arguments: list[str], started: Callable[[int], None] = lambda pid: None) -> int:
        """The exit code. This blocks until the program ends or `stop` is set."""
        with ExitStack() as stack:
            lifeline, held_end = os.pipe()
            stack.callback(os.close, lifeline)
            stack.callback(os.close, held_end)
            input_file = stack.enter_context(tempfile.TemporaryFile())
            input_file.write(self.stdin)
            input_file.seek(0)
            process = subprocess.Popen(
                ["bash", "-c", WATCHDOG, "bash", str(lifeline), sys.executable, process_tree.__file__, *arguments],
                cwd=self.folder,
                env=self.environment,
                stdin=input_file,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=[lifeline],
                start_new_session=True,
            )
            stack.enter_context(process)
            stack.callback(process_tree.kill_session, process.pid)
            started(process.pid)
            self.has_started = True
            self._collect(process)
        # A shell reports death by a signal as 128 plus its number.
        return process.returncode if process.returncode >= 0 else 128 - process.returncode

    def _collect(self, process: "subprocess.Popen[bytes]") -> None:
        give_up_at = None
        with selectors.DefaultSelector() as selector:
            for pipe, stream in ((process.stdout, self.stdout), (process.stderr, self.stderr)):
                assert pipe is not None
                selector.register(pipe, selectors.EVENT_READ, stream)
            while selector.get_map() and not self.stop.is_set():
                for key, _ in selector.select(POLL_SECONDS):
                    key.data.add(chunk := os.read(key.fd, 65536))
                    if not chunk:
                        selector.unregister(key.fileobj)
                if give_up_at is None:
                    give_up_at = None if process.poll() is None else time.monotonic() + GRACE_SECONDS
                elif time.monotonic() > give_up_at:
                    self.stdout.add(b"")
                    self.stderr.add(b"")
                    break
        while process.returncode is None and not self.stop.is_set():
            with suppress(subprocess.TimeoutExpired):
                process.wait(POLL_SECONDS)
