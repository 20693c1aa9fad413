"""What lives as long as the process, and how a run's services are drawn from it."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from forethought.config.loading import load_settings
from forethought.config.mcp import McpServer
from forethought.config.settings import Settings
from forethought.connections import Catalogue, kept_apart
from forethought.errors import InputError, ThreadBusy
from forethought.events.budget import Budget
from forethought.events.journal import Journal, Listener
from forethought.events.recorder import RunRecorder
from forethought.execution import may_start_servers
from forethought.learning import generalise
from forethought.models.cascade import Models
from forethought.models.pool import ModelPool
from forethought.planning import planning_for
from forethought.recipes import recipe_of
from forethought.runtime.records import Records
from forethought.runtime.services import RunSetup, Services, build_services
from forethought.runtime.subtasks import ParentRun, RunSubtask
from forethought.safety import Screen, SecretMask, implied_rules, mask_traces, screen_text, secret_rules
from forethought.state.recipe import Recipe
from forethought.state.run import Run
from forethought.storage.ledger import StepLedger, read_effects, read_entries
from forethought.storage.runs import note_spending
from forethought.storage.threads import Lease
from forethought.system.threads import BackgroundJobs, LoopThread, in_thread
from forethought.tools.base import Tool
from forethought.tools.builtin import plan_steps
from forethought.tools.builtin.command_tools import with_commands
from forethought.tools.builtin.commands import Commands
from forethought.tools.builtin.http_request import http_request
from forethought.tools.builtin.sandbox import require_for_auto
from forethought.tools.builtin.subtasks import sub_recipe_tool, subtask_tool
from forethought.tools.builtin.web_search import web_search
from forethought.tools.loading import collect_tools, load_tool_file

TITLE_CHARACTERS = 80


class Resources:
    def __init__(
        self,
        settings: Settings,
        records: Records,
        pool: ModelPool,
        tools: Iterable[Tool],
        model_options: Mapping[str, Any],
        jobs: BackgroundJobs,
        mcp_servers: Mapping[str, McpServer],
    ) -> None:
        self.records = records
        self.pool = pool
        self.jobs = jobs
        self.catalogue = Catalogue(records.database, mcp_servers, pool.notify)
        self.commands = Commands(records.runs.get)
        # For a host that calls the graph with no event loop.
        self.loop = LoopThread("forethought-graph")
        # The runs that an `Agent` is driving, by thread.
        self.active: dict[str, Services] = {}
        # The driver, which stands above the graph, puts its own here.
        self.run_subtask: RunSubtask
        self._settings = settings
        self._tools = list(tools)
        # These may hold a key, so they stay in memory while the other overrides are stored with the recipe.
        self._model_options = dict(model_options)
        self._tool_files: dict[Path, tuple[float, list[Tool]]] = {}
        # From now on, since a host traces the graph's input before any run has begun.
        self._trace_masks = {mask_traces(settings)}

    @property
    def program_tools(self) -> list[str]:
        """The names of the tools and MCP servers that only this program has."""
        return [*(tool.name for tool in self._tools), *self.catalogue.given]

    def set_up(self, recipe: Recipe, scope: str | None = None, parent_run: ParentRun | None = None) -> RunSetup:
        """With a `scope`, the recipe's own servers are started, for that run alone. It blocks."""
        settings = self.settings_for(recipe)
        own = [tool for tool in self._tools if recipe.program_tools is None or tool.name in recipe.program_tools]
        own += [tool for file in recipe.tool_files for tool in self._load(Path(file))]
        own += map(sub_recipe_tool, recipe.sub_recipes)
        tools = collect_tools(own, recipe.builtins, [*_web_tools(settings), subtask_tool()])
        if recipe.builtin_tools is not None:
            tools = {name: tool for name, tool in tools.items() if not tool.builtin or name in recipe.builtin_tools}
        if settings.forbids_shell and "shell" in tools and tools["shell"].builtin:
            tools["shell"] = replace(tools["shell"], is_hidden=True)
        sources = self.catalogue.sources(settings, recipe)
        private = self.catalogue.own_sources(settings, recipe, scope) if scope else []
        lent = parent_run.tools if parent_run and recipe.parent and recipe.parent.lends_tools else []
        of_servers = [*lent, *(tool for source in private for tool in source.tools)]
        tools |= kept_apart([*(tool for source in sources for tool in source.tools), *of_servers], tools)
        if recipe.builtins:
            # Last, so that a server's tool of that name keeps it.
            tools.setdefault("compute", plan_steps()["compute"])
        if recipe.only_tools is not None:
            tools = {name: tool for name, tool in tools.items() if name in recipe.only_tools}
        tools = with_commands(tools, settings, recipe.auto, self.commands)
        return RunSetup(settings, tools, sources + private, of_servers if scope or not recipe.servers else None)

    def settings_for(self, recipe: Recipe) -> Settings:
        """Blocks. Settings are read for each run, so that a changed policy counts at once."""
        workspace = Path(recipe.workspace or self._settings.workspace)
        with self.commands.paused():
            settings = self._with_model_options(load_settings(workspace, self._settings.home, recipe.settings))
        # A team's commands run on its workers, which refuse each if they have no sandbox.
        if recipe.auto and not settings.confined:
            require_for_auto(settings.workspace)
        if recipe.instructions:
            settings.instructions = "\n".join(filter(None, [settings.instructions, recipe.instructions]))
        settings.planning = planning_for(settings, recipe)
        rules = [*settings.policy.rules, *recipe.permissions, *implied_rules(settings)]
        text = [*settings.policy.text, *secret_rules(settings)]
        settings.policy = settings.policy.model_copy(update={"rules": rules, "text": text})
        return settings

    @asynccontextmanager
    async def own(
        self, thread_id: str, title: str | None = None, forked_from: str | None = None
    ) -> AsyncIterator[Lease]:
        """Hold a thread. With a title, one that does not exist is created."""
        if title is not None:
            title = " ".join(screen_text(title, "request", self._settings.policy.text).text.split())[:TITLE_CHARACTERS]
        async with self.records.hold(thread_id, title, forked_from) as lease:
            yield lease

    @asynccontextmanager
    async def serve(
        self,
        lease: Lease,
        run: Run,
        listener: Listener | None = None,
        known: RunSetup | None = None,
        parent_run: ParentRun | None = None,
    ) -> AsyncIterator[Services]:
        """The run's services, for as long as it is worked on here. `known` saves setting it up again."""

        def build() -> Services:
            may_start = run.recipe.servers and may_start_servers(run.recipe, read_entries(lease.database, run.id))
            setup = (known or self.set_up(run.recipe, run.id if may_start else None, parent_run)).keeping(run.tools)
            if missing := sorted(set(run.tools) - set(setup.tools)):
                problem = f"This run had the tools {', '.join(missing)}. Resume it from a program that has them."
                raise InputError("\n".join([problem, *setup.failures]))
            self.records.receivers.enrol(setup.settings)
            recorder = _new_recorder(run, lease, setup.settings, self.records, listener, parent_run)
            return self._services(recorder, setup, parent_run)

        services = await in_thread(build)
        await services.recorder.check_cancel()
        watcher = asyncio.create_task(services.recorder.watch())
        try:
            commands = services.step_runner.commands = self.commands.enter(run, services.entries)
            await services.step_runner.snapshots.watch_background()
            await commands.go_on()
            yield services
        finally:
            watcher.cancel()
            await asyncio.wait([watcher])
            try:
                await services.recorder.save()
            finally:
                await self.commands.leave(services.run, services.step_runner.snapshots.mark_unwatched)
                await services.step_runner.snapshots.close()
            if services.settings.confined and services.settings.team.tokens_per_day and not run.recipe.parent:
                used = services.run.usage.minus(run.usage)
                await in_thread(note_spending, self.records.database, self.records.user, used)
        if not services.recorder.answers_first:
            self.jobs.add(services.recorder.later_jobs)

    async def with_servers(self, services: Services, is_planning: bool) -> Services:
        """New ones, once the gate has allowed the recipe's servers, or if a server has other tools to plan with."""
        recipe, parent_run = services.recipe, services.parent_run
        may_start = may_start_servers(recipe, services.entries)
        has_changed = is_planning and any(source.has_changed() for source in services.sources)
        if not has_changed and (services.has_servers or not may_start):
            return services
        setup = await in_thread(self.set_up, recipe, services.run.id if may_start else None, parent_run)
        # The plan may have a tool that is gone, or has another name now.
        used = {name: services.tools[name] for name in services.run.tools if name in services.tools}
        setup = replace(setup, tools={name: replace(tool, is_hidden=True) for name, tool in used.items()} | setup.tools)
        renewed = await in_thread(self._services, services.recorder, setup, parent_run)
        renewed.step_runner.snapshots = services.step_runner.snapshots
        renewed.step_runner.commands = services.step_runner.commands
        return renewed

    async def let_go(self, services: Services) -> None:
        """Once a run has ended, close its servers, and end its sub-tasks unless a retry may need them."""
        run = services.run
        if run.recipe.servers:
            await in_thread(self.catalogue.release, run.id)
        if run.status != "failed" and services.has_subtasks:
            # One that another worker has will end by itself.
            with suppress(ThreadBusy):
                await in_thread(self.records.end_children, run)

    def recipe_of(self, run: Run, parameters: Mapping[str, str] | None) -> dict[str, Any]:
        """A turn that went well, as the fields of a recipe file. It blocks."""
        setup, entries = self.set_up(run.recipe), read_entries(self.records.database, run.id)
        document = recipe_of(run, entries, setup.tools, parameters, generalise)
        if SecretMask(setup.settings)(document) != document:
            raise InputError(
                f"Turn {run.number} has a secret in its request or its plan, so it is not written to a file."
            )
        return document

    def models_outside_a_run(self, settings: Settings) -> Models:
        """Their calls are not traced."""
        journal, settings = Journal("", ""), self._with_model_options(settings)
        return Models(self.pool, settings, journal, Budget(settings.limits), Screen(settings.policy.text, journal))

    def close(self) -> None:
        self.loop.close()
        self.commands.close()
        self.catalogue.close()
        self.pool.close()
        self._trace_masks.clear()

    def _with_model_options(self, settings: Settings) -> Settings:
        options = settings.model_settings.options | self._model_options
        chosen = settings.model_settings.model_copy(update={"options": options})
        return settings.model_copy(update={"model_settings": chosen})

    def _services(self, recorder: RunRecorder, setup: RunSetup, parent_run: ParentRun | None) -> Services:
        self._trace_masks.add(mask_traces(setup.settings, recorder.journal.mask))
        for failure in setup.failures:
            recorder.journal.record("tools.unavailable", error=failure)
        return build_services(recorder, setup, self.records, self.pool, self.run_subtask, parent_run)

    def _load(self, file: Path) -> list[Tool]:
        changed = file.stat().st_mtime if file.is_file() else 0
        if (known := self._tool_files.get(file)) is None or known[0] != changed:
            known = self._tool_files[file] = changed, load_tool_file(file)
        return known[1]


def _new_recorder(
    run: Run,
    lease: Lease,
    settings: Settings,
    records: Records,
    listener: Listener | None,
    parent_run: ParentRun | None,
) -> RunRecorder:
    """Blocks: it reads the run's ledger."""
    above = parent_run.event_id if parent_run else None
    journal = Journal(run.thread_id, run.id, SecretMask(settings), listener, settings.events.detail, above)
    ledger = StepLedger(lease, run.id)
    # A doubt holds back every call of its tool, which is for one turn. Later ones only do not repeat that call.
    effects = read_effects(lease.database, run.abandoned)
    ledger.inherited += effects if run.branches_off else [row.change(doubted=False) for row in effects]
    if parent_run:
        ledger.inherited += parent_run.effects
        ledger.grants += parent_run.grants
    budget = Budget(settings.limits, run.usage, parent_run.budget if parent_run else None)
    return RunRecorder(run, lease, records.runs, ledger, journal, budget)


def _web_tools(settings: Settings) -> list[Tool]:
    return [http_request(settings), *([web_search(settings)] if settings.search.provider else [])]
