"""The checks that stand between a path in a step and a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path

from forethought.errors import NeedsApproval, ToolError, ToolRefused
from forethought.text.decoding import NOT_TEXT
from forethought.tools.base import StepContext
from forethought.tools.media import MOST_BYTES
from forethought.tools.workspace import Workspace


def readable_file(workspace: Workspace, path: str, approved: bool) -> Path:
    real = workspace.resolve(path)
    if workspace.is_agent_file(real):
        raise ToolRefused(f"{path} is one of the agent's own files, which tools cannot read.")
    require_file(workspace, real, path)
    if is_secret(workspace, path, real) and not approved:
        raise NeedsApproval(f"{path} may hold secrets.")
    return real


def media_bytes(workspace: Workspace, path: str, approved: bool) -> bytes:
    with file_errors(path):
        real = readable_file(workspace, path, approved)
        if real.stat().st_size > MOST_BYTES:
            raise ToolError(f"{path} is larger than the limit of {MOST_BYTES:,} bytes.")
        return real.read_bytes()


def writable_file(workspace: Workspace, path: str) -> Path:
    real = workspace.resolve(path)
    # .forethought, or a file in it, may be a link to a place with an ordinary name.
    settings = workspace.root / ".forethought"
    linked = (entry.resolve() for entry in (settings, *settings.glob("*")) if entry.is_symlink())
    if workspace.is_agent_file(real) or any(map(real.is_relative_to, linked)):
        raise ToolRefused(f"{path} is one of the agent's own files, which tools cannot change.")
    if workspace.is_git_file(real):
        raise ToolRefused(f"{path} is inside .git, which file tools cannot change. Use a git command.")
    if real.exists():
        require_file(workspace, real, path)
    return real


def require_covered(context: StepContext, real: Path, path: str) -> None:
    """For a write that only auto has allowed. A command may have changed a link since the gate looked."""
    if not context.auto or context.approved:
        return
    from forethought.tools.builtin.auto.survey import gives_orders

    workspace = context.workspace
    if real.exists() and any(real.is_relative_to(workspace.root / one) for one in context.left_out):
        raise NeedsApproval(f"{path} is left out of the snapshots, as ignored and huge files are.")
    if is_secret(workspace, path, real) or gives_orders(workspace, real):
        raise NeedsApproval(f"{path} may hold secrets, or gives orders outside the sandbox.")


def is_secret(workspace: Workspace, path: str, real: Path) -> bool:
    """Whether either end of a link is named as a secret."""
    return workspace.is_secret_file(real) or workspace.is_secret_file(workspace.root / path)


def require_file(workspace: Workspace, real: Path, path: str) -> None:
    if real.is_dir():
        raise ToolError(f"{path} is a folder. Name a file; list_files shows them.")
    if not real.exists():
        names = [neighbour.name for neighbour in real.parent.iterdir()] if real.parent.is_dir() else []
        close = [(real.parent / name).relative_to(workspace.root) for name in get_close_matches(real.name, names, n=1)]
        advice = f"Did you mean {close[0]}?" if close else "list_files shows what there is."
        raise ToolError(f"{path} does not exist. {advice}")
    if not real.is_file():
        raise ToolError(f"{path} is a pipe, socket or device. Name an ordinary file.")


@contextmanager
def file_errors(path: str) -> Iterator[None]:
    """Word the system's errors for whoever must mend the step."""
    try:
        yield
    except UnicodeDecodeError:
        raise ToolError(f"{path} {NOT_TEXT}.") from None
    except OSError as error:
        raise ToolError(f"{path}: {error.strerror or error}.") from None
