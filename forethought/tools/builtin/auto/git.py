"""Where git keeps a repository, and which files tell it what to run."""

# Unlike those of `Path`, the tests of `os.path` never raise.
# ruff: noqa: PTH110, PTH111, PTH112, PTH113

import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_CREDENTIAL = re.compile(
    rb"(?im)(?<=://)(?!git@)[^/\s\"]*@|^[ \t]*[\w-]*(?:extraheader|token|pass|password|secret|apikey)[ \t]*=.*$"
)


def enclosing_repository(root: Path) -> Path | None:
    """The top folder of the repository that the workspace is in. One of the user's dotfiles does not count."""
    top = next((folder for folder in (root, *root.parents) if os.path.lexists(folder / ".git")), None)
    return None if top is None or Path.home().resolve().is_relative_to(top) else top


def folders_of(dot_git: Path) -> list[Path]:
    """A repository's own folder, and then those that it shares as a worktree or borrows objects from."""
    own = next(_paths_in(dot_git, dot_git.parent, "gitdir: "), dot_git)
    common = next(_paths_in(own / "commondir", own), own)
    if not (os.path.exists(own / "HEAD") and os.path.isdir(common / "objects") and os.path.isdir(common / "refs")):
        return []
    borrowed = _paths_in(common / "objects/info/alternates", common / "objects")
    return list(dict.fromkeys([own, common, *(one for one in borrowed if os.path.isdir(one / "pack"))]))


def _paths_in(file: Path, base: Path, prefix: str = "") -> Iterator[Path]:
    with suppress(OSError, ValueError):
        for line in os.fsdecode(file.read_bytes()).splitlines() if file.is_file() else []:
            if line.startswith(prefix) and line.strip():
                yield Path(os.path.realpath(base / line.removeprefix(prefix)))


def settings_of(top: Path, git_folder: Path | None) -> tuple[set[Path], set[Path]]:
    """The files that git reads its settings from, and the hooks, programs and files that those settings name."""
    command = ["git", f"--git-dir={git_folder or os.devnull}", "config", "--list", "--show-origin", "--null"]
    try:
        listed = subprocess.run(command, cwd=top, stdin=subprocess.DEVNULL, capture_output=True, timeout=10).stdout
    except (OSError, subprocess.TimeoutExpired):
        return set(), set()
    files, named, fields = set(), set(), os.fsdecode(listed).split("\0")
    for origin, setting in zip(fields[::2], fields[1::2], strict=False):
        if not origin.startswith("file:"):
            continue
        files.add(file := top / origin.removeprefix("file:"))
        key, _, value = setting.partition("\n")
        if re.fullmatch(r"include(if\..*)?\.path", key):
            named.add(file.parent / os.path.expanduser(value))
        elif key in ("core.hookspath", "core.excludesfile", "core.attributesfile"):
            named.add(top / os.path.expanduser(value))
        elif re.fullmatch(r"core\.fsmonitor|alias\..*|(filter|diff|merge)\..*|.*(command|cmd|helper|program)", key):
            words = (top / word for word in re.findall(r"[\w./-]+", value))
            named.update(word for word in words if os.path.isfile(word) and word.is_relative_to(top))
    return files, named


def without_credentials(config: Path) -> bytes | None:
    """None if the file has none."""
    try:
        cleaned, count = _CREDENTIAL.subn(b"", config.read_bytes())
    except OSError:
        return None
    return cleaned if count else None
