"""Which of llama.cpp's GPU backends have both a toolchain and a device on this machine."""

import os
import platform
import re
import shutil
import subprocess
from dataclasses import dataclass

# Where NVIDIA's and AMD's installers put their programs, without adding them to PATH.
TOOLKIT_FOLDERS = ("/usr/local/cuda/bin", "/opt/rocm/bin")


@dataclass(frozen=True)
class Backend:
    name: str
    # For CMake.
    options: tuple[str, ...]


# Metal is on by default on a Mac.
CPU = Backend("CPU", ("-DGGML_METAL=OFF",))


def gpu_backends() -> list[Backend]:
    """The best first."""
    found = []
    if (platform.system(), platform.machine()) == ("Darwin", "arm64"):
        found.append(Backend("Metal", ("-DGGML_METAL=ON",)))
    if (nvcc := _program("nvcc")) and _prints(r"^GPU \d", "nvidia-smi", "-L"):
        found.append(Backend("CUDA", ("-DGGML_CUDA=ON", f"-DCMAKE_CUDA_COMPILER={nvcc}")))
    if _program("hipconfig") and _prints(r"Device Type:\s+GPU", "rocminfo"):
        found.append(Backend("HIP", ("-DGGML_HIP=ON",)))
    # Vulkan also lists drivers that run on the CPU, and integrated GPUs that may be slower than it.
    if _program("glslc") and _prints("DISCRETE_GPU", "vulkaninfo", "--summary"):
        found.append(Backend("Vulkan", ("-DGGML_VULKAN=ON",)))
    return found


def _program(name: str) -> str | None:
    return shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), *TOOLKIT_FOLDERS]))


def _prints(pattern: str, name: str, *arguments: str) -> bool:
    if not (program := _program(name)):
        return False
    try:
        probe = subprocess.run([program, *arguments], stdin=subprocess.DEVNULL, capture_output=True, timeout=20)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return bool(re.search(pattern, probe.stdout.decode(errors="replace"), re.MULTILINE))
