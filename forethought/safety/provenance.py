"""Which marks a result carries, and whether the files that a call writes are untrusted."""

import asyncio
import re
from collections.abc import Iterable
from pathlib import Path

from forethought.context import RunContext
from forethought.errors import ToolError
from forethought.safety.commands import is_check
from forethought.safety.shell_syntax import parse_line
from forethought.state.plan import Mark
from forethought.storage.marks import MarkedFiles
from forethought.storage.snapshots.store import SnapshotStore
from forethought.tools.calls import Call, marks_of_arguments

# These write nothing but their arguments and the files that they are given.
_COPYING_PROGRAMS = ("cat", "cp", "head", "mv", "tail")
_LOCAL_PROGRAMS = (*_COPYING_PROGRAMS, "chmod", "echo", "mkdir", "printf", "rm", "rmdir", "touch")


def runs_a_check(call: Call) -> bool:
    return (command := call.builtin_text("shell", "command")) is not None and is_check(command)


class Provenance:
    def __init__(self, context: RunContext) -> None:
        self._workspace = context.workspace
        self._trusted = context.settings.trusted
        store = SnapshotStore(context.lease.database, context.lease.user, context.workspace)
        self._marked = MarkedFiles(context.lease.database, context.workspace.root, store.holds)

    def is_marked(self, path: Path) -> bool:
        """Blocks."""
        return self._marked.has(path)

    def of_files(self, path: str | None = None) -> set[Mark]:
        """The marks of one file's text, or with no path, of text that any file may have given. It blocks."""
        if self._trusted and not (
            self._marked.any() if path is None else self.is_marked(self._workspace.resolve(path))
        ):
            return {"workspace"}
        return {"workspace", "untrusted"}

    def of_call(self, call: Call) -> frozenset[Mark]:
        """The marks that a call's result has whatever the files hold."""
        from_outside = call.tool.source == "outside" or (call.tool.effect == "external" and not call.tool.is_subtask)
        marks = marks_of_arguments(call)
        return marks | {"untrusted"} if from_outside and not _reads_files(call) else marks

    async def of_files_read(self, call: Call) -> set[Mark]:
        if not _reads_files(call):
            return set()
        if (path := call.builtin_text("read_file", "path")) is not None:
            return await self._of_all([path])
        # Only by its name is a file found that is marked and in no snapshot.
        named = call.args.get("path")
        return await self._of_all([None, named] if isinstance(named, str) else [None])

    async def writes_untrusted(self, call: Call) -> bool:
        """As a rule, the files that a call writes are no more trusted than its result."""
        command = call.builtin_text("shell", "command")
        if command and "untrusted" not in marks_of_arguments(call) and (words := _local_words(command)) is not None:
            return await asyncio.to_thread(self._may_copy_untrusted, words)
        return "untrusted" in self.of_call(call) | await self.of_files_read(call)

    async def _of_all(self, paths: Iterable[str | None]) -> set[Mark]:
        try:
            return await asyncio.to_thread(lambda: {mark for path in paths for mark in self.of_files(path)})
        except (ToolError, OSError):
            return {"workspace", "untrusted"}

    def _may_copy_untrusted(self, words: list[str]) -> bool:
        for word in words:
            try:
                real = self._workspace.resolve(word)
                # A folder may hold marked files that no snapshot has.
                if real.is_dir() or (real.exists() and "untrusted" in self.of_files(word)):
                    return True
            except (ToolError, OSError):
                return True
        return False


def _local_words(command: str) -> list[str] | None:
    """The paths that a line may copy from, if it is plain enough for that to be known, and can fetch nothing."""
    line = parse_line(command)
    if not line.understood or line.assigned_values or re.search(r"[$`*?\[{~]", command):
        return None
    if not all(each.words and each.words[0] in _LOCAL_PROGRAMS for each in line.commands):
        return None
    sources = list(line.reads)
    for each in line.commands:
        if each.program in _COPYING_PROGRAMS:
            # With an option such as -t, the last word need not be the target.
            ends_with_target = each.program in ("cp", "mv") and len(each.operands) == len(each.words) - 1
            sources += each.words[1:-1] if ends_with_target else each.words[1:]
    return sources


def _reads_files(call: Call) -> bool:
    # What the workspace's own tests print is as trustworthy as the workspace.
    return call.tool.source == "workspace" or runs_a_check(call)
