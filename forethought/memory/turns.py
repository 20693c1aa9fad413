"""What is kept of a turn with no model call: its episode, what the user stated, causes and gaps."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, select

from forethought.config.settings import MemorySettings
from forethought.events.journal import Journal
from forethought.memory.causes import proposed_causes
from forethought.memory.extraction import Passage, prose_in
from forethought.memory.gaps import close_answered, gap_in, open_gap
from forethought.memory.wording import statements
from forethought.state.ledger import Entry
from forethought.state.memories import MEMORY_CHARACTERS, OBSERVED, SAID, Gap, Memory
from forethought.state.references import map_texts
from forethought.state.run import Run
from forethought.storage.forgotten import forgotten_where
from forethought.storage.memories import Memories
from forethought.storage.tables import events, runs
from forethought.storage.tables import memories as table

ANSWER_CHARACTERS = 4000


@dataclass(frozen=True)
class TurnKeeper:
    memories: Memories
    settings: MemorySettings
    journal: Journal
    mask: Callable[[Any], Any]
    workspace: str

    def keep(self, connection: Connection, run: Run, entries: Collection[Entry]) -> list[Memory]:
        if run.halt:
            # A run that was stopped has shown nothing, and one that is resumed comes here again.
            return []
        has, request = self.settings.has, self.mask(run.recipe.request)[:MEMORY_CHARACTERS]
        found = proposed_causes(entries) if has("causes") and run.status == "done" else []
        if run.recipe.parent or run.recipe.schedule:
            # The parent's turn tells of a sub-task, and a schedule has a history of its own.
            return [self.add(connection, run, self._local(memory), one_of_many=True) for memory in found]
        if has("episodes"):
            answer = self.mask(run.answer or "")[:ANSWER_CHARACTERS]
            found.append(Memory(kind="episode", text=request, detail=answer, source=OBSERVED, marks=run.marks))
        if has("notes") and (told := self._told(run)):
            found.append(Memory(kind="note", text=told, source=SAID))
        if has("gaps"):
            self._mind_gaps(connection, run, entries)
        return [self.add(connection, run, self._local(memory), one_of_many=True) for memory in found]

    def add(self, connection: Connection, run: Run, memory: Memory, one_of_many: bool) -> Memory:
        masked = Memory(**map_texts(memory.model_dump(), self.mask) | {"thread_id": run.thread_id, "run_id": run.id})
        # A turn's facts may be taken after a later turn's, and must not supersede those.
        return self.memories.add(connection, masked.model_copy(update={"at": run.started_at}), one_of_many)

    def worth_reading(self, run: Run, entries: Collection[Entry]) -> list[Passage]:
        """The texts that are substantial enough for a model call. A plan file needs no model, and gets none."""
        recipe = run.recipe
        if run.halt or recipe.plan or recipe.parent or recipe.schedule or not self.settings.has("extraction"):
            return []
        told, result = self._told(run), prose_in(entries)
        passages = [Passage(told, SAID, [])] * bool(told) + ([result] if result else [])
        return [Passage(self.mask(one.text), one.source, one.marks) for one in passages]

    def still_has(self, connection: Connection, run: Run, kept: list[Memory]) -> bool:
        """False if the turn was forgotten, or its thread deleted, while a model read it."""
        left = connection.scalars(select(table.c.id).where(table.c.id.in_([memory.id for memory in kept]))).all()
        if len(left) < len(kept) or forgotten_where(connection, events.c.run_id == run.id):
            return False
        return bool(connection.scalar(select(runs.c.id).where(runs.c.id == run.id)))

    def _local(self, memory: Memory) -> Memory:
        """Only a model can tell whether something holds everywhere, which it does for facts."""
        return memory.model_copy(update={"workspace": self.workspace})

    def _told(self, run: Run) -> str:
        request = self.mask(run.recipe.request) if run.recipe.is_typed else ""
        return " ".join(statements(request, is_a_task=bool(run.plan.steps)))

    def _mind_gaps(self, connection: Connection, run: Run, entries: Collection[Entry]) -> None:
        if gap := gap_in(run, entries):
            open_gap(connection, self.memories.user, Gap(**self.mask(gap.model_dump())))
            self.journal.record("gap.opened", kind=gap.kind, detail=gap.detail)
        elif run.status == "done" and (closed := close_answered(connection, self.memories.user, run)):
            self.journal.record("gap.closed", gaps=closed)
