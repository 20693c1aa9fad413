import sys
import threading
from types import SimpleNamespace

import pytest

from forethought.models.local.build import build_options, build_server
from forethought.models.local.gpu import gpu_backends

# Stands in for CMake: the server that it builds is a script that names the build's last option.
CMAKE = """
PATH=/usr/bin:/bin
[ "$1" = --build ] && exit
for last; do :; done
case $last in *"$BROKEN"*) echo 'error: no headers'; exit 1;; esac
mkdir -p "$4/bin" && printf '#!/bin/sh\\n# %s\\n' "$last" > "$4/bin/llama-server" && chmod +x "$4/bin/llama-server"
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setattr("forethought.models.local.gpu.TOOLKIT_FOLDERS", ())
    monkeypatch.setattr("platform.system", lambda: "Linux")

    def install(programs):
        for name, script in programs.items():
            (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / "bin" / name).chmod(0o755)

    return install


@pytest.mark.parametrize(
    ("programs", "backends"),
    [
        ({"nvcc": ""}, []),
        ({"nvcc": "", "nvidia-smi": "echo No devices were found; exit 6"}, []),
        ({"nvidia-smi": "echo GPU 0: A100"}, []),
        ({"nvcc": "", "nvidia-smi": "echo GPU 0: A100"}, ["CUDA"]),
        ({"hipconfig": "", "rocminfo": "echo '  Device Type:   CPU'"}, []),
        ({"hipconfig": "", "rocminfo": "echo '  Device Type:   GPU'"}, ["HIP"]),
        ({"glslc": "", "vulkaninfo": "echo PHYSICAL_DEVICE_TYPE_CPU"}, []),
        ({"glslc": "", "vulkaninfo": "echo PHYSICAL_DEVICE_TYPE_DISCRETE_GPU"}, ["Vulkan"]),
    ],
)
def test_a_backend_needs_both_its_toolchain_and_a_device(install, programs, backends):
    install(programs)
    assert [backend.name for backend in gpu_backends()] == backends


@pytest.mark.parametrize(("broken", "built"), [("nothing", "CUDA_COMPILER"), ("CUDA_COMPILER", "METAL=OFF")])
def test_the_build_is_for_the_gpu_and_for_the_cpu_if_that_fails(install, cache, tmp_path, monkeypatch, broken, built):
    install({"nvcc": "", "nvidia-smi": "echo GPU 0: A100", "cmake": CMAKE})
    monkeypatch.setenv("BROKEN", broken)
    monkeypatch.setitem(sys.modules, "cmake", SimpleNamespace(CMAKE_BIN_DIR=tmp_path / "bin"))
    monkeypatch.setitem(sys.modules, "ninja", SimpleNamespace(BIN_DIR=tmp_path / "bin"))
    (cache.build / "source").mkdir(parents=True)
    said = []
    build_server(cache, said.append, threading.Event())
    assert built in cache.built_server.read_text()
    assert ("no headers" in " ".join(said)) == (broken != "nothing")


def test_a_processor_with_amx_gets_a_server_of_its_own_that_is_built_without_it(cache, tmp_path, monkeypatch):
    monkeypatch.setattr("forethought.models.local.cache.CPU_INFO", info := tmp_path / "cpuinfo")
    info.write_text("flags : avx2")
    cache.built_server.touch()
    assert cache.server() and "amx" not in " ".join(build_options())
    info.write_text("flags : avx2 amx_tile")
    assert cache.server() is None
    assert sum("-mno-amx-tile" in option for option in build_options()) == 2
