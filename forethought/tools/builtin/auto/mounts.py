"""Works out the mounts for one command."""

# Unlike those of `Path`, the tests of `os.path` never raise.
# ruff: noqa: PTH110, PTH113, PTH115

import hashlib
import os
import shutil
import subprocess
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from forethought.errors import ToolRefused
from forethought.tools.builtin.auto import git, machine
from forethought.tools.builtin.auto.guard import Baseline
from forethought.tools.builtin.auto.survey import Tree, order_places, outermost, walk, way_to
from forethought.tools.builtin.sandbox import PROGRAMS, command_line, in_order
from forethought.tools.workspace import Workspace

# bubblewrap's time grows with the square of this: half a second for 400 mounts, and three for 1,000.
MOST_READ_ONLY = 400
MOST_HIDDEN = 1000
# Their tools fail if they cannot write there, so each is covered by an empty folder that lasts for the command.
_CACHES = (".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".import_linter_cache")

Mount = tuple[Path, list[str]]


@dataclass
class Protection:
    """What is protected in the workspace, as it is now."""

    tree: Tree
    baseline: Baseline
    hidden: set[Path]
    read_only: set[Path]
    # The folders that are read-only as a whole, since they hold too many protected files.
    crowded: set[Path]
    # What is hidden or gives orders.
    sensitive: set[Path]


def protect(workspace: Workspace, left_out: Iterable[Path], public: Collection[str]) -> Protection:
    """`public` are files that are known to hold no secret, whatever their names."""
    root, tree = workspace.root, walk(workspace.root, {str(workspace.home)})
    orders, secrets = order_places(workspace, tree), _secrets_in(tree, public) | workspace.own_files
    hidden = {path for path in {*secrets, workspace.home} if root in path.parents and os.path.lexists(path)}
    absent = {place for place in orders if not os.path.lexists(place)}
    read_only = {path for path in (orders - absent) | set(left_out) if root in path.parents and os.path.lexists(path)}
    # A cache that ignores itself is left out piece by piece.
    read_only |= {one for path in read_only for one in path.parents if one.name in _CACHES and root in one.parents}
    hidden, read_only = hidden | _other_names(tree, hidden), outermost(read_only | _other_names(tree, read_only))
    links = {path for path in hidden | read_only if path.is_symlink()}
    hidden, (read_only, crowded) = outermost(hidden - links), _few_enough(read_only - links - hidden)
    if len(hidden) > MOST_HIDDEN:
        raise ToolRefused(f"The workspace has {len(hidden):,} secret files, and the sandbox hides {MOST_HIDDEN:,}.")
    skipped = {str(path) for path in hidden | read_only}
    # Packages that a command can write to are watched like any other folder.
    writable = [one for one in map(Path, tree.packages) if skipped.isdisjoint(map(str, (one, *one.parents)))]
    known = tree.orders.union(*(walk(one, skipped, in_packages=True).orders for one in writable))
    targets = {str(link): os.readlink(link) for link in links}
    baseline = Baseline(str(root), sorted(skipped), sorted(known), sorted(map(str, absent)), targets)
    return Protection(tree, baseline, hidden, read_only, crowded, hidden | (orders & read_only))


def _secrets_in(tree: Tree, public: Collection[str] = ()) -> set[Path]:
    """With where their links lead. A folder that cannot be listed may hold some."""
    named = (Path(path) for path in tree.secrets | tree.channels | tree.unlisted if path not in public)
    return {place for path in named for place in way_to(path)}


def _other_names(tree: Tree, paths: set[Path]) -> set[Path]:
    """Hard links to those files."""
    shared = {found.st_ino for path in paths if os.path.isfile(path) and (found := path.lstat()).st_nlink > 1}
    return {Path(path) for path, inode in tree.inodes.items() if inode in shared} if shared else set()


def _few_enough(paths: set[Path]) -> tuple[set[Path], set[Path]]:
    """Python's caches go first, since it can make them again. Then folders stand in for the many files in them."""
    if len(paths) > MOST_READ_ONLY:
        paths = {path for path in paths if path.name != "__pycache__"}
    crowded: set[Path] = set()
    while len(paths) > MOST_READ_ONLY:
        counts = Counter(folder for path in paths for folder in path.parents)
        enough = min(len(paths) - MOST_READ_ONLY + 1, len(paths) // 10)
        folder = max((one for one in counts if counts[one] >= max(enough, 2)), key=lambda one: len(one.parts))
        paths = {path for path in paths if folder not in path.parents} | {folder}
        crowded.add(folder)
    return paths, crowded & paths


@dataclass
class Mounts:
    """Keeps, for a run, what it has found of the machine. `scratch` is a folder of the run's own."""

    workspace: Workspace
    scratch: Path

    def arguments(self, protection: Protection, command: str) -> list[str]:
        root, home = self.workspace.root, Path.home().resolve()
        shown, secrets, copies = (
            (set(map(Path, PROGRAMS)), set(), {}) if self.workspace.confined else self._beyond(protection, command)
        )
        ways = [list(way_to(path)) for path in shown if os.path.exists(path)]
        places = outermost({root, *(way[-1] for way in ways)})
        links = {link for way in ways for link in way[:-1] if places.isdisjoint(link.parents)}
        secrets |= {self.workspace.home, *self.workspace.own_files}
        secrets = {path for path in secrets if not places.isdisjoint(path.parents) and os.path.exists(path)}
        secrets = outermost({path for path in secrets if not (path.is_relative_to(root) or root.is_relative_to(path))})
        caches = {path for path in protection.read_only if path.name in _CACHES and path.is_dir()}
        hidden = secrets | protection.hidden
        # The agent's home may hold the workspace, beside all else that it has.
        is_around = self.workspace.home in root.parents and root not in places
        empty = (self._in_tmp({*places, *links}) - places) | ({self.workspace.home} if is_around else set())

        mounts: list[Mount] = [(path, ["--tmpfs", str(path)]) for path in empty]
        mounts += [(link, ["--symlink", str(link.readlink()), str(link)]) for link in links]
        mounts += [_bound(path, "--ro-bind") for path in places - {root}]
        if places.isdisjoint([home, *home.parents, home / ".cache"]) and not self.workspace.confined:
            mounts.append((home / ".cache", ["--tmpfs", str(home / ".cache")]))
        mounts.append((root, self._pinned(protection)))
        for path in protection.read_only:
            mounts.append((path, ["--tmpfs", str(path)]) if path in caches else _bound(path, "--ro-bind-try"))
        mounts += [(path, ["--ro-bind", str(copy), str(path)]) for path, copy in copies.items() if path not in hidden]
        mounts += [(path, _hiding(path)) for path in hidden]
        # What is inside a hidden folder is gone with it.
        mounts = [mount for mount in mounts if hidden.isdisjoint(mount[0].parents)]
        start = ["--dev", "/dev", "--proc", "/proc", "--tmpfs", "/run", "--bind", str(self.scratch / "tmp"), "/tmp"]
        # Otherwise a write beside the workspace would seem to succeed, and be lost.
        closing = [word for path in ("/", *empty) for word in ("--remount-ro", str(path))]
        return [*start, *in_order(mounts), *closing, *self._variables(protection)]

    @cached_property
    def _machine(self) -> tuple[set[Path], set[Path]]:
        return machine.programs(self.workspace.root), machine.system_secrets()

    def _beyond(self, protection: Protection, command: str) -> tuple[set[Path], set[Path], dict[Path, Path]]:
        """What is shown outside the workspace, what is hidden in that, and the files that a copy stands in for."""
        root, tree, (programs, secrets) = self.workspace.root, protection.tree, self._machine
        leads = [*map(Path, tree.environments), *(Path(link) for link in tree.links if "env" in Path(link).name)]
        shown = programs | machine.pythons([*leads, *machine.paths_named_in(command, root)], root)
        secrets = secrets | machine.listening_sockets()
        top = git.enclosing_repository(root)
        if top and top != root:
            # Git would take the rest of the repository for deleted.
            rest = walk(top, {str(root), str(self.workspace.home)})
            shown |= {top} | machine.pythons(map(Path, rest.environments), root)
            secrets |= _secrets_in(rest)
        folders = git.folders_of(top / ".git") if top else []
        files, named = git.settings_of(top or root, folders[0] if folders else None)
        # Without the user's own list of ignored files, git would call those untracked.
        shown |= {*folders, *files, *(one for one in named if "ignore" in one.name and os.path.isfile(one))}
        inner = (Path(path) for path in tree.orders if path.endswith("/.git"))
        configs = {*files, *(one / "config" for path in inner for one in git.folders_of(path) if root in one.parents)}
        copies = {file.resolve(): self._copy(text) for file in configs if (text := git.without_credentials(file))}
        tracked = [path for path in secrets | protection.hidden if top in path.parents]
        if top and folders and tracked and (index := self._index_without(tracked, top, folders[0])):
            copies[folders[0] / "index"] = index
        return shown, secrets, copies

    def _index_without(self, hidden: list[Path], top: Path, git_folder: Path) -> Path | None:
        """A copy of git's index by which the hidden files are unchanged. `git diff` would fail on them."""
        script = 'git --literal-pathspecs ls-files -z -- "$@" | git update-index -z --assume-unchanged --stdin'
        with suppress(OSError, subprocess.SubprocessError):
            index = self._place_for(repr([(git_folder / "index").stat().st_ctime_ns, sorted(hidden)]).encode())
            if index.exists():
                return index
            shutil.copy2(git_folder / "index", index)
            # Git runs what the repository's settings name, so it is confined too.
            mounts = ["--ro-bind", "/", "/", "--dev", "/dev", "--bind", str(index.parent), str(index.parent)]
            line = [*command_line(Workspace(top, self.workspace.home), mounts, None), "sh", "-c", script, "sh"]
            variables = machine.needed_variables(dict(os.environ)) | {"GIT_INDEX_FILE": str(index)}
            subprocess.run([*line, *hidden], env=variables, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
            return index
        return None

    def _copy(self, content: bytes) -> Path:
        if not (file := self._place_for(content)).exists():
            file.write_bytes(content)
        return file

    def _place_for(self, key: bytes) -> Path:
        """Most commands of a run can use the same copy."""
        (folder := self.scratch / hashlib.sha256(key).hexdigest()).mkdir(exist_ok=True)
        return folder / "copy"

    def _pinned(self, protection: Protection) -> list[str]:
        """The workspace. The folders that hold anything protected cannot be renamed, since each is a mount point.

        Those mounts are covered up again, or no file could be renamed from one such folder into another.
        """
        root = self.workspace.root
        kept = {path for path in protection.read_only if path.name not in (*_CACHES, "__pycache__")}
        kept |= protection.hidden | set(map(Path, protection.baseline.links))
        folders = {folder for path in kept for folder in path.parents if root in folder.parents}
        whole = _bound(root, "--bind")[1]
        return [*whole, *in_order(_bound(folder, "--bind") for folder in folders), *whole] if folders else whole

    def _in_tmp(self, paths: set[Path]) -> set[Path]:
        """The folders of the real /tmp that hold any of those. A command may have left a link in the place of one."""
        names = {path.parts[2] for path in paths if Path("/tmp") in path.parent.parents}
        for name in names | {path.name for path in paths if path.parent == Path("/tmp")}:
            if (place := self.scratch / "tmp" / name).is_symlink():
                place.unlink()
        return {Path("/tmp", name) for name in names}

    def _variables(self, protection: Protection) -> list[str]:
        variables = {"TMPDIR": "/tmp", "PYTHONDONTWRITEBYTECODE": "1", "GIT_OPTIONAL_LOCKS": "0"}
        # npm fails if it cannot write its cache, which is in the user's home.
        variables["npm_config_cache"] = "/tmp/.npm"
        if self.workspace.root / ".coverage" in protection.read_only:
            variables["COVERAGE_FILE"] = "/tmp/.coverage"
        return [word for name, value in variables.items() for word in ("--setenv", name, value)]


def _bound(path: Path, how: str) -> Mount:
    return path, [how, str(path), str(path)]


def _hiding(path: Path) -> list[str]:
    """A bound device cannot be opened, so a read fails, and is not taken for that of an empty file."""
    if path.is_dir():
        return ["--tmpfs", str(path), "--remount-ro", str(path)]
    return ["--ro-bind", os.devnull, str(path)]
