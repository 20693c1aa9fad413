"""Runs the user's hooks: commands before a tool, after it, and at a run's end. A hook can block a step, no more."""

import asyncio
import json
import os
import threading
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from forethought.config.services import Hook, HookTime
from forethought.context import RunContext
from forethought.state.ledger import Entry
from forethought.state.plan import Mark
from forethought.system.files import private_folder
from forethought.system.threads import in_thread, run_in_daemon_thread
from forethought.tools.calls import Call, PreparedCall, marks_of_arguments

# Of each stream.
OUTPUT_BYTES = 4000


@dataclass(frozen=True)
class Failure:
    name: str
    # Such as "ended with exit code 2".
    cause: str
    output: str = ""

    @property
    def text(self) -> str:
        return f'The user\'s hook "{self.name}" {self.cause}. {self.output}'.strip()


class Hooks:
    def __init__(
        self,
        context: RunContext,
        marks_of_files: Callable[[], set[Mark]],
        watched: Callable[[], AbstractAsyncContextManager[None]],
        stop_commands: Callable[[], None],
    ) -> None:
        """`marks_of_files` gives those of text that any of the workspace's files may have given.

        What changes inside `watched` is the run's. `stop_commands` ends those in the background, and blocks.
        """
        self._watched, self._stop_commands = watched, stop_commands
        self._context, self._marks_of_files = context, marks_of_files
        self._hooks, self._journal = context.settings.hooks, context.journal
        # The calls that are under way, by their rows' keys.
        self._calls: dict[str, Call] = {}

    async def before(self, prepared: PreparedCall) -> Entry | None:
        """The row of a call that a hook blocks. The gate has allowed the call, and nothing has claimed it yet."""
        if not self._hooks:
            return None
        call, entry = prepared.call, prepared.entry
        # Such a call was let through when it began, and only goes on now.
        is_open = entry.asking or (call.tool.is_subtask and entry.started_at and not entry.failures)
        for name, hook in [] if is_open else self._matching("before_tool", call):
            if failure := await self._run(name, hook, _about(call, entry), entry.key):
                marks = {*entry.marks, *marks_of_arguments(call), *await self._marks([failure])}
                return entry.end("denied", error=f"It was blocked. {failure.text}", marks=sorted(marks))
        self._calls[entry.key] = call
        return None

    def follow(self, call: Call) -> bool:
        return bool(self._matching("after_tool", call))

    async def after(self, entry: Entry) -> None:
        """The row is stored by now, so no crash or cancel in a hook can put its effect in doubt."""
        call = self._calls.pop(entry.key, None)
        if not (call and entry.status in ("done", "failed") and (hooks := self._matching("after_tool", call))):
            return
        told = _about(call, entry) | {"status": entry.status, "result": entry.result, "error": entry.error}
        outcomes = [await self._run(name, hook, told, entry.key) for name, hook in hooks]
        if failures := list(filter(None, outcomes)):
            said = [self._journal.mask(failure.text) for failure in failures]
            changes: dict[str, Any] = {"remarks": [*entry.remarks, *said]}
            if entry.status == "failed":
                changes = {"error": "\n".join([self._context.entries[entry.key].error or "", *said])}
            marks = sorted({*entry.marks, *await self._marks(failures)})
            await self._context.recorder.ledger.save(self._context.entries[entry.key].change(**changes, marks=marks))

    async def at_end(self) -> None:
        """The run's ending is stored by now. A sub-task's end is that of a step, and a dry run has run nothing."""
        run = self._context.run
        told = {"request": run.recipe.request, "status": run.status, "answer": run.answer}
        for name, hook in [] if run.recipe.parent or run.recipe.dry_run else self._hooks.items():
            if hook.on != "run_end":
                continue
            # The hook may commit or test the workspace, which must hold still.
            await in_thread(self._stop_commands)
            if failure := await self._run(name, hook, told):
                self._context.pool.notify(self._journal.mask(failure.text).replace("The user's", "The", 1))

    def _matching(self, on: HookTime, call: Call) -> list[tuple[str, Hook]]:
        # A tool that had to be renamed does not slip out from under a hook.
        names = list(filter(None, [call.tool.name, call.tool.own_name]))
        return [
            (name, hook)
            for name, hook in self._hooks.items()
            if hook.on == on and any(fnmatchcase(one, glob.strip()) for one in names for glob in hook.tool.split("|"))
        ]

    async def _run(self, name: str, hook: Hook, told: dict[str, Any], step: str | None = None) -> Failure | None:
        # A command may do anything, so what has led to it is on disk first.
        await self._context.recorder.flush()
        async with self._watched():
            return await self._traced(name, hook, told, step)

    async def _traced(self, name: str, hook: Hook, told: dict[str, Any], step: str | None) -> Failure | None:
        context, stop = self._context, threading.Event()
        place = {"thread_id": context.run.thread_id, "run_id": context.run.id, "user": context.lease.user}
        given = {"on": hook.on, **place, "workspace": str(context.workspace.root), **told}
        with self._journal.span("hook", step=step, name=name, on=hook.on, error="was stopped") as event:
            try:
                async with asyncio.timeout(hook.timeout):
                    code, output = await run_in_daemon_thread(partial(self._command, hook, given, stop), stop.set)
                cause = f"ended with exit code {code}" if code else ""
            except TimeoutError:
                cause, output = f"ran past its timeout of {hook.timeout:g} seconds", ""
            except (OSError, ValueError) as error:
                cause, output = f"could not be started: {error}", ""
            event.data |= {"error": cause, "output": output}
        return Failure(name, cause, output) if cause else None

    def _command(self, hook: Hook, given: dict[str, Any], stop: threading.Event) -> tuple[int, str]:
        from forethought.tools.builtin.processes import Program, Stream

        # Started in the workspace, `python` or `make` would run files that a stranger or a step has put there.
        private_folder(home := self._context.settings.home)
        environment = os.environ | {"FORETHOUGHT_WORKSPACE": given["workspace"]}
        stdin = json.dumps(given, ensure_ascii=False, default=str).encode(errors="replace") + b"\n"
        streams = Stream(OUTPUT_BYTES), Stream(OUTPUT_BYTES)
        code = Program(home, environment, stdin, *streams, stop).run(["bash", "-c", "--", hook.command])
        return code, "\n".join(filter(None, (stream.take().text().strip() for stream in streams)))

    async def _marks(self, failures: list[Failure]) -> set[Mark]:
        """A linter quotes the files that it has read."""
        return await in_thread(self._marks_of_files) if any(failure.output for failure in failures) else set()


def _about(call: Call, entry: Entry) -> dict[str, Any]:
    marks = sorted(marks_of_arguments(call))
    return {"step": entry.key, "tool": call.tool.name, "effect": call.tool.effect, "args": call.args, "marks": marks}
