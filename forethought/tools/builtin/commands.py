"""The commands that runs have going in this process, and when they end."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from forethought.errors import ForethoughtError
from forethought.state.ledger import Entry
from forethought.state.run import Run
from forethought.system.threads import in_thread

if TYPE_CHECKING:
    from forethought.tools.builtin.enclosure import Enclosure
    from forethought.tools.builtin.processes import Program

WATCH_SECONDS = 1
STOP_SECONDS = 10


@dataclass
class Command:
    program: "Program"
    # Whether it is in the sandbox of auto, where it can be paused.
    is_guarded: bool = False
    exit_code: Future[int] = field(default_factory=Future)

    def stop(self) -> None:
        """Blocks."""
        self.program.stop.set()
        wait([self.exit_code], STOP_SECONDS)


@dataclass
class RunCommands:
    # A sub-task shares the enclosure of the run at the top, if that is in this process.
    above: "RunCommands | None" = None
    # Those of its sub-tasks that are at work or waiting, by run.
    below: "dict[str, RunCommands]" = field(default_factory=dict)
    # The ledger's rows, which also tell of commands that another process has started.
    entries: Mapping[str, Entry] = field(default_factory=dict)
    # By the key of the step that started each.
    background: dict[str, Command] = field(default_factory=dict)
    # The lost commands that the model has been told of.
    told: set[str] = field(default_factory=set)
    own_enclosure: "Enclosure | None" = None
    # Counts the times that work on the run began or ended here.
    turns: int = 0
    is_paused: bool = False

    @property
    def enclosure(self) -> "Enclosure":
        from forethought.tools.builtin.enclosure import Enclosure

        if self.above:
            return self.above.enclosure
        self.own_enclosure = self.own_enclosure or Enclosure()
        return self.own_enclosure

    @property
    def lost(self) -> list[str]:
        return [key for key, row in self.entries.items() if started_in_background(row) and key not in self.background]

    @property
    def running(self) -> list[Command]:
        """In the background, with those of its sub-tasks."""
        own = [command for command in list(self.background.values()) if not command.exit_code.done()]
        return own + [command for inner in list(self.below.values()) for command in inner.running]

    async def go_on(self) -> None:
        if self.is_paused:
            self.is_paused = False
            await in_thread(self.enclosure.go_on)

    def stop(self) -> None:
        """Blocks."""
        for command in self.running:
            command.stop()

    def close(self) -> None:
        """Blocks."""
        for command in list(self.background.values()):
            command.stop()
        if self.own_enclosure:
            self.own_enclosure.close()


def started_in_background(row: Entry) -> bool:
    return row.tool == "shell" and row.is_own and isinstance(row.result, dict) and "id" in row.result


class Commands:
    def __init__(self, stored_run: Callable[[str], Run | None]) -> None:
        self._stored_run = stored_run
        self._runs: dict[str, RunCommands] = {}
        self._lock = threading.Lock()

    def of_run(self, run_id: str) -> RunCommands:
        return self._runs[run_id]

    def enter(self, run: Run, entries: Mapping[str, Entry]) -> RunCommands:
        """Work on the run begins or goes on here. Its commands stay paused until `go_on`."""
        with self._lock:
            above = self._runs.get(run.recipe.parent.root_id) if run.recipe.parent else None
            commands = self._runs.setdefault(run.id, RunCommands(above))
            commands.entries, commands.turns = entries, commands.turns + 1
            if above:
                above.below[run.id] = commands
        return commands

    async def leave(self, run: Run, may_write: Callable[[float], None]) -> None:
        """Its commands are kept only while it waits for a person, or for its host to call the next node.

        Meanwhile `may_write` is told, again and again, for how many seconds one of them may change files.
        """
        if (commands := self._runs.get(run.id)) is None:
            return
        commands.turns += 1
        if not (commands.background or (commands.own_enclosure and commands.own_enclosure.is_open)):
            self._end(run.id, commands.turns)
        elif run.status == "waiting" or (run.hosted and run.unfinished):
            # The workspace is the user's meanwhile, and no snapshot could tell their changes from a command's.
            pauses = run.status == "waiting" and commands.own_enclosure is not None and not commands.is_paused
            commands.is_paused |= pauses
            threading.Thread(target=self._watch, args=[run, commands, commands.turns, may_write], daemon=True).start()
            if pauses:
                await in_thread(commands.enclosure.pause)
        else:
            await in_thread(self._end, run.id, commands.turns)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For reading a workspace's settings, which a running command could have just written. It blocks."""
        with ExitStack() as stack:
            for commands in list(self._runs.values()):
                if commands.own_enclosure:
                    stack.enter_context(commands.own_enclosure.paused())
            yield

    def close(self) -> None:
        """Blocks."""
        for run_id, commands in reversed(list(self._runs.items())):
            self._end(run_id, commands.turns)

    def _watch(self, left: Run, commands: RunCommands, turns: int, may_write: Callable[[float], None]) -> None:
        """Another process may cancel the run, delete it, or go on with it."""
        while True:
            if not all(command.is_guarded and (commands.above or commands).is_paused for command in commands.running):
                with suppress(ForethoughtError):
                    may_write(2 * WATCH_SECONDS)
            time.sleep(WATCH_SECONDS)
            if commands.turns != turns:
                return None
            with suppress(ForethoughtError):
                stored = self._stored_run(left.id)
                if stored is None or not stored.unfinished or stored.save_due > left.save_due:
                    return self._end(left.id, turns)

    def _end(self, run_id: str, turns: int) -> None:
        with self._lock:
            if (commands := self._runs.get(run_id)) is None or commands.turns != turns:
                return
            del self._runs[run_id]
            if commands.above:
                commands.above.below.pop(run_id, None)
            commands.turns += 1
        commands.close()
