"""llama.cpp's server, which a user's processes share and which outlives them until it is idle."""

import hashlib
import os
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from forethought.errors import ModelMisconfigured, ModelUnavailable
from forethought.models.local.cache import Cache
from forethought.models.local.folder import ServerFolder, server_folders
from forethought.models.local.preparation import prepare
from forethought.models.local.programs import PYTHON, TETHER, complaint, pause, usable_cores
from forethought.system.files import open_private
from forethought.system.temporary import servers_root

LOAD_SECONDS = 300

# The server gets no other variables, since it would keep one command's secrets for as long as it lives.
_TO_START = ("PATH", "HOME", "LANG", "TMPDIR", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONHOME", "PYTHONPATH")
_TUNING = ("LLAMA_ARG_", "GGML_", "OMP_", "CUDA_VISIBLE_", "CUDA_DEVICE_", "HIP_VISIBLE_", "ROCR_", "HSA_", "VK_")
# Prompts that leave the one slot wait here, which is how the planner's outlasts the call that takes notes.
_PROMPT_CACHE = {"LLAMA_ARG_CACHE_RAM": "2048"}
# Left alone, llama.cpp puts as many layers on the GPU as fit there.
_CPU_ONLY = {"LLAMA_ARG_DEVICE": "none"}


@dataclass(frozen=True)
class LocalServer:
    """A server with certain options, which may or may not be running."""

    folder: ServerFolder
    keep_warm_seconds: float
    weights: Path = field(compare=False)
    command: list[str] = field(compare=False)
    environment: dict[str, str] = field(compare=False)
    notify: Callable[[str], None] = field(compare=False)

    def join(self) -> BinaryIO:
        """This process counts as a user until the file is closed."""
        with self._preparing_folder():
            return self.folder.share("users")

    def reserve(self, abandoned: threading.Event) -> BinaryIO:
        """Blocks until the server answers, and starts it if need be. It is not idle until the file is closed."""
        with self._preparing_folder(), ExitStack() as on_failure:
            reservation = on_failure.enter_context(self.folder.share("requests"))
            self.folder.keep_warm(self.keep_warm_seconds)
            if problem := self._run(self.environment, abandoned):
                self.notify(f"The local model's server did not start ({problem}). Trying again on the CPU alone.")
                if problem := self._run(self.environment | _CPU_ONLY, abandoned):
                    raise ModelUnavailable(
                        f"The local model's server did not start ({problem}). See {self.folder.log}."
                    )
            on_failure.pop_all()
            return reservation

    @contextmanager
    def _preparing_folder(self) -> Iterator[None]:
        try:
            self.folder.create()
            yield
        except OSError as error:
            raise ModelMisconfigured(
                f"The local model's server cannot run in {self.folder.path} ({error}). Set TMPDIR to another folder."
            ) from error

    def _run(self, environment: dict[str, str], abandoned: threading.Event) -> str | None:
        """Waits for the server, whoever starts it. Gives the complaint of one that started here and ended."""
        keeper, deadline = None, time.monotonic() + LOAD_SECONDS
        while not (self.folder.has_keeper() and self.folder.answers()):
            if keeper and keeper.returncode is not None:
                if keeper.returncode < 0:
                    raise ModelUnavailable("The local model's server was stopped as it loaded. Run again to start it.")
                return complaint(keeper.returncode, self.folder.log)
            if time.monotonic() > deadline:
                self.folder.stop()
                raise ModelUnavailable(
                    f"The local model's server did not answer in {LOAD_SECONDS} s, and has been stopped. "
                    f"See {self.folder.log}, then run again."
                )
            keeper = keeper or self._start(environment)
            pause(abandoned)
        return None

    def _start(self, environment: dict[str, str]) -> subprocess.Popen[bytes] | None:
        """Does nothing if the server has a keeper already."""
        with self.folder.alone("keeper") as lock:
            if lock is None:
                return None
            self.folder.stop()
            self.folder.socket.unlink(missing_ok=True)
            # Each holds gigabytes.
            for other in server_folders():
                if other != self.folder and other.has_keeper():
                    other.stop_if_unused()
            self.notify(f"Loading {self.weights.name}.")
            with open_private(self.folder.log) as log:
                keeper = subprocess.Popen(
                    [*PYTHON, Path(__file__).with_name("keeper.py"), self.folder.path, *TETHER, *self.command],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    cwd=self.folder.path,
                    env=environment,
                    pass_fds=[lock.fileno()],
                    # Away from the terminal, and so from its Ctrl-C and its hang-up.
                    start_new_session=True,
                )
        # A long-lived process would otherwise collect zombies.
        threading.Thread(target=keeper.wait, daemon=True).start()
        return keeper


def find_server(
    weights: str,
    context_tokens: int,
    keep_warm_seconds: float,
    notify: Callable[[str], None],
    abandoned: threading.Event,
) -> LocalServer:
    """The server of a GGUF file, or of the default model if `weights` is empty. Blocks until its files are there."""
    cache = Cache.find()
    path = Path(weights).expanduser().absolute() if weights else cache.weights
    if weights:
        _check_gguf(path)
    prepare(notify, weights=not weights, abandoned=abandoned)

    files = [str(cache.server()), str(path)]
    command = [files[0], "--model", str(path), "--alias", "local", "--ctx-size", str(context_tokens)]
    command += ["--parallel", "1", "--jinja", "--offline", "--no-webui", "--no-slots"]
    if not weights:
        files.append(str(Path(__file__).with_name("smollm3.jinja")))
        command += ["--chat-template-file", files[-1]]
    if usable_cores() <= 4:
        # Left alone it counts physical cores, which halves the speed of a small virtual machine.
        command += ["--threads", str(usable_cores())]
    tuning = {name: value for name, value in sorted(os.environ.items()) if name.startswith(_TUNING)} | _PROMPT_CACHE

    # Other options, or files that have changed, lead to another folder and so to another server.
    versions = [(found.st_size, found.st_mtime_ns) for found in map(os.stat, files)]
    folder = ServerFolder(servers_root() / hashlib.sha256(ascii((command, tuning, versions)).encode()).hexdigest()[:12])
    environment = {name: os.environ[name] for name in _TO_START if name in os.environ} | tuning
    return LocalServer(folder, keep_warm_seconds, path, [*command, "--host", str(folder.socket)], environment, notify)


def _check_gguf(path: Path) -> None:
    advice = "Set FORETHOUGHT_MODEL to local:PATH.gguf, or to local for the default model."
    try:
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise ModelMisconfigured(f"{path} cannot be read ({error.strerror}). {advice}") from error
    if magic != b"GGUF":
        raise ModelMisconfigured(f"{path} is not a GGUF file. {advice}")
