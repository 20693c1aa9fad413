"""Shows and stops the user's running servers."""

from forethought.models.local.folder import ServerFolder, server_folders
from forethought.system.temporary import servers_root


def describe_servers() -> str:
    running = filter(None, map(_describe, server_folders()))
    return "\n".join(running) or f"No server is running. Any logs are in {servers_root()}."


def stop_servers() -> int:
    return sum(folder.stop() for folder in server_folders())


def _describe(folder: ServerFolder) -> str | None:
    # The keeper's and the tether's command lines end with the server's.
    server = min(folder.processes(), key=lambda process: len(process.info["cmdline"]), default=None)
    if server is None:
        return None
    words = server.info["cmdline"]
    weights, context = (words[words.index(option) + 1] for option in ("--model", "--ctx-size"))
    return f"Process {server.pid} serves {weights} with a context of {context}. {_outlook(folder)} Log: {folder.log}"


def _outlook(folder: ServerFolder) -> str:
    if not folder.has_keeper():
        return "It will not stop by itself."
    with folder.alone("requests") as idle:
        if not idle:
            return "It is at work."
    left = folder.seconds_left()
    return "It stops with its last user." if left is None else f"It stops in {left:.0f} s unless it is used."
