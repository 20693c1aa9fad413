"""Gets the server and the weights into the cache, once. An interrupted preparation goes on where it stopped."""

import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from forethought.errors import ModelMisconfigured
from forethought.models.local.build import BUILD_MODULES, build_server, has_compiler
from forethought.models.local.cache import Cache
from forethought.models.local.programs import PYTHON, pause, run_step

DOWNLOAD_GB = 6.2
WEIGHTS_GB = 1.9
BUILD_GB = 0.6

_WEIGHT_MODULES = ("gguf", "huggingface_hub", "ml_dtypes", "numpy", "safetensors")
_OTHER_WAY = "or choose another model with FORETHOUGHT_MODEL"


def is_ready() -> bool:
    cache = Cache.find()
    return bool(cache.server()) and cache.weights.is_file()


def local_model_status() -> str:
    cache = Cache.find()
    if is_ready():
        return f"SmolLM3-3B is ready in {cache.folder}."
    server, weights = not cache.server(), not cache.weights.is_file()
    obstacle = _obstacle(cache, server, weights)
    return obstacle or f"SmolLM3-3B is prepared on first use. {_forecast(cache, server, weights)}"


def prepare(notify: Callable[[str], None], *, weights: bool = True, abandoned: threading.Event | None = None) -> None:
    """Blocks until the model can be served. With `weights` false, only the server is needed."""
    cache, abandoned = Cache.find(), abandoned or threading.Event()

    def missing() -> tuple[bool, bool]:
        return not cache.server(), weights and not cache.weights.is_file()

    try:
        cache.folder.mkdir(parents=True, exist_ok=True)
        if not any(missing()):
            return
        with _only_process(cache, notify, abandoned):
            needs_server, needs_weights = missing()
            if not (needs_server or needs_weights):
                return
            if obstacle := _obstacle(cache, needs_server, needs_weights):
                raise ModelMisconfigured(obstacle)
            notify(f"Preparing the local model, once. {_forecast(cache, needs_server, needs_weights)}")
            if needs_server:
                build_server(cache, notify, abandoned)
            if needs_weights:
                _make_weights(cache, notify, abandoned)
            notify("The local model is ready.")
    except OSError as error:
        raise ModelMisconfigured(
            f"The local model cannot be prepared in {cache.folder} ({error}). Set FORETHOUGHT_CACHE to another folder."
        ) from error


def _make_weights(cache: Cache, notify: Callable[[str], None], abandoned: threading.Event) -> None:
    scripts, log = Path(__file__).parent, cache.folder / "weights.log"
    notify(f"Downloading SmolLM3-3B from its publisher ({DOWNLOAD_GB} GB).")
    run_step("Downloading SmolLM3-3B", [*PYTHON, scripts / "download.py", cache.download], log, abandoned, own_bar=True)
    notify("Converting the weights to four bits.")
    partial = cache.download / "partial.gguf"
    run_step("Converting the weights", [*PYTHON, scripts / "convert.py", cache.download, partial], log, abandoned)
    partial.replace(cache.weights)
    shutil.rmtree(cache.download)


@contextmanager
def _only_process(cache: Cache, notify: Callable[[str], None], abandoned: threading.Event) -> Iterator[None]:
    from filelock import FileLock, Timeout

    lock = FileLock(cache.folder / "prepare.lock", blocking=False)
    told = False
    while not lock.is_locked:
        try:
            lock.acquire()
        except Timeout:
            if not told:
                notify("Another process is preparing the local model. Waiting for it.")
                told = True
            pause(abandoned)
    try:
        yield
    finally:
        lock.release()


def _obstacle(cache: Cache, server: bool, weights: bool) -> str | None:
    modules = (BUILD_MODULES if server else ()) + (_WEIGHT_MODULES if weights else ())
    if not all(find_spec(name) for name in modules):
        return f"The local model needs an extra: pip install 'forethought[local]', {_OTHER_WAY}."
    if server and not has_compiler():
        return f"The local model needs a C++ compiler. Install g++ or clang, put llama-server on PATH, {_OTHER_WAY}."
    nearest = next(folder for folder in (cache.folder, *cache.folder.parents) if folder.exists())
    free, needed = shutil.disk_usage(nearest).free / 1e9, _disk_needed(cache, weights)
    if free < needed:
        return (
            f"The local model needs {needed:.1f} GB free in {cache.folder}, which has {free:.1f} GB. "
            f"Make room, set FORETHOUGHT_CACHE to a folder on another disk, {_OTHER_WAY}."
        )
    return None


def _disk_needed(cache: Cache, weights: bool) -> float:
    # The build's files are gone before the download starts, so the two do not add up.
    if not weights:
        return BUILD_GB
    fetched = sum(path.stat().st_size for path in cache.download.rglob("*") if path.is_file()) / 1e9
    return max(BUILD_GB, DOWNLOAD_GB + WEIGHTS_GB - fetched)


def _forecast(cache: Cache, server: bool, weights: bool) -> str:
    work = ["about 10 minutes of compiling on two cores"] if server else []
    work += [f"a {DOWNLOAD_GB} GB download and a few minutes of converting"] if weights else []
    kept = f", of which {WEIGHTS_GB} GB stay" if weights else ""
    return f"It takes {', then '.join(work)}, and {_disk_needed(cache, weights):.1f} GB in {cache.folder}{kept}."
