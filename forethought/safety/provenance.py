"""Which marks a result carries."""

import asyncio

from forethought.context import RunContext
from forethought.errors import ToolError
from forethought.safety.commands import is_check
from forethought.state.plan import Mark
from forethought.storage.edits import marked_files_in
from forethought.tools.calls import Call, marks_of_arguments


def runs_a_check(call: Call) -> bool:
    return is_check(call.builtin_text("shell", "command") or "")


class Provenance:
    def __init__(self, context: RunContext) -> None:
        self._workspace = context.workspace
        self._trusted = context.settings.trusted
        self._database = context.lease.database

    def of_files(self, path: str | None = None) -> set[Mark]:
        """The marks of one file's text, or with no path, of text that any file may have given. It blocks."""
        if self._trusted:
            marked = marked_files_in(self._database, self._workspace.root)
            if not marked or (path is not None and self._workspace.resolve(path) not in marked):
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
        path = call.builtin_text("read_file", "path")
        try:
            return await asyncio.to_thread(self.of_files, path)
        except (ToolError, OSError):
            return {"workspace", "untrusted"}


def _reads_files(call: Call) -> bool:
    # What the workspace's own tests print is as trustworthy as the workspace.
    return call.tool.source == "workspace" or runs_a_check(call)
