"""A script: runs a server's command until the server is idle. Its arguments are the server's folder and that command.

It outlives the process that starts it, so it imports nothing of ours. `folder.py` says what the files mean.
"""

import fcntl
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

POLL_SECONDS = 0.2


def main(folder: Path, command: list[str]) -> int:
    with (
        (folder / "requests.lock").open("ab") as requests,
        (folder / "users.lock").open("ab") as users,
        # The command is tethered: it ends when this pipe closes, so also if the keeper is killed.
        subprocess.Popen(command, stdin=subprocess.PIPE) as server,
        # Without its files nobody can reach the server.
        suppress(FileNotFoundError),
    ):
        while server.poll() is None and os.fstat(requests.fileno()).st_nlink:
            if not _take(requests):
                os.utime(requests.fileno())
            elif _is_idle(folder, users):
                # The lock stays taken, so that a request that comes now waits, and then starts another server.
                server.communicate()
                break
            else:
                fcntl.flock(requests, fcntl.LOCK_UN)
            time.sleep(POLL_SECONDS)
    if server.returncode < 0:
        # The tether itself was killed. The server is in the process group that the keeper leads.
        os.killpg(os.getpid(), signal.SIGKILL)
    return server.returncode


def _is_idle(folder: Path, users: BinaryIO) -> bool:
    if seconds := float((folder / "keep-warm").read_text()):
        return time.time() - (folder / "requests.lock").stat().st_mtime >= seconds
    return _take(users)


def _take(lock: BinaryIO) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
