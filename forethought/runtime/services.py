"""All that a node may call during one run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from forethought.config.settings import Settings
from forethought.connections.catalogue import Source
from forethought.events.budget import Budget
from forethought.events.journal import Journal, Listener
from forethought.events.recorder import RunRecorder
from forethought.execution.attempts import Attempts
from forethought.execution.contexts import Contexts
from forethought.execution.executor import Executor
from forethought.execution.media_reader import MediaReader
from forethought.execution.providers import Providers
from forethought.execution.versions import Versions
from forethought.learning.learner import Learner
from forethought.learning.library import PlanLibrary
from forethought.learning.reuse import Reuse
from forethought.learning.shapes import known_shapes
from forethought.learning.tool_records import ToolRecords
from forethought.learning.variants import Variants
from forethought.memory.recall import Recall
from forethought.memory.search import Search
from forethought.memory.searching import memory_tool
from forethought.memory.turns import TurnKeeper
from forethought.models.cascade import Models
from forethought.models.pool import ModelPool
from forethought.models.transcript import Transcript
from forethought.models.view import READ_RESULT
from forethought.planning.constraints import with_forbidden_hidden
from forethought.planning.deliberator import Deliberator
from forethought.planning.planner import Planner
from forethought.planning.questions import asking_tool
from forethought.planning.results import result_reader
from forethought.planning.routing import Router
from forethought.planning.scoring import Scorer
from forethought.runtime.children import Children, Lineage, RunChild
from forethought.runtime.note_taking import NoteTaking
from forethought.runtime.pictures import Pictures
from forethought.runtime.records import Records
from forethought.runtime.screen import Screen
from forethought.safety.gate import Gate
from forethought.safety.own_files import own_files
from forethought.safety.provenance import Provenance
from forethought.safety.secrets import SecretMask
from forethought.safety.text import masking
from forethought.safety.unmasking import Unmasking
from forethought.state.ledger import Entry
from forethought.state.memories import SEARCH_MEMORY
from forethought.state.outcomes import notes_in
from forethought.state.plan import free_id
from forethought.state.recipe import Recipe
from forethought.state.run import Run
from forethought.storage.forgotten import forgotten_turns
from forethought.storage.ledger import StepLedger, read_entries
from forethought.storage.servers import Postgres
from forethought.storage.threads import Lease
from forethought.system.threads import in_thread
from forethought.tools.base import Tool
from forethought.tools.builtin.subtasks import phase_tool
from forethought.tools.workspace import Workspace


@dataclass(frozen=True)
class Services:
    settings: Settings
    tools: Mapping[str, Tool]
    recorder: RunRecorder
    journal: Journal
    screen: Screen
    recall: Recall
    pictures: Pictures
    router: Router
    planner: Planner
    deliberator: Deliberator
    executor: Executor
    children: Children
    learner: Learner
    notes: NoteTaking
    # Whether the recipe's own servers have been started.
    has_servers: bool
    lineage: Lineage | None

    @property
    def recipe(self) -> Recipe:
        return self.recorder.run.recipe

    @property
    def entries(self) -> dict[str, Entry]:
        return self.executor.entries

    @property
    def has_subtasks(self) -> bool:
        return any(entry.tool in self.tools and self.tools[entry.tool].is_subtask for entry in self.entries.values())

    async def tool_notes(self) -> list[str]:
        """What built-in tools have assumed or left out, in this run and in its sub-tasks."""
        runs = await in_thread(self.children.records.runs.children, self.recorder.run.id) if self.has_subtasks else []
        theirs = [note for run in runs if run.confidence for note in run.confidence.notes]
        rows = self.entries.values()
        gaps = [cause for row in rows if row.tool == "shell" and row.effect for cause in row.cut.values()]
        return list(dict.fromkeys([*notes_in(rows), *gaps, *theirs]))

    @property
    def show_draft(self) -> Callable[[str], None] | None:
        # A rule on answers needs the whole text, so nothing is shown before it has been applied.
        if not self.journal.has_listener or any("answer" in rule.where for rule in self.settings.policy.text):
            return None
        return lambda text: self.journal.announce("draft", text=text)


@dataclass(frozen=True)
class Equipment:
    settings: Settings
    tools: dict[str, Tool]
    sources: list[Source]
    # The tools of the recipe's own servers, and of those of the runs above it. None until the gate has allowed them.
    of_servers: list[Tool] | None = None

    @property
    def failures(self) -> list[str]:
        return [source.error for source in self.sources if source.error]


def new_recorder(
    run: Run, lease: Lease, settings: Settings, records: Records, listener: Listener | None, lineage: Lineage | None
) -> RunRecorder:
    """Blocks: it reads the run's ledger."""
    above = lineage.event_id if lineage else None
    journal = Journal(run.thread_id, run.id, SecretMask(settings), listener, settings.events.detail, above)
    ledger = StepLedger(lease, run.id)
    if lineage:
        ledger.inherited += lineage.effects
        ledger.grants += lineage.grants
    budget = Budget(settings.limits, run.usage, lineage.budget if lineage else None)
    return RunRecorder(run, lease, records.runs, ledger, journal, budget)


def build_services(
    recorder: RunRecorder,
    has: Equipment,
    records: Records,
    pool: ModelPool,
    run_child: RunChild,
    lineage: Lineage | None,
) -> Services:
    """Blocks."""
    settings, run, lease = has.settings, recorder.run, recorder.lease
    journal, budget, ledger, mask = recorder.journal, recorder.budget, recorder.ledger, recorder.journal.mask
    screen = Screen(settings.policy.text, journal, run.mask_key, run.recipe.parent is not None)
    models = Models(pool, settings, journal, budget, screen)
    workspace = Workspace(settings.workspace, settings.home, own_files(settings, run.recipe), settings.confined)
    provenance = Provenance(workspace, settings.trusted, records.database)
    gate = Gate(settings, run.recipe, workspace, ledger, journal, models)

    def captioner() -> Models:
        return Models(*pool.for_captions(settings), journal, budget, screen)

    media = MediaReader(settings, models, captioner if settings.attachments.caption_model else None, run.recipe.prompt)
    pictures = Pictures(media, gate, provenance)
    versions = Versions(workspace, lease, run.id, ledger.entries)
    contexts = Contexts(settings, workspace, lease, run.id, gate, versions, models, media)
    database, user = records.database, records.user
    search = Search(records.memories, settings, pool.notify)
    recall = Recall(search, settings, journal, workspace, has.tools, provenance)
    tools = with_forbidden_hidden(_with_memory(has.tools, recall, run), settings.planning)
    shapes = known_shapes(database, user, tools)
    tool_records = ToolRecords(database, user)
    failure_rates = tool_records.failure_rates if settings.learning.has("tools") else dict
    router = Router(tools, shapes, settings, failure_rates, pool.notify)

    def entries_of(turn: int) -> dict[str, Entry]:
        found = [one for one in records.runs.of_thread(run.thread_id, 1, turn + 1) if one.number == turn]
        is_shown = found and (turn == run.number or not forgotten_turns(database, [found[0].id]))
        return read_entries(database, found[0].id) if is_shown else {}

    reader = result_reader(free_id(READ_RESULT, tools), entries_of, masking(settings.policy.text, run.mask_key))
    tools = tools | router.searching | {tool.name: tool for tool in (reader, phase_tool(), asking_tool())}
    reuse = Reuse(PlanLibrary(database, user), database, settings, tools, journal)
    spreads = run.dispatch is not None and isinstance(database.backend, Postgres)
    children = Children(recorder, records, settings, workspace, tools, has.of_servers or [], run_child, spreads)
    assert isinstance(mask, SecretMask)
    unmasking = Unmasking(run.mask_key, settings.policy.text, mask, workspace, lease, run.id)
    attempts = Attempts(ledger, gate, journal, budget, contexts, provenance, unmasking, mask, children.attempt)
    transcript = Transcript(lease, run, ledger.entries)
    planner = Planner(models, tools, router, transcript, recall, settings, pictures.load, reader.name)
    tracks = tool_records.tracks if settings.learning.has("tools") else lambda names: {}
    scorer = Scorer(tools, ledger.entries, settings.planning, budget, tracks)
    # A phase's plan takes values from earlier phases, which a template would mistake for constants.
    may_reuse = settings.planning.leaves_plans_alone and not run.recipe.phase
    learning = settings.learning if may_reuse else settings.learning.model_copy(update={"plans": False})
    return Services(
        settings=settings,
        tools=tools,
        recorder=recorder,
        journal=journal,
        screen=screen,
        recall=recall,
        pictures=pictures,
        router=router,
        planner=planner,
        deliberator=Deliberator(planner, scorer, Providers(tools, attempts), run.recipe.params, journal),
        executor=Executor(attempts, tools, run.recipe, settings.planning.parallel),
        children=children,
        learner=Learner(user, learning, tools, reuse, Variants(database, user), tool_records, journal, mask),
        notes=NoteTaking(
            records,
            pool,
            settings,
            TurnKeeper(records.memories, settings.memory, journal, mask, str(settings.workspace)),
        ),
        has_servers=has.of_servers is not None,
        lineage=lineage,
    )


def _with_memory(tools: dict[str, Tool], recall: Recall, run: Run) -> dict[str, Tool]:
    """It comes with the built-in tools, unless a recipe has chosen among them."""
    recipe = run.recipe
    has_all = recipe.builtins and recipe.builtin_tools is None and recipe.only_tools is None
    if not (has_all and recall.settings.memory.enabled) or SEARCH_MEMORY in tools:
        return tools
    return tools | {SEARCH_MEMORY: memory_tool(partial(recall.relevant_to, run))}
