"""Confines a command with bubblewrap."""

import errno
import os
import subprocess
from functools import cache

from forethought.errors import ToolRefused
from forethought.tools.workspace import Workspace

_BWRAP = ("bwrap", "--unshare-all", "--die-with-parent", "--cap-drop", "ALL")
_ALL_FILES = ("--ro-bind", "/", "/")
# All that a member sees of the machine.
_PROGRAMS = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"),
    *("/etc/alternatives", "/etc/ld.so.cache", "/etc/localtime", "/etc/passwd", "/etc/group"),
)
_SCRATCH = (
    *("--dev", "/dev", "--proc", "/proc"),
    # Other programs' sockets live in these two, and a read-only mount would not stop a connection.
    *("--tmpfs", "/tmp", "--tmpfs", "/run", "--setenv", "TMPDIR", "/tmp"),
)

# The last can make a link with neither of the others.
_REFUSED = ("symlink", "symlinkat", "io_uring_setup")


def sandbox_works() -> bool:
    """Whether bubblewrap is installed and may create its namespaces here."""
    return _problem() is None


def sandbox_arguments(workspace: Workspace) -> list[str]:
    """What to put before a command so that it can change only the workspace."""
    if problem := _problem():
        raise ToolRefused(
            f"The sandbox is on, but bubblewrap does not work here: {problem}. "
            "Install bubblewrap and allow user namespaces, or turn the sandbox setting off."
        )
    root, home = workspace.root, workspace.home
    # It must exist to be mounted read-only; otherwise the command could create it and write a policy.
    (root / ".forethought").mkdir(exist_ok=True)
    settings = (root / ".forethought").resolve()
    mounts = [(root, ["--bind", str(root), str(root)]), (settings, ["--ro-bind", str(settings), str(settings)])]
    for file in workspace.own_files:
        if file.is_relative_to(root) and not file.is_relative_to(home) and file.exists():
            mounts.append((file, ["--ro-bind", str(file), str(file)]))
    if home.exists():
        mounts.append((home, ["--tmpfs", str(home)]))
    shown: tuple[str, ...] = _ALL_FILES
    if workspace.confined:
        mounts.append((root.parent, ["--tmpfs", str(root.parent)]))
        shown = tuple(argument for path in _PROGRAMS for argument in ("--ro-bind-try", path, path))
    # An inner mount must follow the one that holds it.
    mounts.sort(key=lambda mount: len(mount[0].parts))
    own = (argument for _, arguments in mounts for argument in arguments)
    command = [*_BWRAP, *shown, *_SCRATCH, *own, "--chdir", str(root), "--"]
    return without_links(command) if workspace.confined else command


def _problem() -> str | None:
    try:
        command = [*_BWRAP, *_ALL_FILES, *_SCRATCH, "true"]
        trial = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=10)
    except FileNotFoundError:
        return "bwrap is not on the PATH"
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return None if trial.returncode == 0 else trial.stderr.decode(errors="replace").strip()


def without_links(bwrap: list[str]) -> list[str]:
    """The same command line, with a seccomp filter. In a namespace of its own, an overlay could copy a link in."""
    filtered = [bwrap[0], "--unshare-user", "--disable-userns", "--seccomp", "9", *bwrap[1:]]
    return ["sh", "-c", 'exec "$@" 9<"$0"', f"/proc/{os.getpid()}/fd/{_filter()}", *filtered]


@cache
def _filter() -> int:
    try:
        import pyseccomp
    except (ImportError, RuntimeError, OSError) as error:
        raise ToolRefused(f"A team's shell needs libseccomp and forethought[server] on each worker: {error}.") from None
    rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
    for call in _REFUSED:
        rules.add_rule(pyseccomp.ERRNO(errno.EPERM), call)
    with open(descriptor := os.memfd_create("no-links"), "wb", closefd=False) as file:
        rules.export_bpf(file)
    return descriptor
