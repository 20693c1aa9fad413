"""Confines a command with bubblewrap."""

import errno
import os
import shutil
import subprocess
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from forethought.errors import InputError, ToolRefused
from forethought.system.temporary import servers_root
from forethought.tools.workspace import Workspace

_BWRAP = ("bwrap", "--unshare-all", "--die-with-parent", "--cap-drop", "ALL")
_ALL_FILES = ("--ro-bind", "/", "/")
# All that a member sees of the machine.
PROGRAMS = (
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


def require_for_auto(workspace: Path) -> None:
    """Blocks."""
    if Path.home().resolve().is_relative_to(workspace):
        raise InputError(f"Auto cannot work in {workspace}, which has your own settings. Choose a project's folder.")
    _require_for_auto(os.environ.get("PATH"))
    if os.geteuid() == 0 and workspace.stat().st_uid != 0:
        raise InputError(
            f"{workspace} is another user's, and in the sandbox root has no privileges to write there. "
            "Run as that user, or take the folder over with chown -R."
        )


@cache
def _require_for_auto(path: str | None) -> None:
    """A success is kept, since a host asks before every node."""
    if problem := _problem() or (None if shutil.which("nsenter", path=path) else "nsenter is not on the PATH"):
        raise InputError(
            f"Auto needs a sandbox, and none works here: {problem}. On Linux, install the packages bubblewrap and "
            "util-linux, and allow user namespaces. On another system, run Forethought in a Linux virtual machine."
        )


def sandbox_arguments(workspace: Workspace, network: int | None = None) -> list[str]:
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
    mounts += [(hidden, ["--tmpfs", str(hidden)]) for hidden in (home, servers_root()) if hidden.exists()]
    shown: tuple[str, ...] = _ALL_FILES
    if workspace.confined:
        mounts.append((root.parent, ["--tmpfs", str(root.parent)]))
        shown = tuple(argument for path in PROGRAMS for argument in ("--ro-bind-try", path, path))
    return command_line(workspace, [*shown, *_SCRATCH, *in_order(mounts)], network)


def in_order(mounts: Iterable[tuple[Path, list[str]]]) -> list[str]:
    """An inner mount must follow the one that holds it."""
    return [word for _, words in sorted(mounts, key=lambda mount: len(mount[0].parts)) for word in words]


def command_line(workspace: Workspace, mounts: list[str], network: int | None) -> list[str]:
    """`network` is a process whose loopback the command shares. Without one, it has a loopback of its own."""
    entering = ["nsenter", "--preserve-credentials", "--user", "--net", f"--target={network}"] if network else []
    options = [*["--share-net"] * bool(network), *mounts, "--chdir", str(workspace.root), "--"]
    return without_links([*_BWRAP, *options], entering) if workspace.confined else [*entering, *_BWRAP, *options]


def _problem() -> str | None:
    try:
        command = [*_BWRAP, *_ALL_FILES, *_SCRATCH, "true"]
        trial = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=10)
    except FileNotFoundError:
        return "bwrap is not on the PATH"
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return None if trial.returncode == 0 else trial.stderr.decode(errors="replace").strip()


def without_links(bwrap: list[str], entering: Iterable[str] = ()) -> list[str]:
    """The same command line, with a seccomp filter. In a namespace of its own, an overlay could copy a link in."""
    filtered = [bwrap[0], "--unshare-user", "--disable-userns", "--seccomp", "9", *bwrap[1:]]
    return ["sh", "-c", 'exec "$@" 9<"$0"', f"/proc/{os.getpid()}/fd/{_filter()}", *entering, *filtered]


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
