"""Ends or pauses every process of a command. Its watchdog runs this file as a program, so it imports none of ours."""

import os
import sys
from contextlib import suppress

import psutil


def kill_session(session: int) -> None:
    """Kill a session's processes and their descendants. A process group is too narrow: `timeout` starts its own."""
    found: set[psutil.Process] = set()
    watchdogs: set[psutil.Process] = set()
    # Each is stopped first, so that none can fork or orphan a child while the rest are being found.
    while new := _members(session) - found:
        found |= new
        for process in new:
            with suppress(psutil.Error):
                if process.pid != session and __file__ in process.cmdline():
                    watchdogs.add(process)
                else:
                    process.suspend()
    # The watchdog stays awake and goes last, so that it finishes this work if we are killed halfway.
    for process in [*(found - watchdogs), *watchdogs]:
        with suppress(psutil.Error):
            process.kill()


def suspend_tree(pid: int) -> set[psutil.Process]:
    """Pause a process and its descendants, and give them. The watchdog is none of them, so it stays awake."""
    found: set[psutil.Process] = set()
    with suppress(psutil.Error):
        top = psutil.Process(pid)
        while new := {top, *top.children(recursive=True)} - found:
            found |= new
            for process in new:
                with suppress(psutil.Error):
                    process.suspend()
    return found


def resume_all(processes: set[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.resume()


def _members(session: int) -> set[psutil.Process]:
    members = set()
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if os.getsid(pid) == session:
                process = psutil.Process(pid)
                if process not in members:
                    members |= {process, *process.children(recursive=True)}
    # The watchdog is in the session too.
    return members - {psutil.Process()}


if __name__ == "__main__":
    kill_session(int(sys.argv[1]))
