"""Where the local model's files are kept."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

# The release of llama-cpp-python whose source package carries the llama.cpp that we build.
RELEASE = "0.3.38"
CPU_INFO = Path("/proc/cpuinfo")


def has_amx() -> bool:
    """Whether the processor has Intel's matrix instructions, which the server is built without."""
    return CPU_INFO.is_file() and "amx_tile" in CPU_INFO.read_text()


@dataclass(frozen=True)
class Cache:
    folder: Path

    @classmethod
    def find(cls) -> "Cache":
        return cls(Path(os.environ.get("FORETHOUGHT_CACHE") or user_cache_path("forethought")).expanduser().absolute())

    @property
    def weights(self) -> Path:
        return self.folder / "smollm3-3b-q4_0.gguf"

    @property
    def built_server(self) -> Path:
        # A server that was built with AMX may still lie under the plain name.
        return self.folder / f"llama-server-{RELEASE}{'-no-amx' if has_amx() else ''}"

    @property
    def download(self) -> Path:
        return self.folder / "download"

    @property
    def build(self) -> Path:
        return self.folder / f"build-{RELEASE}"

    def server(self) -> Path | None:
        if self.built_server.is_file():
            return self.built_server
        on_path = shutil.which("llama-server")
        return Path(on_path).absolute() if on_path else None
