"""Takes a snapshot of the workspace before and after the calls that may change it."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from forethought.context import RunContext
from forethought.errors import StorageUnavailable, ToolRefused
from forethought.storage.edits import Report, problems_of, record_report
from forethought.storage.file_versions import LEFT_OUT
from forethought.storage.marks import end_period, hold_period
from forethought.storage.snapshots.git import NoSnapshot
from forethought.storage.snapshots.scanning import TooLarge
from forethought.storage.snapshots.snapshot import Snapshot
from forethought.storage.snapshots.store import SnapshotStore, Watch
from forethought.storage.undoing import names_of
from forethought.system.threads import in_thread, to_the_end
from forethought.tools.calls import WRITERS, Call

# Functions that follow one another this closely share one pair of snapshots, since most change no file.
LINGER_SECONDS = 0.05
# A period is made longer than a call needs, so that the next calls need not write it again.
PERIOD_SLACK_SECONDS = 10
BACKGROUND_POLL_SECONDS = 0.05


@dataclass(eq=False)
class _Watched:
    """A call that may be changing files."""

    untrusted: bool
    deadline: float


def may_change_files(call: Call) -> bool:
    """The file tools record their own writes, and a sub-task takes its own snapshots."""
    tool = call.tool
    return (
        tool.effect != "read" and not (tool.is_subtask or tool.is_remote) and (not tool.builtin or tool.name == "shell")
    )


class Snapshots:
    """The run keeps a watch open in the workspace's store for as long as any such call is under way."""

    def __init__(
        self,
        context: RunContext,
        writes_untrusted: Callable[[Call], Awaitable[bool]],
        has_background: Callable[[], bool],
    ) -> None:
        """`has_background` tells whether any of the run's background commands is still running."""
        self._context, self._writes_untrusted, self._has_background = context, writes_untrusted, has_background
        self._store = SnapshotStore(context.lease.database, context.lease.user, context.workspace)
        run, self._database, self._root = context.run, context.lease.database, context.workspace.root
        root_id = run.recipe.parent.root_id if run.recipe.parent else run.id
        self._watch = Watch(run.id, root_id, run.thread_id, context.lease.epoch, run.started_at)
        self._calls: list[_Watched] = []
        self._turn = asyncio.Lock()
        self._lingering: asyncio.Task[None] | None = None
        self._following: asyncio.Task[None] | None = None
        self._in_background: list[_Watched] = []
        self._unwatched_period = ""
        self._is_open = self._has_reported = False
        self._period, self._period_ends = "", 0.0
        self._problem: NoSnapshot | None = None

    @asynccontextmanager
    async def around(self, call: Call, seconds: float, is_hooked: bool) -> AsyncIterator[Sequence[Path]]:
        """Gives what a command's snapshot has left out. Raises `ToolRefused` if one is needed and cannot be taken."""
        # Under auto a write must know what is left out, and a hook after an effect may be a formatter.
        is_command = call.is_builtin("shell", *WRITERS * self._context.recipe.auto)
        is_command |= is_hooked and call.tool.effect != "read" and not call.tool.is_subtask
        if is_command or not may_change_files(call):
            await self.rest()
        if not (is_command or may_change_files(call)):
            yield ()
            return
        in_background = call.is_builtin("shell") and bool(call.args.get("background"))
        deadline = time.time() + (self._context.budget.limits.run_seconds if in_background else seconds)
        self._calls.append(watched := _Watched(await self._writes_untrusted(call), deadline))
        self._stop_lingering()
        try:
            snapshot = await self._bring_up_to_date(needs_snapshot=is_command)
            if self._problem and self._context.recipe.auto:
                raise ToolRefused(f"--auto needs a snapshot first, and none can be taken: {self._problem}.")
            yield [self._root / path for path in self._left_out(snapshot)] if snapshot else ()
        finally:
            if in_background and self._has_background():
                self._follow(watched)
            else:
                self._calls.remove(watched)
                if is_command or self._calls:
                    await self._settle()
                else:
                    self._lingering = asyncio.create_task(self._linger())

    @asynccontextmanager
    async def around_hook(self) -> AsyncIterator[None]:
        """A formatter's change would pass for a person's own edit, which stops an undo and clears a file's mark."""
        if not self._has_had_an_effect():
            yield
            return
        self._calls.append(watched := _Watched(False, 0))
        try:
            await self._settle()
            yield
        finally:
            self._calls.remove(watched)
            await self._settle()

    async def watch_background(self) -> None:
        """For commands that no call of this run is watching: those from before its pause, and a sub-task's."""
        if self._has_background() and not self._in_background:
            self._calls.append(watched := _Watched(True, time.time() + self._context.budget.limits.run_seconds))
            self._follow(watched)
            await self._settle()

    def mark_unwatched(self, seconds: float) -> None:
        """While the run waits, a change may be the user's or a background command's. It stays, but is untrusted.

        This holds for the next `seconds`. It blocks.
        """
        self._unwatched_period = hold_period(self._database, self._root, self._unwatched_period, time.time() + seconds)

    async def rest(self) -> None:
        """Whatever changes from now on, and outside a call, is not the run's."""
        if not self._calls and (self._is_open or self._period):
            self._stop_lingering()
            await self._settle()

    async def close(self) -> None:
        """For when the run ends or pauses, once its background commands have stopped."""
        if self._following:
            self._following.cancel()
        self._calls.clear()
        self._in_background.clear()
        await self.rest()

    async def recover(self, crashed_at: float) -> None:
        """Records what the run changed before its process died."""
        if not self._is_open:
            with suppress(NoSnapshot):
                await in_thread(self._store.catch_up, [self._watch.run_id], crashed_at)

    async def warnings(self) -> list[str]:
        """What the user must know: that something cannot be undone."""
        run = self._context.run
        return await in_thread(problems_of, self._database, run.thread_id, run.id) if self._has_had_an_effect() else []

    def _has_had_an_effect(self) -> bool:
        return any(row.began_an_effect for row in self._context.entries.values())

    def _follow(self, watched: _Watched) -> None:
        if not self._in_background:
            self._following = asyncio.create_task(self._until_background_ends())
        self._in_background.append(watched)

    async def _until_background_ends(self) -> None:
        """From then on, what changes between steps is the user's again."""
        while self._has_background():
            await asyncio.sleep(BACKGROUND_POLL_SECONDS)
        while self._in_background:
            self._calls.remove(self._in_background.pop())
        await self._settle()

    async def _linger(self) -> None:
        await asyncio.sleep(LINGER_SECONDS)
        self._lingering = None
        await self.rest()

    def _stop_lingering(self) -> None:
        if self._lingering:
            self._lingering.cancel()
            self._lingering = None

    async def _settle(self) -> None:
        # The effect has happened, and its step must say so. The watch stays open, for the next snapshot to close.
        with suppress(StorageUnavailable):
            await to_the_end(self._bring_up_to_date(needs_snapshot=False))

    async def _bring_up_to_date(self, needs_snapshot: bool) -> Snapshot | None:
        async with self._turn:
            is_open = bool(self._calls)
            deadline = max((call.deadline for call in self._calls if call.untrusted), default=0)
            if needs_snapshot or (is_open, bool(deadline)) != (self._is_open, bool(self._period)):
                return await in_thread(self._take, is_open, deadline, needs_snapshot)
            if deadline > self._period_ends:
                await in_thread(self._hold_period, deadline)
        return None

    def _take(self, is_open: bool, deadline: float, for_command: bool) -> Snapshot | None:
        """`deadline` is that of the calls whose writes are untrusted, or 0."""
        if deadline > self._period_ends:
            self._hold_period(deadline)
        watch = replace(self._watch, period=self._period if deadline else "") if is_open else None
        snapshot = None
        try:
            if is_open and not (for_command or self._is_open or self._context.recipe.auto):
                self._store.refuse_if_lately_too_large()
            if not isinstance(self._problem, TooLarge):
                snapshot, self._problem = self._store.take(self._watch.run_id, watch), None
        except NoSnapshot as problem:
            is_news, self._problem = str(problem) != str(self._problem), problem
            if is_news and not (is_open and self._context.recipe.auto):
                self._report(
                    Report(problem=f"With no snapshot, what commands and tools changed cannot be undone: {problem}.")
                )
        if self._period and not deadline:
            if snapshot is None:
                end_period(self._database, self._period, time.time())
            self._period, self._period_ends = "", 0
        self._is_open = is_open
        if snapshot and not self._has_reported:
            self._report(Report(left_out=_in_words(self._left_out(snapshot))))
            self._has_reported = True
        return snapshot

    def _hold_period(self, deadline: float) -> None:
        until = deadline + PERIOD_SLACK_SECONDS
        self._period = hold_period(self._database, self._root, self._period, until)
        self._period_ends = until

    def _report(self, report: Report) -> None:
        with self._database.write() as connection:
            record_report(connection, self._watch.run_id, self._root, report)

    def _left_out(self, snapshot: Snapshot) -> dict[str, str]:
        """The kind of each. What this turn has made goes with its undo, so its commands may go on writing there."""
        own = {path for path, (root_id, _) in snapshot.made.items() if root_id == self._watch.root_id}
        return {path: version.kind for path, version in sorted(snapshot.left_out().items()) if path not in own}


def _in_words(left_out: dict[str, str]) -> list[str]:
    groups = {words: [path for path in left_out if left_out[path] == kind] for kind, words in LEFT_OUT.items()}
    return [f"Snapshots leave out {names_of(paths)} ({words})." for words, paths in groups.items() if paths]
