"""The private folder in which a user's processes meet a server: its socket, its log and its locks.

The system frees a lock when its holder dies, so no file here can go stale.
"""

import fcntl
import os
import socket
import stat
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO, Literal

import psutil

from forethought.errors import ModelMisconfigured
from forethought.system.temporary import servers_root

# The keeper has the first to itself while it lives. Each process that has used the server shares the second, and each
# request the third, whose time of change is that of the last use.
Lock = Literal["keeper", "users", "requests"]

_STOP_SECONDS = 10


@dataclass(frozen=True)
class ServerFolder:
    path: Path

    @property
    def socket(self) -> Path:
        return self.path / "llama.sock"

    @property
    def log(self) -> Path:
        return self.path / "server.log"

    def create(self) -> None:
        self.path.parent.mkdir(mode=0o700, exist_ok=True)
        _check_private(self.path.parent)
        self.path.mkdir(mode=0o700, exist_ok=True)

    def share(self, lock: Lock) -> BinaryIO:
        """Holds the lock, with others, until the file is closed."""
        file = self._open(lock)
        fcntl.flock(file, fcntl.LOCK_SH)
        os.utime(file.fileno())
        return file

    @contextmanager
    def alone(self, lock: Lock) -> Iterator[BinaryIO | None]:
        """The lock, or None if it is held."""
        with self._open(lock) as file:
            yield file if _take(file, fcntl.LOCK_EX) else None

    def has_keeper(self) -> bool:
        with self._open("keeper") as file:
            return not _take(file, fcntl.LOCK_SH)

    def keep_warm(self, seconds: float) -> None:
        draft = self.path / uuid.uuid4().hex
        draft.write_text(str(seconds))
        draft.replace(self.path / "keep-warm")

    def seconds_left(self) -> float | None:
        """Until the keeper stops the server, or None if it waits for the last user instead."""
        seconds = float((self.path / "keep-warm").read_text())
        return max(0, (self.path / "requests.lock").stat().st_mtime + seconds - time.time()) if seconds else None

    def answers(self) -> bool:
        with socket.socket(socket.AF_UNIX) as connection, suppress(OSError):
            connection.settimeout(2)
            connection.connect(str(self.socket))
            connection.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
            with connection.makefile("rb") as response:
                return response.read().startswith(b"HTTP/1.1 200")
        return False

    def processes(self) -> list[psutil.Process]:
        """The keeper, the tether and the server. A recorded process id might be another program's by now."""
        serving = ("--host", str(self.socket))
        return [
            process
            for process in psutil.process_iter(["uids", "cmdline"])
            if serving in pairwise(process.info["cmdline"] or []) and process.info["uids"].effective == os.geteuid()
        ]

    def stop(self) -> bool:
        """Whether there was anything to stop."""
        processes = self.processes()
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        deadline = time.monotonic() + _STOP_SECONDS
        while any(map(_is_alive, processes)) and time.monotonic() < deadline:
            time.sleep(0.01)
        return bool(processes)

    def stop_if_unused(self) -> None:
        with self.alone("users") as no_users, self.alone("requests") as no_requests:
            if no_users and no_requests:
                self.stop()

    def _open(self, lock: Lock) -> BinaryIO:
        return (self.path / f"{lock}.lock").open("ab")


def server_folders() -> list[ServerFolder]:
    root = servers_root()
    if not os.path.lexists(root):
        return []
    _check_private(root)
    return [ServerFolder(path) for path in sorted(root.iterdir()) if path.is_dir()]


def _check_private(root: Path) -> None:
    found = root.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o077:
        raise ModelMisconfigured(
            f"The local model's server needs {root} to be a folder that only you can open. "
            "Delete it, or set TMPDIR to a folder of your own with a short path."
        )


def _take(file: BinaryIO, how: int) -> bool:
    try:
        fcntl.flock(file, how | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
