"""Takes back the orders that a command has given. A mount protects only what exists, and cannot protect a link.

If the agent is killed during a command, this file is run as a program on the baseline that it left.
"""

# Unlike those of `Path`, the tests of `os.path` never raise.
# ruff: noqa: PTH112, PTH115

import json
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path

from forethought.tools.builtin.auto.survey import Tree, walk

HELD = ".held"


@dataclass(frozen=True)
class Baseline:
    """The workspace before a command."""

    root: str
    # What the command cannot write, so that it needs no second look.
    skipped: list[str]
    orders: list[str]
    # Places that would give orders if they existed.
    absent: list[str]
    # Protected links, and where they lead.
    links: dict[str, str]

    def save(self, file: Path) -> None:
        file.write_text(json.dumps(asdict(self)), encoding="utf-8")


def take_back(before: Baseline) -> tuple[Tree, list[str]]:
    """The workspace as it then is, and a sentence for each change. Nothing is deleted."""
    root, said = Path(before.root), []

    def hold(path: Path) -> None:
        names = (path.with_name(f"{path.name}{HELD}{number or ''}") for number in count())
        with _writable(path.parent):
            held = path.rename(next(name for name in names if not os.path.lexists(name)))
        said.append(f"{path.relative_to(root)} was renamed to {held.name}.")

    for link, target in ((Path(link), target) for link, target in before.links.items()):
        if os.path.isdir(link.parent) and not (link.is_symlink() and os.readlink(link) == target):
            if os.path.lexists(link):
                hold(link)
            with _writable(link.parent):
                link.symlink_to(target)
            said.append(f"The link {link.relative_to(root)} was put back.")
    while True:
        tree = walk(root, set(before.skipped), in_packages=True)
        # A folder that cannot be listed could hide one.
        if opened := [folder for folder in tree.unlisted if os.lstat(folder).st_uid == os.geteuid()]:
            for folder in map(Path, opened):
                folder.chmod(folder.stat().st_mode | stat.S_IRWXU)
            continue
        new = set(map(Path, tree.orders.difference(before.orders)))
        for place in map(Path, before.absent):
            ways = [folder for folder in place.parents if str(folder) in tree.links]
            new.update(ways or ([place] if str(place) in tree.inodes else []))
        if not new:
            return tree, said
        hold(min(new))


@contextmanager
def _writable(folder: Path) -> Iterator[None]:
    mode = folder.stat().st_mode
    if is_closed := not os.access(folder, os.W_OK | os.X_OK):
        folder.chmod(mode | stat.S_IRWXU)
    try:
        yield
    finally:
        if is_closed:
            folder.chmod(mode | stat.S_IXUSR)


if __name__ == "__main__":
    take_back(Baseline(**json.loads(Path(sys.argv[1]).read_bytes())))
