"""All that a node may call during one run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from forethought.config.settings import Settings
from forethought.events.budget import Budget
from forethought.events.journal import Journal, Listener
from forethought.execution.attempts import Attempts
from forethought.execution.contexts import Contexts
from forethought.execution.executor import Executor
from forethought.execution.media_reader import MediaReader
from forethought.learning.learner import Learner
from forethought.learning.library import PlanLibrary
from forethought.learning.reuse import Reuse
from forethought.learning.tool_records import ToolRecords
from forethought.learning.variants import Variants
from forethought.memory.recall import Recall
from forethought.memory.search import Search
from forethought.memory.shapes import known_shapes
from forethought.memory.turns import TurnKeeper
from forethought.models.cascade import Models
from forethought.models.pool import ModelPool
from forethought.planning.planner import Planner
from forethought.planning.routing import Router
from forethought.runtime.afterwork import Job
from forethought.runtime.keeper import RunKeeper
from forethought.runtime.note_taking import NoteTaking
from forethought.runtime.pictures import Pictures
from forethought.runtime.records import Records
from forethought.runtime.screen import Screen
from forethought.safety.gate import Gate
from forethought.safety.own_files import own_files
from forethought.safety.provenance import Provenance
from forethought.safety.secrets import SecretMask
from forethought.state.ledger import Entry
from forethought.state.recipe import Recipe
from forethought.state.run import Run
from forethought.storage.ledger import StepLedger
from forethought.storage.threads import Lease
from forethought.tools.base import Tool
from forethought.tools.workspace import Workspace


@dataclass(frozen=True)
class Services:
    settings: Settings
    tools: Mapping[str, Tool]
    keeper: RunKeeper
    journal: Journal
    screen: Screen
    recall: Recall
    pictures: Pictures
    router: Router
    planner: Planner
    executor: Executor
    learner: Learner
    notes: NoteTaking
    # What is to be done once the run has let go of its record.
    afterwards: list[Job] = field(default_factory=list)

    @property
    def recipe(self) -> Recipe:
        return self.keeper.run.recipe

    @property
    def entries(self) -> dict[str, Entry]:
        return self.executor.entries

    @property
    def show_draft(self) -> Callable[[str], None] | None:
        # A rule on answers needs the whole text, so nothing is shown before it has been applied.
        if not self.journal.has_listener or any("answer" in rule.where for rule in self.settings.policy.text):
            return None
        return lambda text: self.journal.announce("draft", text=text)


def build_services(
    run: Run,
    lease: Lease,
    settings: Settings,
    tools: Mapping[str, Tool],
    records: Records,
    pool: ModelPool,
    listener: Listener | None,
) -> Services:
    """Blocks: it reads the run's ledger."""
    mask = SecretMask(settings)
    journal = Journal(run.thread_id, run.id, mask, listener)
    budget = Budget(settings.limits, run.usage)
    screen = Screen(settings.policy.text, journal)
    models = Models(pool, settings, journal, budget, screen)
    workspace = Workspace(settings.workspace, settings.home, own_files(settings, run.recipe))
    ledger = StepLedger(lease, run.id)
    provenance = Provenance(workspace, settings.trusted, records.database)
    gate = Gate(settings, run.recipe, workspace, ledger, journal, models)

    def captioner() -> Models:
        return Models(*pool.for_captions(settings), journal, budget, screen)

    media = MediaReader(settings, models, captioner if settings.attachments.caption_model else None, run.recipe.prompt)
    pictures = Pictures(media, gate, provenance)
    contexts = Contexts(settings, workspace, lease, run.id, models, media)
    database, user = records.database, records.user
    shapes = known_shapes(database, user, tools)
    tool_records = ToolRecords(database, user)
    failure_rates = tool_records.failure_rates if settings.learning.has("tools") else dict
    router = Router(tools, shapes, settings, failure_rates, pool.notify)
    tools = router.with_search()
    reuse = Reuse(PlanLibrary(database, user), database, settings, tools, journal)
    return Services(
        settings=settings,
        tools=tools,
        keeper=RunKeeper(run, lease, records.runs, ledger, journal, budget),
        journal=journal,
        screen=screen,
        recall=Recall(Search(records.memories, settings, pool.notify), settings, journal, workspace, tools, provenance),
        pictures=pictures,
        router=router,
        planner=Planner(models, tools, shapes, ledger.entries, settings.instructions, pictures.load),
        executor=Executor(
            Attempts(ledger, gate, journal, budget, contexts, provenance, mask), tools, run.recipe.params
        ),
        learner=Learner(user, settings.learning, tools, reuse, Variants(database, user), tool_records, journal, mask),
        notes=NoteTaking(records, pool, settings, TurnKeeper(records.memories, settings.memory, journal, mask)),
    )
