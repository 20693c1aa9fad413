"""Whose program is at the other end of a loopback connection."""

from contextlib import suppress

import psutil
from starlette.requests import HTTPConnection


def is_own_user(connection: HTTPConnection) -> bool:
    """Whether a process of the user who runs this server holds that end. It blocks."""
    # A proxy speaks for someone else, and uvicorn takes the client's address from this header.
    if "x-forwarded-for" in connection.headers or not connection.client:
        return False
    ends, user = (tuple(connection.client), tuple(connection.scope["server"])), psutil.Process().username()
    # The newest first, as a caller mostly is.
    for pid in reversed(psutil.pids()):
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            sockets = process.net_connections("tcp") if process.username() == user else []
            if any((_plain(one.laddr), _plain(one.raddr)) == ends for one in sockets):
                return True
    return False


def _plain(end: tuple[str, int] | tuple[()]) -> tuple[str, int] | None:
    """A socket of both families writes an IPv4 address as an IPv6 one."""
    return (end[0].removeprefix("::ffff:"), end[1]) if end else None
