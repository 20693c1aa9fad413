"""Which of a workspace's paths git would ignore."""

from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from forethought.storage.snapshots.git import Git, index_folder


class IgnoreRules:
    """As they are now. Paths start at the workspace, and a folder's prefix ends with a slash."""

    def __init__(self, git: Git, root: Path, looks_above: bool) -> None:
        self._git, self._root = git, root
        places = [root, *(root.parents if looks_above else ())]
        self._nearest = next((place for place in places if _exists(place / ".git")), root)
        self._tracked: dict[Path, set[str]] = {}

    def files(self, prefixes: Collection[str], repositories: Collection[str]) -> list[Path]:
        """All that the rules depend on, given the folders that have a .gitignore and those that have a .git."""
        above = [place for place in self._root.parents if place.is_relative_to(self._nearest)]
        found = [folder / ".gitignore" for folder in (*above, *(self._root / prefix for prefix in prefixes))]
        for top in (self._nearest, *(self._root / prefix for prefix in repositories)):
            found += [index_folder(top) / "index", index_folder(top) / "info/exclude"]
        return found

    def ignored(self, paths: Collection[str], repositories: Collection[str]) -> set[str]:
        """A nested repository has only its own rules. What a repository tracks is never ignored."""
        by_top: dict[Path, dict[str, str]] = {}
        inner_first = sorted(filter(None, repositories), key=len, reverse=True)
        for path in paths:
            if prefix := next((one for one in inner_first if path.startswith(one)), None):
                by_top.setdefault(self._root / prefix, {})[path.removeprefix(prefix)] = path
            else:
                by_top.setdefault(self._top, {})[self._lead + path] = path
        return {
            names[name]
            for top, names in by_top.items()
            for name in self._git.ignored(top, names)
            if name not in self._tracked_in(top)
        }

    @property
    def reach_in(self) -> bool:
        """Whether there may be rules besides those of the .gitignore files in the workspace."""
        return self._nearest != self._root

    @cached_property
    def _top(self) -> Path:
        """A repository that ignores the whole workspace, as one of dotfiles does, has no say in it."""
        if self.reach_in and self._git.ignored(self._nearest, [str(self._root.relative_to(self._nearest))]):
            return self._root
        return self._nearest

    @cached_property
    def _lead(self) -> str:
        return "".join(f"{part}/" for part in self._root.relative_to(self._top).parts)

    def _tracked_in(self, top: Path) -> set[str]:
        """With the folders that hold them."""
        if top not in self._tracked:
            found = self._tracked[top] = set()
            for path in self._git.tracked(top) if _exists(top / ".git") else ():
                while path and path not in found:
                    found.add(path)
                    path = path.rpartition("/")[0]
        return self._tracked[top]


def _exists(path: Path) -> bool:
    with suppress(OSError):
        return path.exists()
    return False
