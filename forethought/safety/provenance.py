"""Which marks a result carries."""

from forethought.safety.commands import is_check
from forethought.safety.policy import Call
from forethought.state.plan import Mark
from forethought.storage.database import Database
from forethought.storage.edits import marked_files_in
from forethought.tools.workspace import Workspace


def marks_of_arguments(call: Call) -> frozenset[Mark]:
    return call.plan_marks.union(*call.marks.values())


def runs_a_check(call: Call) -> bool:
    return call.tool.builtin and call.tool.name == "shell" and is_check(str(call.args.get("command", "")))


class Provenance:
    """Its methods block: they read the database and the files."""

    def __init__(self, workspace: Workspace, trusted: bool, database: Database) -> None:
        self._workspace = workspace
        self._trusted = trusted
        self._database = database

    def of_files(self, path: str | None = None) -> set[Mark]:
        """The marks of one file's text, or with no path, of text that any file may have given."""
        if self._trusted:
            marked = marked_files_in(self._database, self._workspace.root)
            if not marked or (path is not None and self._workspace.resolve(path) not in marked):
                return {"workspace"}
        return {"workspace", "untrusted"}

    def of_result(self, call: Call) -> list[Mark]:
        tool = call.tool
        marks = set(marks_of_arguments(call))
        if tool.source == "workspace":
            marks |= self.of_files(call.args.get("path") if tool.name == "read_file" else None)
        elif runs_a_check(call):
            # What the workspace's own tests print is as trustworthy as the workspace.
            marks |= self.of_files()
        elif tool.source == "outside" or tool.effect == "external":
            marks.add("untrusted")
        return sorted(marks)
