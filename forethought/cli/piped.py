"""Reads the text that is piped to `forethought run`, without hanging on a stdin that is only left open."""

import os
import select
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from forethought.cli.output import say
from forethought.errors import InputError

# Nothing tells a slow program from a pipe that nobody will write to, so each silence has a limit.
FIRST_SECONDS = 5
PAUSE_SECONDS = 15
# A longer wait is explained.
QUIET_SECONDS = 1

_WAITS = "--stdin waits for all of it."


@contextmanager
def piped_text(wanted: bool | None) -> Iterator[str]:
    """With True it waits for the end of stdin however long that takes, and with False it leaves stdin alone."""
    descriptor = _descriptor()
    if wanted is False or descriptor is None or (os.isatty(descriptor) and not wanted):
        yield ""
        return
    data, has_ended = _read(descriptor, is_patient=bool(wanted))
    text = _as_text(data if has_ended else data[: data.rfind(b"\n") + 1] or data)
    if text and not has_ended:
        say(f"Stdin has not ended, and was silent for {PAUSE_SECONDS} seconds. Going on with what came. {_WAITS}")
        text += "\n[The input had not ended here, so there may be more.]"
    elif not has_ended:
        say(f"Nothing came on stdin in {FIRST_SECONDS} seconds. Going on without it. {_WAITS}")
    if text and sys.stderr.isatty():
        # The pipe has taken the keyboard's place, and a person may have to be asked.
        with suppress(OSError):
            sys.stdin = open("/dev/tty")  # noqa: PTH123, SIM115
    yield text
    if not has_ended and _is_ready(descriptor, 0) and os.read(descriptor, 1):
        say(f"Text came on stdin after the run had begun, and the model has not seen it. {_WAITS}")


def _descriptor() -> int | None:
    """None if stdin is closed, or is no file of the system's."""
    with suppress(AttributeError, OSError, ValueError):
        # `nohup` leaves one that is open only for writing.
        os.isatty(descriptor := sys.stdin.fileno()) or os.read(descriptor, 0)
        return descriptor
    return None


def _read(descriptor: int, is_patient: bool) -> tuple[bytes, bool]:
    """What came, and whether that is all."""
    from forethought.state.recipe import ATTACHED_BYTES

    data, has_said = bytearray(), False
    while len(data) <= ATTACHED_BYTES:
        if not _is_ready(descriptor, QUIET_SECONDS):
            if not has_said:
                say("Waiting for text on stdin. --no-stdin does without.")
            has_said, seconds = True, PAUSE_SECONDS if data else FIRST_SECONDS
            if not _is_ready(descriptor, None if is_patient else seconds - QUIET_SECONDS):
                return bytes(data), False
        if not (chunk := os.read(descriptor, 65536)):
            return bytes(data), True
        data += chunk
    raise InputError(f"Stdin has more than the limit of {ATTACHED_BYTES:,} bytes. Save it in a file, and name that.")


def _is_ready(descriptor: int, seconds: float | None) -> bool:
    return bool(select.select([descriptor], [], [], seconds)[0])


def _as_text(data: bytes) -> str:
    from forethought.text.decoding import NOT_TEXT, decode

    if not data:
        return ""
    if (decoded := decode(data)) is None:
        raise InputError(f"Stdin {NOT_TEXT}. If not, put it in the workspace and name it.")
    return decoded.text if decoded.text.strip() else ""
