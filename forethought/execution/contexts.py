"""What a tool is told, and lent, for one call."""

import hashlib
import time
from dataclasses import dataclass
from functools import partial

from forethought.config.settings import Settings
from forethought.errors import ToolError
from forethought.execution.media_reader import MediaReader
from forethought.execution.versions import Versions
from forethought.models.cascade import Models
from forethought.prompts import render
from forethought.safety.gate import Gate
from forethought.storage.threads import Lease
from forethought.tools.base import StepContext
from forethought.tools.calls import Prepared
from forethought.tools.workspace import Workspace


@dataclass(frozen=True)
class Contexts:
    settings: Settings
    workspace: Workspace
    lease: Lease
    run_id: str
    gate: Gate
    versions: Versions
    models: Models
    media: MediaReader

    def make(self, prepared: Prepared, seconds: float, approved: bool, event_id: str) -> StepContext:
        entry, command = prepared.entry, prepared.command
        return StepContext(
            thread_id=self.lease.thread_id,
            run_id=self.run_id,
            step_id=entry.key,
            idempotency_key=hashlib.sha256(f"{self.run_id} {entry.key} {entry.fingerprint}".encode()).hexdigest()[:32],
            deadline=time.time() + seconds,
            workspace=self.workspace,
            approved=approved,
            sandbox=self.settings.sandbox,
            result_bytes=self.settings.limits.result_bytes,
            script=command.script if command else None,
            variables=command.variables if command else {},
            record_edit=partial(self.versions.record, prepared),
            think=partial(self._think, event_id),
            read_media=self.media.read,
            judge_redirect=partial(self.gate.admit_redirect, prepared.call, entry),
        )

    async def _think(self, parent: str, task: str, data: str) -> str:
        prompt = render("think", task=task, data=data)
        # A summary of an excerpt would pass for a summary of the whole.
        if prompt.tokens > (room := await self.models.prompt_tokens()):
            raise ToolError(f"The data is about {prompt.tokens} tokens, and the model takes {room}. Give it in parts.")
        return await self.models.write(prompt, parent=parent)
