"""Holds a write to the file as it was shown, to a person or to the model."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from forethought.errors import NeedsApproval, ToolError
from forethought.safety.call import Call
from forethought.state.ledger import Entry, FileVersion
from forethought.storage.edits import CLOCK_SLACK_SECONDS, own_versions, record_edit, version_of
from forethought.storage.ledger import read_file_steps
from forethought.storage.threads import Lease
from forethought.storage.values import digest_of
from forethought.tools.builtin.editing import MAX_EDIT_BYTES
from forethought.tools.workspace import Workspace


class FileChanged(NeedsApproval):
    def __init__(self, now: FileVersion) -> None:
        super().__init__(f"{now.path} has changed since you were asked. Look at the new diff.")
        self.now = now


@dataclass(frozen=True)
class Versions:
    """Its methods block."""

    workspace: Workspace
    lease: Lease
    run_id: str
    entries: Mapping[str, Entry]

    def now(self, call: Call) -> FileVersion | None:
        """That of the file which the call names. One that is too large to be written needs none."""
        with suppress(ToolError, OSError):
            real = self.workspace.resolve(str(call.args.get("path")))
            if not real.exists() or real.stat().st_size <= MAX_EDIT_BYTES:
                return self._version(real, version_of(real))
        return None

    def record(self, entry: Entry, untrusted: bool, real: Path, before: bytes | None, after: bytes) -> None:
        """Raises, unless the write may go ahead. The tool holds its lock meanwhile."""
        now = self._version(real, None if before is None else digest_of(before))
        if entry.approved == entry.fingerprint:
            if entry.file and not self._leads_to(entry.file, now):
                raise FileChanged(now)
        elif entry.tool == "write_file" and before not in (None, after) and self._is_unseen(entry, now):
            raise ToolError(f"{now.path} has been changed by someone else since it was read. Read it again first.")
        record_edit(self.lease, self.run_id, untrusted, real, before, after)

    def _is_unseen(self, entry: Entry, now: FileVersion) -> bool:
        """A model writes from all that its thread has shown it, and a plan file only from what it has read."""
        rows = read_file_steps(self.lease, now.path, None if entry.round else self.run_id)
        seen = [row for row in rows if row.tool == "read_file" or (entry.round and row.tool == "write_file")]
        last = max(seen, key=lambda row: row.ended_at or 0, default=None)
        return bool(last and last.file and not self._leads_to(last.file, now) and not self._is_a_tools_work(now))

    def _leads_to(self, shown: FileVersion, now: FileVersion) -> bool:
        if shown.path != now.path or shown == now:
            return shown == now
        return now.digest in own_versions(
            self.lease.database, self.run_id, self.workspace.root / now.path, shown.digest
        )

    def _is_a_tools_work(self, now: FileVersion) -> bool:
        """Whether it was last changed while a command or another tool of this run was at work."""
        changed = (self.workspace.root / now.path).stat().st_ctime
        others = [row for row in list(self.entries.values()) if row.tool not in ("write_file", "edit_file")]
        spans = [(row.started_at or 0, row.ended_at or 0) for row in others if row.began_an_effect]
        return any(start - CLOCK_SLACK_SECONDS <= changed <= end for start, end in spans)

    def _version(self, real: Path, digest: str | None) -> FileVersion:
        return FileVersion(path=real.relative_to(self.workspace.root).as_posix(), digest=digest)
