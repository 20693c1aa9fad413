"""Opens a server's port."""

import socket

from forethought.errors import InputError

SHORTEST_PASSWORD = 8


def listen(host: str, port: int, password: str, variable: str) -> socket.socket:
    """`variable` is where the password or token comes from."""
    from forethought.system.addresses import is_loopback

    if (password or not is_loopback(host)) and len(password) < SHORTEST_PASSWORD:
        cause = "The password is too short" if password else f'Other machines can reach "{host}", so it needs a sign-in'
        raise InputError(f"{cause}. Set {variable} to at least {SHORTEST_PASSWORD} characters.")
    return open_port(host, port)


def open_port(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}. Change --port or --host.") from None


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"
