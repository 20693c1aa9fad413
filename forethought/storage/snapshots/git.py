"""A bare repository of our own, which keeps files' contents and reads the workspace's ignore rules.

Git never sees a setting of the user's or the workspace's, so no hook, filter or monitor runs. It is handed bytes and
not paths, so nothing converts them.
"""

import hashlib
import os
import shutil
import subprocess
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from forethought.errors import InputError

# A .gitignore that is a pipe would hold git for ever.
RULES_SECONDS = 30
_SETTINGS = ("-c", "core.compression=1", "-c", "core.attributesFile=", "-c", "gc.auto=0")


class NoSnapshot(InputError):
    """Its text is the cause, as part of a sentence."""


class Git:
    def __init__(self, folder: Path, workspace: Path) -> None:
        self._folder, self._workspace = folder, workspace
        self._program = ""

    def find(self) -> str:
        """The program. Never one in the workspace, where a sandboxed command could have put it."""
        self._program = self._program or self._search()
        return self._program

    def _search(self) -> str:
        for folder in filter(Path.is_absolute, map(Path, os.get_exec_path())):
            found = shutil.which("git", path=folder)
            if found and not any(place.resolve().is_relative_to(self._workspace) for place in (folder, Path(found))):
                return found
        raise NoSnapshot("git is not installed, or is not on the PATH")

    @contextmanager
    def writing(self) -> Iterator[Callable[[bytes], str]]:
        """Gives a function that stores a blob and returns its id. All are safe once the block has ended."""
        with ExitStack() as stack:
            pipes: list[IO[bytes]] = []

            def write(data: bytes) -> str:
                if not pipes:
                    pipes.append(stack.enter_context(self._importing()))
                pipes[0].writelines([b"blob\ndata %d\n" % len(data), data, b"\n"])
                return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()

            yield write

    @contextmanager
    def reading(self) -> Iterator[Callable[[str], bytes]]:
        with ExitStack() as stack:
            started: list[subprocess.Popen[bytes]] = []

            def read(blob: str) -> bytes:
                if not started:
                    started.append(stack.enter_context(self._start("cat-file", "--batch")))
                asked, given = started[0].stdin, started[0].stdout
                assert asked and given
                with suppress(BrokenPipeError):
                    os.write(asked.fileno(), f"{blob}\n".encode())
                match given.readline().split():
                    case [_, b"blob", size]:
                        return given.read(int(size) + 1)[:-1]
                raise NoSnapshot(f"{self._folder} no longer has a version that it kept")

            yield read

    def keep_only(self, blobs: set[str]) -> None:
        objects = self._folder / "objects"
        stored = set(self._run("cat-file", "--batch-all-objects", "--batch-check=%(objectname)").decode().split())
        loose = {path.parent.name + path.name: path for path in objects.glob("??/*")}
        packs = set(objects.glob("pack/*"))
        if packs and stored - blobs:
            wanted = "".join(f"{blob}\n" for blob in stored & blobs - set(loose)).encode()
            name = self._run("pack-objects", "-q", "--window=0", str(objects / "pack/pack"), given=wanted)
            for path in packs - set(objects.glob(f"pack/pack-{name.decode().strip()}.*")):
                path.unlink()
        for blob in set(loose) - blobs:
            loose[blob].unlink()

    def ignored(self, top: Path, paths: Collection[str]) -> set[str]:
        """Those of the paths, which start at `top`, that its .gitignore files and its repository's `exclude` name."""
        exclude = index_folder(top) / "info/exclude"
        # With "./", a name that starts with a colon is no pathspec magic.
        given = b"".join(b"./%b\0" % os.fsencode(path) for path in paths)
        settings = ["-c", f"core.excludesFile={exclude if os.access(exclude, os.R_OK) and exclude.is_file() else ''}"]
        words = [*settings, f"--work-tree={top}", "check-ignore", "--no-index", "--stdin", "-z"]
        found = self._run(*words, given=given, cwd=top, fine=(0, 1), seconds=RULES_SECONDS, GIT_FLUSH="0")
        return {path.removeprefix("./") for path in os.fsdecode(found).split("\0")[:-1]}

    def tracked(self, top: Path) -> list[str]:
        """What the index of the repository there lists. With our folder as the common one, its config is not read."""
        places: dict[str, Any] = {
            "GIT_DIR": str(index_folder(top)),
            "GIT_COMMON_DIR": str(self._folder),
            "GIT_WORK_TREE": str(top),
        }
        try:
            found = self._run("ls-files", "-z", cwd=top, seconds=RULES_SECONDS, **places)
        except NoSnapshot:
            return []
        return os.fsdecode(found).split("\0")[:-1]

    @contextmanager
    def _importing(self) -> Iterator[IO[bytes]]:
        with suppress(BrokenPipeError), self._start("fast-import", "--quiet", "--depth=0") as process:
            assert process.stdin
            try:
                yield process.stdin
            finally:
                said = process.communicate()[1]
        if process.returncode:
            raise _failure(said)

    def _run(
        self, *words: str, given: bytes = b"", fine: Collection[int] = (0,), seconds: int | None = None, **more: Any
    ) -> bytes:
        with self._start(*words, **more) as process:
            try:
                found, said = process.communicate(given, seconds)
            except subprocess.TimeoutExpired:
                process.kill()
                raise NoSnapshot(f"git took over {seconds} seconds to read the ignore rules") from None
        if process.returncode not in fine:
            raise _failure(said)
        return found

    def _start(self, *words: str, cwd: Path | None = None, **variables: str) -> subprocess.Popen[bytes]:
        if words[0] != "init" and not (self._folder / "objects/pack").exists():
            self._run("init", "--quiet", "--bare", "--template=")
        own = {"GIT_DIR": str(self._folder), "GIT_CONFIG_NOSYSTEM": "1", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
        return subprocess.Popen(
            [self.find(), *_SETTINGS, *words],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=cwd or self._folder.parent,
            # With no HOME, there is no global config to find.
            env=own | variables,
            # Ctrl-C is for the command. The snapshot after it must still be taken.
            start_new_session=True,
        )


def index_folder(top: Path) -> Path:
    """In a submodule or a worktree, `.git` is a file that names it."""
    with suppress(OSError):
        if (top / ".git").is_file():
            with (top / ".git").open("rb") as file:
                return top / os.fsdecode(file.readline(4096).removeprefix(b"gitdir:").strip().replace(b"\0", b""))
    return top / ".git"


def _failure(said: bytes) -> NoSnapshot:
    lines = said.decode(errors="replace").strip().splitlines()
    cause = next(
        (line for line in lines if line.startswith(("fatal", "error"))), lines[0] if lines else "it was stopped"
    )
    return NoSnapshot(f"git failed ({cause.rstrip('.')})")
