"""All that a node may call during one run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from forethought.config.settings import Settings
from forethought.errors import TextBlocked
from forethought.events.budget import Budget
from forethought.events.journal import Journal, Listener
from forethought.execution.attempts import Attempts
from forethought.execution.contexts import Contexts
from forethought.execution.executor import Executor
from forethought.memory.episodes import known_shapes
from forethought.memory.recall import Recall
from forethought.models.cascade import Models
from forethought.models.pool import ModelPool
from forethought.planning.planner import Planner
from forethought.runtime.keeper import RunKeeper
from forethought.runtime.records import Records
from forethought.safety.gate import Gate
from forethought.safety.own_files import own_files
from forethought.safety.provenance import Provenance
from forethought.safety.secrets import SecretMask
from forethought.safety.text import screen_text
from forethought.state.ledger import Entry
from forethought.state.recipe import Recipe
from forethought.state.rules import TextRule
from forethought.state.run import Run
from forethought.storage.ledger import StepLedger
from forethought.storage.threads import Lease
from forethought.tools.base import Tool
from forethought.tools.workspace import Workspace


@dataclass(frozen=True)
class Screen:
    """Applies the text rules, and records each one that fires."""

    rules: list[TextRule]
    journal: Journal

    def __call__(self, text: str, where: Literal["request", "answer", "prompt"] = "prompt") -> str:
        screened = screen_text(text, where, self.rules)
        for rule in screened.masked_by:
            self.journal.record("text.decision", where=where, action="mask", rule=rule)
        if screened.blocked_by:
            self.journal.record("text.decision", where=where, action="block", rule=screened.blocked_by)
            raise TextBlocked(f'The {where} is blocked by the rule "{screened.blocked_by}".')
        return screened.text


@dataclass(frozen=True)
class Services:
    settings: Settings
    tools: Mapping[str, Tool]
    keeper: RunKeeper
    journal: Journal
    screen: Screen
    recall: Recall
    planner: Planner
    executor: Executor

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
    contexts = Contexts(settings, workspace, lease, run.id, models)
    shapes = known_shapes(records.database, records.user, tools)
    return Services(
        settings=settings,
        tools=tools,
        keeper=RunKeeper(run, lease, records.runs, ledger, journal, budget),
        journal=journal,
        screen=screen,
        recall=Recall(records.runs, workspace, tools, settings.policy, provenance),
        planner=Planner(models, tools, shapes, ledger.entries, settings.instructions),
        executor=Executor(
            Attempts(ledger, gate, journal, budget, contexts, provenance, mask), tools, run.recipe.params
        ),
    )
