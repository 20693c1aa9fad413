"""Whether the process that holds a thread, or works on schedules, is still there."""

import socket
import time
from typing import Any

import psutil
from sqlalchemy import Row

# Unless it has named a time of its own, an owner that has written nothing for this long is taken to be paused or lost.
SILENCE_SECONDS = 60
BEATS_IN_A_SILENCE = 6


def this_process(silence: float) -> dict[str, Any]:
    return _process(None) | ({} if silence == SILENCE_SECONDS else {"silence": silence})


def _process(pid: int | None) -> dict[str, Any]:
    process = psutil.Process(pid)
    if process.status() == psutil.STATUS_ZOMBIE:
        raise psutil.ZombieProcess(process.pid)
    # Counted from boot, which a change of the clock does not move.
    started = round(process.create_time() - psutil.boot_time(), 1)
    return {"host": socket.gethostname(), "pid": process.pid, "started": started}


def is_alive(row: Row[Any]) -> bool:
    """For a row with an `owner` and a `heartbeat`."""
    if row.owner is None or time.time() - row.heartbeat > row.owner.get("silence", SILENCE_SECONDS):
        return False
    return row.owner["host"] != socket.gethostname() or is_running_here(row.owner)


def is_running_here(process: dict[str, Any]) -> bool:
    """Whether it is a process of this machine that has not ended. It may be paused."""
    if process["host"] != socket.gethostname():
        return False
    try:
        return bool(abs(_process(process["pid"])["started"] - process["started"]) < 2)
    except psutil.NoSuchProcess:
        return False
