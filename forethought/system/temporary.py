"""Where a user's servers keep their sockets."""

import os
import stat
from pathlib import Path

# A socket's whole path may have 103 bytes on macOS.
_LONGEST_TMPDIR = 54


def servers_root() -> Path:
    """Among the temporary files, which are this machine's alone. The sandbox hides it from commands."""
    named = Path(os.environ.get("TMPDIR") or "/tmp").resolve()
    return (named if _suits(named) else Path("/tmp")) / f"forethought-{os.geteuid()}"


def _suits(folder: Path) -> bool:
    # llama-server splits its address at commas.
    if len(bytes(folder)) > _LONGEST_TMPDIR or "," in str(folder) or not os.access(folder, os.W_OK | os.X_OK):
        return False
    # Whoever may rename a folder on the way could put one of their own in its place.
    return all(
        found.st_uid in (0, os.geteuid()) and (found.st_mode & stat.S_ISVTX or not found.st_mode & 0o022)
        for found in map(os.stat, (folder, *folder.parents))
    )
