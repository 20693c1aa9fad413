"""Holds a write to the file as it was shown, to a person or to the model."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from forethought.errors import NeedsApproval, ToolError
from forethought.state.ledger import Entry, FileVersion
from forethought.storage.edits import Report, own_versions, record_edit, record_report, version_of
from forethought.storage.file_versions import Version
from forethought.storage.ledger import read_file_steps
from forethought.storage.threads import Lease
from forethought.storage.values import digest_of
from forethought.tools.builtin.access import writable_file
from forethought.tools.builtin.editing import MAX_EDIT_BYTES
from forethought.tools.calls import WRITERS, Call, PreparedCall, marks_of_arguments
from forethought.tools.workspace import Workspace


class FileChanged(NeedsApproval):
    def __init__(self, now: FileVersion) -> None:
        super().__init__(f"{now.path} has changed since you were asked. Look at the new diff.")
        self.now = now


@dataclass(frozen=True)
class FileVersions:
    """Its methods block."""

    workspace: Workspace
    lease: Lease
    run_id: str
    entries: Mapping[str, Entry]
    is_marked: Callable[[Path], bool]

    def now(self, call: Call) -> FileVersion | None:
        """That of the file which the call names. One that is too large to be written needs none."""
        with suppress(ToolError, OSError):
            real = self.workspace.resolve(str(call.args.get("path")))
            if not real.exists() or real.stat().st_size <= MAX_EDIT_BYTES:
                return self._version(real, version_of(real))
        return None

    def is_own(self, call: Call) -> bool:
        """Whether the file that the call names holds nothing but what this thread's file tools have put there."""
        now = self.now(call)
        return now is not None and self._leads_to(FileVersion(path=now.path, digest=None), now)

    def note_new_folders(self, call: Call) -> None:
        """Those that a `write_file` is about to make, so that `undo` removes them."""
        root = self.workspace.root
        with suppress(ToolError, OSError):
            real = writable_file(self.workspace, str(call.args.get("path")))
            if new := [str(folder.relative_to(root)) for folder in real.parents if not folder.exists()]:
                report = Report(changes=dict.fromkeys(new, (None, Version("folder"))))
                with self.lease.write() as connection:
                    record_report(connection, self.run_id, root, report)

    def record(self, prepared: PreparedCall, real: Path, before: bytes | None, after: bytes) -> None:
        """Raises, unless the write may go ahead. The tool holds its lock meanwhile."""
        entry, now = prepared.entry, self._version(real, None if before is None else digest_of(before))
        if entry.approved == entry.fingerprint:
            if entry.file and not self._leads_to(entry.file, now):
                raise FileChanged(now)
        elif prepared.call.is_builtin("write_file") and before not in (None, after):
            seen = self._last_seen(prepared, now.path)
            if seen and not self._leads_to(seen, now):
                raise ToolError(f"{now.path} has changed since it was read. Read all of it again, or use edit_file.")
        untrusted = "untrusted" in marks_of_arguments(prepared.call) or self.is_marked(real)
        record_edit(self.lease, self.run_id, untrusted, real, before, after)

    def when_asked(self, entry: Entry) -> FileVersion | None:
        """For a question that was stored without its file's version. One that is newer than the question fits none."""
        with suppress(ToolError, OSError):
            real = self.workspace.resolve(str(entry.args.get("path")))
            if entry.ask and real.stat().st_mtime > entry.ask.at:
                return self._version(real, "")
        return None

    def _last_seen(self, prepared: PreparedCall, path: str) -> FileVersion | None:
        """The version that a write's content was made from."""
        entry, steps = prepared.entry, read_file_steps(self.lease.database, self.run_id, path)
        if not entry.round:
            # A plan file knows only its own reads, and may mean to write over what its other steps have done.
            others = [row for row in list(self.entries.values()) if row.began_an_effect and row.tool not in WRITERS]
            begun = max((row.started_at or 0 for row in others), default=0)
            rows = [row for run, row in steps if run == self.run_id and row.tool == "read_file"]
            rows = [row for row in rows if (row.started_at or 0) > begun]
        else:
            # The model has not seen a read of this same round, unless the content refers to that.
            unseen = None if "workspace" in prepared.call.marks.get("content", ()) else (self.run_id, entry.round)
            rows = [
                row
                for run, row in steps
                if row.tool == "write_file" or (row.tool == "read_file" and (run, row.round) != unseen)
            ]
        whole = [row for row in rows if (row.args.get("start_line") or 1) == 1 and not row.args.get("end_line")]
        return whole[-1].file if whole else rows[0].file if rows else None

    def _leads_to(self, shown: FileVersion, now: FileVersion) -> bool:
        if shown.path != now.path or shown == now:
            return shown == now
        return now.digest in own_versions(
            self.lease.database, self.run_id, self.workspace.root / now.path, shown.digest
        )

    def _version(self, real: Path, digest: str | None) -> FileVersion:
        return FileVersion(path=real.relative_to(self.workspace.root).as_posix(), digest=digest)
