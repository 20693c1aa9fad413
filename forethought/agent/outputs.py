"""`agent.outputs`: what a turn leaves behind, and what a waiting step would change."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from forethought.agent.changes import Changes
from forethought.agent.core import Core
from forethought.errors import InputError, ToolError
from forethought.safety import screen_text
from forethought.state.ledger import Entry, FileVersion, as_rewritten, outcome_of
from forethought.state.plan import Plan, Step
from forethought.state.references import escaped, inputs_of, map_texts, steps_needing
from forethought.state.run import Run
from forethought.storage.database import Database
from forethought.storage.diffs import unified_diff
from forethought.storage.edits import history_of, version_of, written_by_later_runs
from forethought.storage.ledger import read_entries
from forethought.storage.marks import CLOCK_SLACK_SECONDS
from forethought.storage.values import digest_of
from forethought.system.threads import in_thread
from forethought.text.decoding import decode
from forethought.tools.calls import WRITERS
from forethought.tools.workspace import Workspace

PREVIEW_BYTES = 1_000_000


class Change(BaseModel):
    """What a write would do to its file as that is now."""

    diff: str | None = None
    # Why there is no diff.
    problem: str = ""
    would_fail: bool = False
    exists: bool = False
    # For the `Decision` of whoever has seen this.
    file: FileVersion | None = None


@dataclass(frozen=True)
class Outputs:
    """Where `turn` is left out, it is the latest."""

    _core: Core

    async def plan_file(self, thread: str, turn: int | None = None) -> str:
        """The turn's plan as YAML that `--plan` runs, without the steps that failed or were given up."""
        from forethought.config.plan_files import write_plan

        run, entries = await self._turn(thread, turn)
        steps = _steps_worth_keeping(run.plan, entries)
        if not steps:
            raise InputError(f"Turn {run.number} has no step to put in a plan file.")
        return write_plan(Plan(goal=run.plan.goal, steps=steps))

    async def files(self, thread: str, turn: int | None = None) -> dict[str, Path]:
        """The files that a turn wrote and that still exist, by their names in its workspace.

        They are those that `diff` shows, and any other that was last changed while one of its tools ran.
        """
        run, entries = await self._turn(thread, turn)
        return await in_thread(_written, await self._core.database(), self._workspace(run), run, entries.values())

    async def left_out(
        self, thread: str, turn: int | None = None, *, since: int | None = None, shared: bool = False
    ) -> list[str]:
        """What `threads.undo` cannot put back, or would leave as it is now, in sentences."""
        records, settings = await self._core.records(), self._core.initial_settings
        return await in_thread(lambda: Changes(records, settings, thread, turn, since).left_out(shared))

    async def preview(self, thread: str, step: str) -> str | None:
        """The diff that a waiting `write_file` or `edit_file` would make now. None if that cannot be shown."""
        change = await self.change(thread, step)
        return change.diff if change else None

    async def change(self, thread: str, step: str, args: Mapping[str, Any] | None = None) -> Change | None:
        """`preview` in full, and with `args` in place of the step's. None for a step of any other tool."""
        run, entries = await self._turn(thread, None)
        entry = entries.get(step)
        if entry is None or entry.tool not in WRITERS or entry.tool in run.tools:
            return None

        def mask(text: str) -> str:
            return screen_text(text, "prompt", self._core.initial_settings.policy.text, run.mask_key).text

        return await in_thread(_change, self._workspace(run), entry.change(args=entry.args | dict(args or {})), mask)

    async def _turn(self, thread: str, turn: int | None) -> tuple[Run, dict[str, Entry]]:
        records = await self._core.records()
        run = await in_thread(records.turn, thread, turn)
        return run, await in_thread(read_entries, records.database, run.id)

    def _workspace(self, run: Run) -> Workspace:
        return Workspace(
            Path(run.recipe.workspace or self._core.initial_settings.workspace), self._core.initial_settings.home
        )


def _steps_worth_keeping(plan: Plan, entries: Mapping[str, Entry]) -> list[Step]:
    plan = as_rewritten(plan, entries)
    if not plan.round:
        removed = [key for key, entry in entries.items() if entry.removed]
        gone = {*removed, *(step.id for step in steps_needing(removed, plan.steps))}
        return [step for step in plan.steps if step.id not in gone]
    ids = {step.id for step in plan.steps}
    kept: dict[str, Step] = {}
    for step in plan.steps:
        entry = outcome_of(entries, step.id)
        status = entry.status if entry else "pending"
        still_to_run = step.round == plan.round and status in ("pending", "waiting", "running")
        if (status == "done" or still_to_run) and all(name in kept for name in inputs_of(step, ids)):
            # What a person typed was literal, and must not become a reference.
            args = escaped(entry.args) if entry and entry.edited else step.args
            kept[step.id] = step.model_copy(update={"args": args, "after": [n for n in step.after if n in kept]})
    return list(kept.values())


def _written(database: Database, workspace: Workspace, run: Run, entries: Iterable[Entry]) -> dict[str, Path]:
    from forethought.tools.builtin.finding import find_files

    windows = [
        (entry.started_at - CLOCK_SLACK_SECONDS, entry.lost_at or entry.ended_at or run.save_due)
        for entry in entries
        if entry.effect in ("write", "external") and entry.tool not in WRITERS and entry.started_at
    ]
    changes = history_of(database, [run.id], workspace.root).changes
    own = (path for path, one in changes.items() if one.after and one.after.kind == "file" and not one.shared)
    recorded, found = [workspace.root / path for path in own if path.isprintable() or changes[path].by_tools], []
    # A workspace that is too large to list still has the files that were recorded.
    with suppress(ToolError):
        for path in (workspace.root / name for name in (find_files(workspace, "**/*") if windows else [])):
            with suppress(OSError):
                changed = path.stat().st_mtime
                if any(start <= changed <= end for start, end in windows) and not workspace.is_secret_file(path):
                    found.append(path)
    # Another thread may have been at work meanwhile.
    theirs = written_by_later_runs(database, run.started_at) if found else set()
    paths = sorted({*recorded, *set(found) - {p for p, digest in theirs if p in found and version_of(p) == digest}})
    return {p.relative_to(workspace.root).as_posix(): p for p in paths if p.is_file() and p.resolve() == p}


def _change(workspace: Workspace, entry: Entry, mask: Callable[[str], str]) -> Change:
    """Secrets stand as the model has seen them, so one that stays is no change."""
    from forethought.text.decoding import with_content
    from forethought.tools.builtin.access import is_secret, writable_file
    from forethought.tools.builtin.editing import with_edit

    args = map_texts(entry.args, mask)
    try:
        real = writable_file(workspace, entry.args["path"])
        name, exists = real.relative_to(workspace.root).as_posix(), real.exists()
        if exists and is_secret(workspace, args["path"], real):
            return Change(exists=True, problem=f"{name} may hold secrets, so what it has now is not shown.")
        if exists and real.stat().st_size > PREVIEW_BYTES:
            return Change(exists=True, problem=f"{name} is too large for a diff.")
        data = real.read_bytes() if exists else b""
        change = Change(exists=exists, file=FileVersion(path=name, digest=digest_of(data) if exists else None))
        if (read := decode(data)) is None:
            return change.model_copy(update={"problem": f"{name} is not text."})
        old = replace(read, text=mask(read.text))
        if entry.tool == "write_file":
            new = with_content(old, args["content"])
        elif not exists:
            raise ToolError(f"{name} does not exist.")
        else:
            new = with_edit(old.text, args["old"], args["new"], args["path"])
    except (ToolError, OSError) as error:
        return Change(problem=str(error) if isinstance(error, ToolError) else f"{error.strerror}.", would_fail=True)
    return change.model_copy(update={"diff": unified_diff(name, old.text if exists else None, new)})
