"""The tool that fetches what a prompt leaves out: any part of a result, and the list of the thread's effects."""

from collections.abc import Callable
from typing import Any, NamedTuple

from forethought.context import RunContext
from forethought.errors import ToolError
from forethought.state.ledger import Entry
from forethought.state.memories import SEARCH_MEMORY
from forethought.state.outcomes import Entries, call_text, outcome_text
from forethought.state.shapes import object_of
from forethought.storage.forgotten import forgotten_turns
from forethought.storage.ledger import read_effects_by_turn, read_entries
from forethought.storage.runs import Runs
from forethought.system.threads import in_thread
from forethought.tools.base import StepContext, Tool

EFFECTS = "effects"


class ThreadEffect(NamedTuple):
    turn: int
    row: Entry
    is_forgotten: bool = False

    @property
    def outcome(self) -> str:
        return "IN DOUBT" if self.row.doubted and self.row.status != "done" else self.row.status

    @property
    def call(self) -> str:
        return self.row.tool if self.is_forgotten else call_text(self.row)

    @property
    def label(self) -> str:
        return f"{self.turn}/{self.row.key} ({self.outcome})"


def effects_of(context: RunContext) -> list[ThreadEffect]:
    """Those of this branch of the thread, oldest first. It blocks."""
    database, run = context.lease.database, context.run
    earlier = read_effects_by_turn(database, run.thread_id, run.number) if run.number > 1 else []
    forgotten = forgotten_turns(database, {run_id for _, run_id, _ in earlier}) if earlier else {}
    found = [ThreadEffect(turn, row, id in forgotten) for turn, id, row in earlier if id not in run.abandoned]
    found += [ThreadEffect(run.number, row) for row in list(context.entries.values()) if row.began_an_effect]
    return sorted(found, key=lambda effect: (effect.turn, effect.row.started_at))


def result_reader(name: str, context: RunContext, mask: Callable[[str], str]) -> Tool:
    database, runs, run = context.lease.database, Runs(context.lease.database, context.lease.user), context.run

    def entries_of(turn: int) -> Entries:
        found = [one for one in runs.of_thread(run.thread_id, 1, turn + 1) if one.number == turn]
        found = [one for one in found if one.id not in run.abandoned]
        is_shown = found and (turn == run.number or not forgotten_turns(database, [found[0].id]))
        return read_entries(database, found[0].id) if is_shown else {}

    def text_of(handle: str) -> str:
        if handle == EFFECTS:
            return "\n".join(f"{effect.label}: {effect.call}" for effect in effects_of(context))
        turn, _, step = handle.partition("/")
        entries = entries_of(int(turn)) if turn.isdecimal() and len(turn) < 9 else {}
        if step not in entries:
            raise ToolError(f'There is no result "{handle}". Copy its name from the excerpt.')
        if entries[step].tool == SEARCH_MEMORY:
            raise ToolError("What it found may have been forgotten since. Search again.")
        return outcome_text(step, entries)

    async def read(arguments: dict[str, Any], step_context: StepContext) -> str:
        text = mask(await in_thread(text_of, arguments["result"]))
        start, end = int(arguments["start"]), int(arguments["end"])
        if not 0 <= start < min(end, len(text)):
            raise ToolError(f"{start} to {end} is no part of it. It has {len(text)} characters, counted from 0.")
        return text[start:end]

    takes = object_of({"result": {"type": "string"}, "start": {"type": "integer"}, "end": {"type": "integer"}})
    description = "Read any range of characters of a result that is not shown whole."
    return Tool(name, description, takes, read, "read", builtin=True, is_hidden=True)
