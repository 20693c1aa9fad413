"""llama.cpp's server on a loopback port, for as long as this process wants it."""

import secrets
import socket
import threading
import time
from collections.abc import Callable
from pathlib import Path

from forethought.errors import ModelMisconfigured, ModelUnavailable
from forethought.models.local.cache import Cache
from forethought.models.local.preparation import prepare
from forethought.models.local.programs import Program, pause, usable_cores

LOAD_SECONDS = 300


class LocalServer:
    def __init__(self, program: Program, port: int, key: str) -> None:
        self.url = f"http://127.0.0.1:{port}/v1"
        self.key = key
        self._program = program

    def is_running(self) -> bool:
        return self._program.exit_status() is None

    def stop(self) -> None:
        self._program.stop()


def start_server(
    weights: str, context_tokens: int, notify: Callable[[str], None], abandoned: threading.Event
) -> LocalServer:
    """Serve a GGUF file, or the default model if `weights` is empty. Blocks until it answers."""
    cache = Cache.find()
    path = Path(weights).expanduser().absolute() if weights else cache.weights
    if weights:
        _check_gguf(path)
    prepare(notify, weights=not weights, abandoned=abandoned)

    port, key = _free_port(), secrets.token_urlsafe()
    command = [str(cache.server()), "--model", str(path), "--alias", "local", "--host", "127.0.0.1"]
    command += ["--port", str(port), "--ctx-size", str(context_tokens), "--parallel", "1"]
    command += ["--jinja", "--offline", "--no-webui"]
    if not weights:
        command += ["--chat-template-file", str(Path(__file__).with_name("smollm3.jinja"))]
    if usable_cores() <= 4:
        # Left alone it counts physical cores, which halves the speed of a small virtual machine.
        command += ["--threads", str(usable_cores())]

    notify(f"Loading {path.name}.")
    # The key goes by the environment, since anyone on the machine can read a command line.
    program = Program(command, cache.folder / "server.log", {"LLAMA_API_KEY": key, "LLAMA_ARG_CACHE_RAM": "2048"})
    try:
        _wait_until_healthy(program, port, abandoned)
    except BaseException:
        program.stop()
        raise
    return LocalServer(program, port, key)


def _check_gguf(path: Path) -> None:
    advice = "Set FORETHOUGHT_MODEL to local:PATH.gguf, or to local for the default model."
    try:
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise ModelMisconfigured(f"{path} cannot be read ({error.strerror}). {advice}") from error
    if magic != b"GGUF":
        raise ModelMisconfigured(f"{path} is not a GGUF file. {advice}")


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _wait_until_healthy(program: Program, port: int, abandoned: threading.Event) -> None:
    import httpx

    deadline = time.monotonic() + LOAD_SECONDS
    with httpx.Client(trust_env=False, timeout=2) as client:
        while program.exit_status() is None and time.monotonic() < deadline:
            try:
                if client.get(f"http://127.0.0.1:{port}/health").is_success:
                    return
            except httpx.TransportError:
                pass
            pause(abandoned)
    raise ModelUnavailable(f"The local model's server did not start ({program.complaint()}). See {program.log}.")
