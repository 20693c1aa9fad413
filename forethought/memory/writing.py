"""What is kept of a turn: its episode, notes, causes and gaps at once, and then a model's facts and summaries."""

from collections.abc import Awaitable, Callable, Collection
from functools import partial

from sqlalchemy import Connection, select

from forethought.context import RunContext
from forethought.errors import ForethoughtError
from forethought.events.budget import Budget
from forethought.events.journal import Journal
from forethought.events.telemetry import export
from forethought.memory.causes import proposed_causes
from forethought.memory.cues import statements
from forethought.memory.extraction import Passage, extract, prose_in
from forethought.memory.forgetting import forget_if_overtaken
from forethought.memory.gaps import close_answered, gap_in, open_gap
from forethought.memory.summaries import SUMMARISED_AT_ONCE, OlderTurns, budget_for, read_older_turns, store_summary
from forethought.models.cascade import Models
from forethought.models.prompt import render
from forethought.state.ledger import Entry
from forethought.state.memories import MEMORY_CHARACTERS, OBSERVED, SAID, Gap, Memory
from forethought.state.references import map_texts
from forethought.state.run import Run
from forethought.storage.forgotten import forgotten_where
from forethought.storage.memories import Memories
from forethought.storage.messages import latest_message
from forethought.storage.runs import Runs
from forethought.storage.tables import events, runs
from forethought.storage.tables import memories as table
from forethought.system.threads import BackgroundJob, in_thread
from forethought.text.display import cut

ANSWER_CHARACTERS = 4000

KNOWN_FACTS = 40
CHARACTERS_A_WORD = 7

Work = Callable[[Run, Models, Journal], Awaitable[None]]


class MemoryWriter:
    """Its jobs outlive the run, so it keeps no hold on the run's ledger."""

    def __init__(self, context: RunContext, screen_for: Callable[[Journal], Callable[[str], str]]) -> None:
        """`screen_for` gives what applies the text rules to a job's prompts."""
        self._settings, self._journal, self._pool = context.settings, context.journal, context.pool
        self._database, self._user = context.lease.database, context.lease.user
        self._memories, self._runs = Memories(self._database, self._user), Runs(self._database, self._user)
        self._mask, self._workspace = context.journal.mask, str(context.settings.workspace)
        self._screen_for = screen_for

    def forget_if_overtaken(self, connection: Connection, run: Run) -> None:
        """Once the run has stored all that it leaves. What it drew on may have been forgotten meanwhile."""
        forget_if_overtaken(self._memories, connection, run.id)

    def keep(self, connection: Connection, run: Run, entries: Collection[Entry]) -> list[Memory]:
        """What needs no model."""
        if run.halt:
            # A run that was stopped has shown nothing, and one that is resumed comes here again.
            return []
        has, request = self._settings.memory.has, self._mask(run.recipe.request)[:MEMORY_CHARACTERS]
        found = proposed_causes(entries) if has("causes") and run.status == "done" else []
        if run.recipe.parent or run.recipe.schedule:
            # The parent's turn tells of a sub-task, and a schedule has a history of its own.
            return [self._add(connection, run, self._local(memory), one_of_many=True) for memory in found]
        if has("episodes"):
            answer = self._mask(run.answer or "")[:ANSWER_CHARACTERS]
            found.append(Memory(kind="episode", text=request, detail=answer, source=OBSERVED, marks=run.marks))
        if has("notes") and (told := self._told(run)):
            found.append(Memory(kind="note", text=told, source=SAID))
        if has("gaps"):
            self._mind_gaps(connection, run, entries)
        return [self._add(connection, run, self._local(memory), one_of_many=True) for memory in found]

    def _add(self, connection: Connection, run: Run, memory: Memory, one_of_many: bool) -> Memory:
        masked = Memory(**map_texts(memory.model_dump(), self._mask) | {"thread_id": run.thread_id, "run_id": run.id})
        # A turn's facts may be taken after a later turn's, and must not supersede those.
        return self._memories.add(connection, masked.model_copy(update={"at": run.started_at}), one_of_many)

    def _worth_reading(self, run: Run, entries: Collection[Entry]) -> list[Passage]:
        """The texts that are substantial enough for a model call. A plan file needs no model, and gets none."""
        recipe = run.recipe
        if run.halt or recipe.plan or recipe.parent or recipe.schedule or not self._settings.memory.has("extraction"):
            return []
        told, result = self._told(run), prose_in(entries)
        passages = [Passage(told, SAID, [])] * bool(told) + ([result] if result else [])
        return [Passage(self._mask(one.text), one.source, one.marks) for one in passages]

    def _still_has(self, connection: Connection, run: Run, kept: list[Memory]) -> bool:
        """False if the turn was forgotten, or its thread deleted, while a model read it."""
        left = connection.scalars(select(table.c.id).where(table.c.id.in_([memory.id for memory in kept]))).all()
        if len(left) < len(kept) or forgotten_where(connection, events.c.run_id == run.id):
            return False
        return bool(connection.scalar(select(runs.c.id).where(runs.c.id == run.id)))

    def _local(self, memory: Memory) -> Memory:
        """Only a model can tell whether something holds everywhere, which it does for facts."""
        return memory.model_copy(update={"workspace": self._workspace})

    def _told(self, run: Run) -> str:
        request = self._mask(run.recipe.request) if run.recipe.is_typed else ""
        return " ".join(statements(request, is_a_task=bool(run.plan.steps)))

    def _mind_gaps(self, connection: Connection, run: Run, entries: Collection[Entry]) -> None:
        if gap := gap_in(run, entries):
            open_gap(connection, self._user, Gap(**self._mask(gap.model_dump())))
            self._journal.record("gap.opened", kind=gap.kind, detail=gap.detail)
        elif run.status == "done" and (closed := close_answered(connection, self._user, run)):
            self._journal.record("gap.closed", gaps=closed)

    def jobs(self, run: Run, entries: list[Entry], kept: list[Memory]) -> list[BackgroundJob]:
        """What needs a model. Their calls join the run's usage and trace, and keep to its limits. It blocks."""
        if not self._pool.takes_notes(self._settings):
            return []
        work: list[Work] = [partial(self._extract, text, kept) for text in self._worth_reading(run, entries)]
        # In the other modes a turn leaves the view only by a compaction, which has a summary of its own.
        if self._settings.context == "tight" and not run.halt and not run.recipe.plan:
            work += [self._summarise] * (len(self._older_turns(run).behind) >= SUMMARISED_AT_ONCE)
        return [partial(self._do, one, run) for one in work]

    def _older_turns(self, run: Run) -> OlderTurns:
        latest = latest_message(self._database, run.thread_id, run.number + 1)
        since = latest.since if latest else 1
        return read_older_turns(self._database, self._user, run, since, self._settings)

    async def _do(self, work: Work, run: Run) -> None:
        await self._database.afterwards.catch_up()
        stored = await in_thread(self._runs.of_thread, run.thread_id, 1, run.number + 1)
        if not stored or stored[0].id != run.id:
            return
        journal = Journal(run.thread_id, run.id, self._mask, detail=self._settings.events.detail)
        budget = Budget(self._settings.limits, stored[0].usage)
        models = Models(*self._pool.for_notes(self._settings), journal, budget, self._screen_for(journal))
        try:
            await work(run, models, journal)
        except ForethoughtError as error:
            journal.record("memory.failed", error=str(error))
        finally:
            await in_thread(self._runs.add_late, run, budget.usage, events := journal.take_unsaved())
            await in_thread(export, run, events)

    async def _extract(self, passage: Passage, kept: list[Memory], run: Run, models: Models, journal: Journal) -> None:
        memories = self._memories
        known = [fact for fact in await in_thread(memories.latest, "fact", KNOWN_FACTS) if not fact.marks]
        facts = await extract(models, passage, known, self._workspace)

        def store() -> list[int]:
            with memories.database.write() as connection:
                wanted = [one for one in facts if one[0].kind == "fact" or self._settings.memory.causes]
                is_there = self._still_has(connection, run, kept)
                return [self._add(connection, run, *one).id for one in wanted if is_there]

        journal.record("memory.extracted", source=passage.source, memories=await in_thread(store))

    async def _summarise(self, run: Run, models: Models, journal: Journal) -> None:
        database, user, room = self._database, self._user, budget_for(self._settings)
        older = await in_thread(self._older_turns, run)
        # An earlier job may have done it.
        if len(older.behind) < SUMMARISED_AT_ONCE:
            return
        size = min(await models.prompt_tokens(), 4000) // len(older.behind)
        turns = [(cut(turn.recipe.request, size), cut(turn.answer or "", size)) for turn in older.behind]
        # The rest of the room is for the turns that leave the view before the next summary.
        words = room.summary // 2 // CHARACTERS_A_WORD
        text = await models.write(render("memory/summarise", earlier=older.written, turns=turns, words=words))
        text = self._mask(text.strip())[: room.summary]
        await in_thread(store_summary, database, user, older, text)
        journal.record("memory.summarised", last_turn=older.behind[-1].number)
