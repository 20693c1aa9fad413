"""Finds what a workspace has that a command must not read or change."""

# Unlike those of `Path`, the tests of `os.path` never raise.
# ruff: noqa: PTH112, PTH114

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from forethought.config.documents import read_text
from forethought.errors import InputError
from forethought.text.imports import imports_in
from forethought.tools.builtin.auto import git
from forethought.tools.workspace import SECRET_FOLDERS, Workspace, is_secret_path

_INSTRUCTIONS = ("agents.md", "claude.md", ".goosehints")
# Files and folders that tell this agent, another one or git what to do, outside any sandbox.
ORDER_NAMES = frozenset(
    {*_INSTRUCTIONS, ".agents", ".claude", ".forethought", ".mcp.json"}
    | {".git", ".gitmodules", ".husky", ".pre-commit-config.yaml", "lefthook.yml"}
)
_MOST_BYTES = 20_000_000
_EDITORS_SERVERS = ("/.vscode/mcp.json", "/.cursor/mcp.json")
# What looks like a key in these is a library's own, such as its list of certificate authorities.
_PACKAGES = frozenset({"site-packages", "dist-packages", "node_modules"})
_MOST_LINKS = 40


@dataclass
class Tree:
    """One walk through a folder. Paths are text, which is much quicker than `Path`."""

    inodes: dict[str, int] = field(default_factory=dict)
    # What gives orders by its name, and the HEAD that makes a folder a repository.
    orders: set[str] = field(default_factory=set)
    secrets: set[str] = field(default_factory=set)
    links: set[str] = field(default_factory=set)
    # Sockets and pipes, behind which another program may listen.
    channels: set[str] = field(default_factory=set)
    unlisted: set[str] = field(default_factory=set)
    # Python's virtual environments.
    environments: set[str] = field(default_factory=set)
    # The folders of installed packages that were not entered.
    packages: set[str] = field(default_factory=set)


def walk(top: Path, skipped: Collection[str] = (), in_packages: bool = False) -> Tree:
    """It follows no link, and enters neither a `.git` nor what is `skipped`."""
    tree, waiting = Tree(), [(str(top), False)]
    while waiting:
        folder, is_package = waiting.pop()
        try:
            with os.scandir(folder) as listing:
                entries = list(listing)
        except PermissionError:
            tree.unlisted.add(folder)
            continue
        except OSError:
            continue
        names = {entry.name for entry in entries}
        if _is_repository(names):
            tree.orders.add(f"{folder}/HEAD")
        if "pyvenv.cfg" in names:
            tree.environments.add(folder)
        for entry in entries:
            path, name = entry.path, entry.name.casefold()
            tree.inodes[path] = entry.inode()
            if name in ORDER_NAMES or (name == "mcp.json" and path.casefold().endswith(_EDITORS_SERVERS)):
                tree.orders.add(path)
            if entry.is_dir(follow_symlinks=False):
                if name in SECRET_FOLDERS and not is_package:
                    tree.secrets.add(path)
                if name in _PACKAGES and not in_packages:
                    tree.packages.add(path)
                elif name != ".git" and path not in skipped:
                    waiting.append((path, is_package or name in _PACKAGES))
                continue
            if entry.is_symlink():
                tree.links.add(path)
            elif not entry.is_file():
                tree.channels.add(path)
            if not is_package and is_secret_path(path) and not os.path.isdir(path):
                tree.secrets.add(path)
    return tree


def _is_repository(names: set[str]) -> bool:
    """Whether git would take a folder that holds these for one."""
    return "HEAD" in names and ({"objects", "refs"} <= names or "commondir" in names)


def order_places(workspace: Workspace, tree: Tree) -> set[Path]:
    """All in the workspace that gives orders, or would if it existed, with each link on the way to it."""
    root, named = workspace.root, set(map(Path, tree.orders))
    named |= _imported_by([path for path in named if path.name.casefold() in _INSTRUCTIONS], root)
    repositories = {path.parent for path in named if path.name == ".git"} | {git.enclosing_repository(root)}
    for top in filter(None, repositories):
        folders = git.folders_of(top / ".git")
        named.update(folders, *git.settings_of(top, folders[0] if folders else None))
        named.update(hook for folder in folders for hook in folder.glob("hooks/*"))
    named.update([inner for head in named if head.name == "HEAD" for inner in head.parent.iterdir()])
    # A trusted workspace's .env holds settings. The database's other files come and go.
    named |= {root / ".env", *workspace.loaded_files, *filter(os.path.lexists, workspace.own_files)}
    named -= {root / ".env"} if os.path.isdir(root / ".env") else set()
    places: set[Path] = set()
    while named:
        places |= {place for path in named for place in way_to(path) if root in place.parents}
        folders_text = tuple(f"{place}/" for place in places)
        named = {Path(link) for link in tree.links if link.startswith(folders_text)} - places
    return places


def _imported_by(files: list[Path], root: Path) -> set[Path]:
    """At any depth. One that is not there yet would be read once it is."""
    found: set[Path] = set()
    for file in files:
        real = Path(os.path.realpath(file))
        with suppress(InputError):
            names = imports_in(read_text(real, _MOST_BYTES)) if root in real.parents and real.is_file() else []
            new = {Path(os.path.normpath(real.parent / name)) for name in names} - found
            new = {path for path in new if not os.path.isdir(path)}
            found |= new
            files += new
    return found


def gives_orders(workspace: Workspace, real: Path) -> bool:
    """Whether a file there would. It blocks."""
    inner = [part.casefold() for part in real.relative_to(workspace.root).parts]
    if not ORDER_NAMES.isdisjoint(inner) or str(real).casefold().endswith(_EDITORS_SERVERS):
        return True
    # The last of the three parts that make a folder a repository.
    for place in (real, *real.parents[: len(inner) - 1]):
        parts = {name for name in ("HEAD", "objects", "refs", "commondir") if os.path.lexists(place.parent / name)}
        if _is_repository(parts | {place.name}):
            return True
    return any(map(real.is_relative_to, order_places(workspace, walk(workspace.root, {str(workspace.home)}))))


def way_to(path: Path) -> Iterator[Path]:
    """Each link that is followed to reach a path, and last its real place."""
    place, left, followed = Path("/"), list(reversed(path.parts)), 0
    while left and followed < _MOST_LINKS:
        step = place.parent if (part := left.pop()) == ".." else place / part
        if os.path.islink(step):
            yield step
            left += reversed(step.readlink().parts)
            followed += 1
        else:
            place = step
    if not left:
        yield place


def outermost(paths: Collection[Path]) -> set[Path]:
    return {path for path in paths if not any(parent in paths for parent in path.parents)}
