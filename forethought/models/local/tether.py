"""A script: runs the command in its arguments, and kills it when standard input closes.

The parent holds the other end of that pipe, so the command ends even if the parent is killed outright.
"""

import os
import subprocess
import sys
import threading
from contextlib import suppress

import psutil


def main(command: list[str]) -> int:
    try:
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    except OSError as error:
        print(error)
        return 127
    killing = threading.Lock()
    threading.Thread(target=_kill_children_at_end_of_input, args=[killing], daemon=True).start()
    status = child.wait()
    # Leaving while the other thread is halfway through would spare the grandchildren.
    with killing:
        # As a shell reports a signal.
        return 128 - status if status < 0 else status


def _kill_children_at_end_of_input(killing: threading.Lock) -> None:
    os.read(0, 1)
    with killing:
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                process.kill()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
