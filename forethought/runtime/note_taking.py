"""The jobs that a turn leaves for afterwards. Their calls join the run's usage and trace, and keep to its limits."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from forethought.config.settings import Settings
from forethought.errors import ForethoughtError
from forethought.events.budget import Budget
from forethought.events.journal import Journal
from forethought.memory.extraction import Passage, extract
from forethought.memory.text import cut
from forethought.memory.turns import TurnKeeper
from forethought.memory.working import SUMMARISED_AT_ONCE, gist, read_window, room_for, store_summary
from forethought.models.cascade import Models
from forethought.models.pool import ModelPool
from forethought.prompts import render
from forethought.runtime.afterwork import Job
from forethought.runtime.records import Records
from forethought.runtime.screen import Screen
from forethought.state.ledger import Entry
from forethought.state.memories import Memory
from forethought.state.run import Run
from forethought.storage.database import in_thread

KNOWN_FACTS = 40
CHARACTERS_A_WORD = 7

Work = Callable[[Run, Models, Journal], Awaitable[None]]


@dataclass(frozen=True)
class NoteTaking:
    records: Records
    pool: ModelPool
    settings: Settings
    turns: TurnKeeper

    def jobs(self, run: Run, entries: list[Entry], kept: list[Memory]) -> list[Job]:
        """Blocks."""
        if not self.pool.takes_notes(self.settings):
            return []
        work: list[Work] = [partial(self._extract, text, kept) for text in self.turns.worth_reading(run, entries)]
        if not run.halt and not run.recipe.plan and run.number > SUMMARISED_AT_ONCE:
            window = read_window(self.records.database, self.records.user, run.thread_id, run.number + 1, self.settings)
            work += [self._summarise] * (len(window.behind) >= SUMMARISED_AT_ONCE)
        return [partial(self._do, one, run) for one in work]

    async def _do(self, work: Work, run: Run) -> None:
        stored = await in_thread(self.records.runs.of_thread, run.thread_id, 1, run.number + 1)
        if not stored or stored[0].id != run.id:
            return
        journal = Journal(run.thread_id, run.id, self.turns.mask, detail=self.settings.events.detail)
        budget = Budget(self.settings.limits, stored[0].usage)
        models = Models(
            *self.pool.for_notes(self.settings), journal, budget, Screen(self.settings.policy.text, journal)
        )
        try:
            await work(run, models, journal)
        except ForethoughtError as error:
            journal.record("memory.failed", error=str(error))
        finally:
            await in_thread(self.records.runs.add_late, run, budget.usage, journal.take_unsaved())

    async def _extract(self, passage: Passage, kept: list[Memory], run: Run, models: Models, journal: Journal) -> None:
        memories = self.turns.memories
        known = [fact for fact in await in_thread(memories.latest, "fact", KNOWN_FACTS) if not fact.marks]
        facts = await extract(models, passage, known)

        def store() -> list[int]:
            with memories.database.write() as connection:
                wanted = [one for one in facts if one[0].kind == "fact" or self.settings.memory.causes]
                is_there = self.turns.still_has(connection, run, kept)
                return [self.turns.add(connection, run, *one).id for one in wanted if is_there]

        journal.record("memory.extracted", source=passage.source, memories=await in_thread(store))

    async def _summarise(self, run: Run, models: Models, journal: Journal) -> None:
        database, user, room = self.records.database, self.records.user, room_for(self.settings)
        window = await in_thread(read_window, database, user, run.thread_id, run.number + 1, self.settings)
        # An earlier job may have done it.
        if len(window.behind) < SUMMARISED_AT_ONCE:
            return
        size = min(await models.prompt_tokens(), 4000) // len(window.behind)
        turns = [(cut(turn.recipe.request, size), cut(gist(turn), size)) for turn in window.behind]
        # The rest of the room is for the turns that leave the window before the next summary.
        words = room.summary // 2 // CHARACTERS_A_WORD
        text = await models.write(render("summarise", earlier=window.written, turns=turns, words=words))
        text = self.turns.mask(text.strip())[: room.summary]
        await in_thread(store_summary, database, user, window.behind[-1], text, window.marks)
        journal.record("memory.summarised", last_turn=window.behind[-1].number)
