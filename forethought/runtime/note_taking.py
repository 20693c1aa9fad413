"""The jobs that a turn leaves for afterwards. Their calls join the run's usage and trace, and keep to its limits."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from forethought.config.settings import Settings
from forethought.errors import ForethoughtError
from forethought.events.budget import Budget
from forethought.events.journal import Journal
from forethought.memory.extraction import Passage, extract
from forethought.memory.turns import TurnKeeper
from forethought.memory.working import SUMMARISED_AT_ONCE, Past, read_past, room_for, store_summary
from forethought.models.cascade import Models
from forethought.models.pool import ModelPool
from forethought.prompts import render
from forethought.runtime.afterwork import Job
from forethought.runtime.records import Records
from forethought.runtime.screen import Screen
from forethought.state.ledger import Entry
from forethought.state.memories import Memory
from forethought.state.run import Run
from forethought.storage.messages import latest_message
from forethought.system.threads import in_thread
from forethought.text.display import cut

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
            work += [self._summarise] * (len(self._past(run).behind) >= SUMMARISED_AT_ONCE)
        return [partial(self._do, one, run) for one in work]

    def _past(self, run: Run) -> Past:
        latest = latest_message(self.records.database, run.thread_id, run.number + 1)
        since = latest.since if latest else 1
        return read_past(self.records.database, self.records.user, run.thread_id, since, self.settings)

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
        facts = await extract(models, passage, known, self.turns.workspace)

        def store() -> list[int]:
            with memories.database.write() as connection:
                wanted = [one for one in facts if one[0].kind == "fact" or self.settings.memory.causes]
                is_there = self.turns.still_has(connection, run, kept)
                return [self.turns.add(connection, run, *one).id for one in wanted if is_there]

        journal.record("memory.extracted", source=passage.source, memories=await in_thread(store))

    async def _summarise(self, run: Run, models: Models, journal: Journal) -> None:
        database, user, room = self.records.database, self.records.user, room_for(self.settings)
        past = await in_thread(self._past, run)
        # An earlier job may have done it.
        if len(past.behind) < SUMMARISED_AT_ONCE:
            return
        size = min(await models.prompt_tokens(), 4000) // len(past.behind)
        turns = [(cut(turn.recipe.request, size), cut(turn.answer or "", size)) for turn in past.behind]
        # The rest of the room is for the turns that leave the view before the next summary.
        words = room.summary // 2 // CHARACTERS_A_WORD
        text = await models.write(render("summarise", earlier=past.written, turns=turns, words=words))
        text = self.turns.mask(text.strip())[: room.summary]
        await in_thread(store_summary, database, user, past, text)
        journal.record("memory.summarised", last_turn=past.behind[-1].number)
