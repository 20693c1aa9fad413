"""Makes each ability for one run, and hands it what it needs of the others."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial

from forethought.config.settings import Settings
from forethought.connections import Source
from forethought.context import RunContext
from forethought.events.recorder import RunRecorder
from forethought.execution import Executor, StepRunner, add_provider_context
from forethought.learning import Learner
from forethought.memory import MemoryWriter, Recall
from forethought.models.cascade import Models
from forethought.models.pool import ModelPool
from forethought.planning import Grader, Planner, Reviewer
from forethought.runtime.attachments import MediaReader, NamedImages
from forethought.runtime.records import Records
from forethought.runtime.subtasks import ParentRun, RunSubtask, Subtasks
from forethought.safety import Gate, Provenance, Screen, Unmasker, judge, loaded_files, own_files
from forethought.state.outcomes import notes_in
from forethought.system.threads import in_thread
from forethought.text.display import one_line
from forethought.tools.base import Tool
from forethought.tools.workspace import Workspace


@dataclass(frozen=True)
class RunSetup:
    """The settings and the tools that a recipe comes to."""

    settings: Settings
    tools: dict[str, Tool]
    sources: list[Source]
    # The tools of the recipe's own servers, and of those of the runs above it. None until the gate has allowed them.
    of_servers: list[Tool] | None = None

    @property
    def failures(self) -> list[str]:
        return [source.error for source in self.sources if source.error]

    def keeping(self, names: Collection[str]) -> "RunSetup":
        """With those of these tools that their server has withdrawn since a run used them."""
        withdrawn = (tool for source in self.sources for tool in source.withdrawn if tool.name in names)
        return replace(self, tools={tool.name: replace(tool, is_hidden=True) for tool in withdrawn} | self.tools)


@dataclass(frozen=True)
class Services(RunContext):
    """All that a node may call during one run."""

    screen: Screen
    recall: Recall
    images: NamedImages
    planner: Planner
    reviewer: Reviewer
    gate: Gate
    step_runner: StepRunner
    executor: Executor
    subtasks: Subtasks
    grader: Grader
    learner: Learner
    memory_writer: MemoryWriter
    # Whether the recipe's own servers have been started.
    has_servers: bool
    sources: list[Source]
    parent_run: ParentRun | None

    @property
    def has_subtasks(self) -> bool:
        return any(entry.tool in self.tools and self.tools[entry.tool].is_subtask for entry in self.entries.values())

    async def tool_notes(self) -> list[str]:
        """What built-in tools have assumed or left out, in this run and in its sub-tasks."""
        runs = await in_thread(self.subtasks.records.runs.children, self.run.id) if self.has_subtasks else []
        theirs = [note for run in runs if run.confidence for note in run.confidence.notes]
        rows = self.entries.values()
        gaps = [cause for row in rows if row.tool == "shell" and row.effect for cause in row.cut.values()]
        return list(dict.fromkeys([*notes_in(rows), *gaps, *theirs, *await self.step_runner.snapshots.warnings()]))

    @property
    def unread_remarks(self) -> list[str]:
        """What came beside the results of a plan that no model has looked at."""
        rows = [] if self.run.plan.round else self.entries.values()
        return [f"{row.key}: {one_line(text, 500)}" for row in rows for text in row.remarks]

    @property
    def show_draft(self) -> Callable[[str], None] | None:
        # A rule on answers needs the whole text, so nothing is shown before it has been applied.
        if not self.journal.has_listener or any("answer" in rule.where for rule in self.settings.policy.text):
            return None
        return lambda text: self.journal.announce("draft", text=text)


def build_services(
    recorder: RunRecorder,
    setup: RunSetup,
    records: Records,
    pool: ModelPool,
    run_subtask: RunSubtask,
    parent_run: ParentRun | None,
) -> Services:
    """Blocks."""
    settings, run, journal, tools = setup.settings, recorder.run, recorder.journal, dict(setup.tools)
    screen = Screen(settings.policy.text, journal, run.mask_key, run.recipe.parent is not None)
    models = Models(pool, settings, journal, recorder.budget, screen)
    own, loaded = own_files(settings, run.recipe), loaded_files(settings, run.recipe)
    workspace = Workspace(settings.workspace, settings.home, own, settings.confined, loaded)
    context = RunContext(settings, tools, workspace, models, pool, recorder)

    gate, provenance, media = Gate(context), Provenance(context), MediaReader(context, screen)
    images = NamedImages(media, context, provenance)
    subtasks = Subtasks(context, records, setup.of_servers or [], run_subtask)
    step_runner = StepRunner(context, gate, provenance, Unmasker(context), media, subtasks.attempt)
    recall = Recall(context, partial(judge, policy=settings.policy, workspace=workspace), provenance.of_files)
    # Memory and planning bring tools of their own, which all the others then see in the context.
    tools |= recall.own_tools()
    learner = Learner(context)
    planner = Planner(context, recall, learner, screen, images.load, partial(add_provider_context, step_runner))
    tools |= planner.own_tools()

    return Services(
        **vars(context),
        screen=screen,
        recall=recall,
        images=images,
        planner=planner,
        reviewer=Reviewer(planner),
        gate=gate,
        step_runner=step_runner,
        executor=Executor(step_runner),
        subtasks=subtasks,
        grader=Grader(planner),
        learner=learner,
        memory_writer=MemoryWriter(context, partial(Screen, settings.policy.text)),
        has_servers=setup.of_servers is not None,
        sources=setup.sources,
        parent_run=parent_run,
    )
