"""What turns changed in their workspace, for `diff` and `undo`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from forethought.config.settings import Settings
from forethought.errors import InputError
from forethought.runtime.records import Records
from forethought.storage.diffs import diff_of
from forethought.storage.edits import History, history_of, with_subtasks
from forethought.storage.file_versions import Version
from forethought.storage.snapshots.git import NoSnapshot
from forethought.storage.snapshots.store import SnapshotStore
from forethought.storage.undoing import Undoing, names_of
from forethought.storage.values import ValueReader
from forethought.tools.workspace import Workspace


class Changes:
    """Those of one turn, or with `since`, of a turn and all after it. Making it blocks, and so do its methods."""

    def __init__(self, records: Records, settings: Settings, thread: str, turn: int | None, since: int | None) -> None:
        if turn is not None and since is not None:
            raise InputError("Name one turn, or the turn since which to go back, and not both.")
        first = records.turn(thread, turn if since is None else since)
        turns = [first] if since is None else [run for run in records.runs.of_thread(thread) if run.number >= since]
        roots = {Path(run.recipe.workspace or settings.workspace) for run in turns}
        if len(roots) > 1:
            raise InputError(f"The turns since {since} ran in different workspaces. Take them one at a time.")
        self._records, self._run_ids = records, [run.id for run in turns]
        self._workspace = Workspace(roots.pop(), settings.home, confined=settings.confined)
        self._store = SnapshotStore(records.database, records.user, self._workspace)

    def diff(self, mask: Callable[[str], str]) -> str:
        root, changes = self._workspace.root, self.history.changes
        with self._contents() as content:
            return mask(diff_of(changes, content, lambda path: self._workspace.is_secret_file(root / path)))

    def left_out(self, shared: bool) -> list[str]:
        return Undoing(self._workspace.root, self.history, shared).notes()

    def undo(self, partial: bool, shared: bool) -> list[Path]:
        root, history = self._workspace.root, self.history
        with self._contents() as content, self._store.nobodys():
            undoing = Undoing(root, history, shared)
            if undoing.conflicts and not partial:
                raise InputError(
                    f"Nothing was undone, because in {root} these have other changes too: "
                    f"{names_of(undoing.conflicts)}. Undo later turns first, or undo the rest with --partial."
                )
            return undoing.apply(content)

    @cached_property
    def history(self) -> History:
        database = self._records.database
        # The run has said so itself if its snapshots fail.
        with suppress(NoSnapshot):
            self._store.catch_up(with_subtasks(database, self._run_ids))
        return history_of(database, self._run_ids, self._workspace.root)

    @contextmanager
    def _contents(self) -> Iterator[Callable[[Version], bytes]]:
        def stored(digest: str) -> bytes:
            with self._records.database.read() as connection:
                return ValueReader(connection, self._records.user).fetch(digest)

        try:
            with self._store.git.reading() as blob:
                yield lambda version: blob(version.blob) if version.blob else stored(version.digest)
        except NoSnapshot as problem:
            raise InputError(f"The snapshots cannot be read: {problem}.") from None
