"""The sandbox that a run's commands share: one loopback and, under auto, one /tmp and one guard."""

import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from forethought.errors import ToolRefused
from forethought.storage.file_versions import born_at
from forethought.tools.builtin import process_tree
from forethought.tools.builtin.auto import guard
from forethought.tools.builtin.auto.mounts import Mounts, Protection, protect
from forethought.tools.builtin.processes import POLL_SECONDS, Program
from forethought.tools.builtin.sandbox import command_line, sandbox_arguments
from forethought.tools.workspace import Workspace

# It keeps a network namespace until its input closes, as that does when we die, even by SIGKILL. Then it tidies up.
# The pause lets the watchdogs end the commands first.
HOLDER = """
bwrap --unshare-user --unshare-net --dev-bind / / sh -c 'echo $$; read -r _' 2>&1
if [ -e "$1/baseline" ]; then sleep 1; "$2" -P -m "$3" "$1/baseline"; fi
chmod -R u+rwx "$1"; rm -rf "$1"
"""
CHECK_SECONDS = 1


@dataclass(frozen=True)
class _Holder:
    process: "subprocess.Popen[bytes]"
    network: int
    mounts: Mounts


class Enclosure:
    """Its methods block."""

    def __init__(self) -> None:
        self._lock = threading.Condition()
        self._holder: _Holder | None = None
        # The guarded commands that are running, by process id.
        self._running: dict[int, Program] = {}
        self._protection: Protection | None = None
        self._left_out: list[Path] = []
        # What a command has made is no secret from the next, though it be a key for a test.
        self._public: set[str] = set()
        self._news: list[str] = []
        self._pauses = 0
        self._paused: set[psutil.Process] = set()
        # When they were paused, and the inode at each path then.
        self._paused_at = 0.0
        self._inodes: dict[str, int] = {}

    @property
    def is_open(self) -> bool:
        return self._holder is not None

    def run(self, program: Program, words: list[str], workspace: Workspace, is_background: bool) -> int:
        """In the sandbox that the settings ask for."""
        network = self._held(workspace).network if is_background or self._holder else None
        return program.run([*sandbox_arguments(workspace, network), *words])

    def run_guarded(
        self, program: Program, words: list[str], workspace: Workspace, left_out: Iterable[Path], is_background: bool
    ) -> int:
        """In the sandbox of auto."""
        pids: list[int] = []
        # Held from the survey to the start, so that a pause finds every command.
        self._lock.acquire()

        def started(pid: int) -> None:
            pids.append(pid)
            self._running[pid] = program
            self._lock.release()
            if is_background:
                threading.Thread(target=self._watch, args=[pid], daemon=True).start()

        try:
            while self._pauses and not program.stop.is_set():
                self._lock.wait(POLL_SECONDS)
            if program.stop.is_set():
                return 128 + signal.SIGKILL
            holder, self._left_out = self._held(workspace), [workspace.root / path for path in left_out]
            with self.paused():
                protection = self._survey()
                mounts = holder.mounts.arguments(protection, words[-1])
            if protection.crowded:
                names = ", ".join(str(folder.relative_to(workspace.root)) for folder in sorted(protection.crowded))
                self._news.append(f"These folders are read-only, as they hold very many ignored files: {names}")
            return program.run([*command_line(workspace, mounts, holder.network), *words], started)
        finally:
            if pids:
                self._lock.acquire()
                del self._running[pids[0]]
            try:
                self._check(after_a_step=not is_background)
                if not self._running:
                    self._drop_baseline()
            finally:
                self._lock.release()

    def pause(self) -> None:
        """Until `go_on`, no guarded command runs, the workspace holds no orders of theirs, and it may be changed."""
        with self._lock:
            self._pauses += 1
            if self._pauses == 1 and self._running:
                self._paused = {one for pid in self._running for one in process_tree.suspend_tree(pid)}
                self._paused_at = time.time()
                self._check()
                self._drop_baseline()

    def go_on(self) -> None:
        with self._lock:
            self._pauses -= 1
            if self._pauses:
                return
            self._lock.notify_all()
            if self._running and not self._protection:
                self._stop_if_exposed(self._survey())
            process_tree.resume_all(self._paused)
            self._paused = set()

    @contextmanager
    def paused(self) -> Iterator[None]:
        try:
            self.pause()
            yield
        finally:
            self.go_on()

    def take_news(self) -> list[str]:
        """What the model has not been told yet."""
        news, self._news = self._news, []
        return list(dict.fromkeys(news))

    def close(self) -> None:
        with self._lock:
            holder, self._holder = self._holder, None
        if holder:
            holder.process.communicate()

    def _held(self, workspace: Workspace) -> _Holder:
        with self._lock:
            if self._holder and self._holder.process.poll() is None:
                return self._holder
            scratch = Path(tempfile.mkdtemp(prefix="forethought-"))
            (scratch / "tmp").mkdir()
            command = ["sh", "-c", HOLDER, "sh", str(scratch), sys.executable, guard.__name__]
            pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
            process = subprocess.Popen(
                command, cwd="/", stdin=pipe, stdout=pipe, stderr=nowhere, start_new_session=True
            )
            assert process.stdout
            if not (said := process.stdout.readline().decode(errors="replace").strip()).isdecimal():
                process.communicate()
                raise ToolRefused(f"The sandbox does not start: {said}. Install bubblewrap and allow user namespaces.")
            self._holder = _Holder(process, int(said), Mounts(workspace, scratch))
            return self._holder

    def _survey(self) -> Protection:
        assert self._holder
        self._protection = protect(self._holder.mounts.workspace, self._left_out, self._public)
        self._protection.baseline.save(self._holder.mounts.scratch / "baseline")
        return self._protection

    def _check(self, after_a_step: bool = False) -> None:
        if self._protection:
            tree, said = guard.take_back(self._protection.baseline)
            self._inodes = self._protection.tree.inodes | tree.inodes
            if after_a_step:
                self._public |= (tree.secrets | tree.channels) - self._protection.tree.inodes.keys()
            if said:
                self._news.append(f"{' '.join(said)} In the sandbox, no command may change what gives orders outside.")

    def _stop_if_exposed(self, protection: Protection) -> None:
        """A mount covers neither a new file nor one that has replaced its own, as a saved file does."""
        names = sorted(str(path) for path in protection.sensitive if self._is_new(path, protection))
        if names:
            for pid in self._running:
                process_tree.kill_session(pid)
            inner = ", ".join(name.removeprefix(f"{protection.baseline.root}/") for name in names)
            self._news.append(
                f"The commands that were running were killed, so that the sandbox protects {inner} as it is now. "
                "Start them again if you need them."
            )

    def _is_new(self, path: Path, protection: Protection) -> bool:
        if (inode := protection.tree.inodes.get(str(path))) is None:
            return False
        with suppress(OSError):
            # A new file may have been given the number of one that is gone.
            return inode != self._inodes.get(str(path)) or born_at(path, path.lstat()) > self._paused_at
        return False

    def _drop_baseline(self) -> None:
        """While no command runs, whatever changes is the user's doing."""
        self._protection = None
        if self._holder:
            (self._holder.mounts.scratch / "baseline").unlink(missing_ok=True)

    def _watch(self, pid: int) -> None:
        spent = 0.0
        while True:
            time.sleep(max(CHECK_SECONDS, 20 * spent))
            with self._lock, suppress(OSError):
                if pid not in self._running:
                    return
                began = time.monotonic()
                self._check()
                spent = time.monotonic() - began
