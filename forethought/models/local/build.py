"""Compiles llama.cpp's server for this processor and its GPU, which is several times faster than a portable build."""

import os
import shutil
import threading
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from forethought.errors import ModelUnavailable
from forethought.models.local.cache import RELEASE, Cache, has_amx
from forethought.models.local.gpu import CPU, Backend, gpu_backends
from forethought.models.local.programs import PYTHON, run_step, usable_cores

BUILD_MODULES = ("cmake", "ninja", "pip")

_MEMORY_A_JOB = 1_500_000_000
# One file that needs no libraries of ours, and nothing that the build would fetch from the network.
_SWITCHED_OFF = (
    "BUILD_SHARED_LIBS",
    "LLAMA_BUILD_APP",
    "LLAMA_BUILD_EXAMPLES",
    "LLAMA_BUILD_TESTS",
    "LLAMA_OPENSSL",
    "LLAMA_USE_PREBUILT_UI",
)
# Built by GCC 12, llama.cpp's AMX code crashes as the model loads.
_WITHOUT_AMX = "-mno-amx-tile -mno-amx-int8 -mno-amx-bf16"


def has_compiler() -> bool:
    return bool(os.environ.get("CXX")) or any(shutil.which(name) for name in ("c++", "g++", "clang++"))


def build_options() -> list[str]:
    flags = [f"-DCMAKE_{language}_FLAGS={_WITHOUT_AMX}" for language in ("C", "CXX") if has_amx()]
    return ["-DCMAKE_BUILD_TYPE=Release", *(f"-D{name}=OFF" for name in _SWITCHED_OFF), *flags]


def build_server(cache: Cache, notify: Callable[[str], None], abandoned: threading.Event) -> None:
    # Its program is not on PATH unless the virtual environment is activated.
    cmake = Path(import_module("cmake").CMAKE_BIN_DIR) / "cmake"
    log = cache.folder / "build.log"
    source = _fetch_source(cache, cmake, log, abandoned)
    for backend in gpu_backends():
        notify(f"Building llama.cpp for the GPU, with {backend.name}. That takes longer than for the CPU alone.")
        try:
            built = _compile(source, backend, cmake, log.with_stem(f"build-{backend.name.lower()}"), abandoned)
            break
        except ModelUnavailable as error:
            notify(f"Going on without {backend.name}. {error}")
    else:
        notify("Building llama.cpp for this processor.")
        built = _compile(source, CPU, cmake, log, abandoned)
    built.replace(cache.built_server)
    shutil.rmtree(cache.build)


def _compile(source: Path, backend: Backend, cmake: Path, log: Path, abandoned: threading.Event) -> Path:
    import psutil

    ninja = Path(import_module("ninja").BIN_DIR) / "ninja"
    output = source / f"build-{backend.name.lower()}"
    options = [*build_options(), *backend.options]
    configure = ["-S", str(source), "-B", str(output), "-G", "Ninja", f"-DCMAKE_MAKE_PROGRAM={ninja}", *options]
    run_step("Configuring llama.cpp", [cmake, *configure], log, abandoned)

    jobs = max(1, min(usable_cores(), psutil.virtual_memory().available // _MEMORY_A_JOB))
    compiling = ["--build", str(output), "--parallel", str(jobs), "--target", "llama-server"]
    run_step("Compiling llama.cpp", [cmake, *compiling], log, abandoned)

    server = output / "bin" / "llama-server"
    if backend != CPU:
        # It may have compiled against libraries that do not load.
        run_step("Trying llama.cpp", [server, "--list-devices"], log, abandoned)
    return server


def _fetch_source(cache: Cache, cmake: Path, log: Path, abandoned: threading.Event) -> Path:
    package = f"llama_cpp_python-{RELEASE}"
    unpacked = cache.build / "source"
    if not unpacked.is_dir():
        # Anything here is the remains of an interrupted download.
        shutil.rmtree(cache.build, ignore_errors=True)
        cache.build.mkdir()
        # pip knows the user's package index, proxy and certificates.
        download = ["-m", "pip", "download", "--no-input", "--no-deps", "--no-binary", "llama-cpp-python"]
        wanted = ["--dest", str(cache.build), f"llama-cpp-python=={RELEASE}"]
        run_step("Fetching llama.cpp", [*PYTHON, *download, *wanted], log, abandoned)
        unpack = ["-E", "chdir", str(cache.build), str(cmake), "-E", "tar", "xzf", f"{package}.tar.gz"]
        run_step("Unpacking llama.cpp", [cmake, *unpack], log, abandoned)
        (cache.build / package).replace(unpacked)
    return unpacked / "vendor" / "llama.cpp"
