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
from forethought.connections.catalogue import Catalogue, kept_apart, web_tools
from forethought.errors import InputError, ThreadBusy
from forethought.events.budget import Budget
from forethought.events.journal import Journal, Listener
from forethought.events.recorder import RunRecorder
from forethought.execution.servers import may_start_servers
from forethought.models.cascade import Models
from forethought.models.pool import ModelPool
from forethought.planning.constraints import denials, planning_for
from forethought.runtime.afterwork import Afterwork
from forethought.runtime.children import Lineage, RunChild
from forethought.runtime.records import Records
from forethought.runtime.screen import Screen
from forethought.runtime.services import Equipment, Services, build_services, new_recorder
from forethought.runtime.tracing import mask_traces
from forethought.safety.confinement import confinement
from forethought.safety.text import screen_text
from forethought.state.recipe import Recipe
from forethought.state.run import Run
from forethought.storage.ledger import read_entries
from forethought.storage.operations import Operations
from forethought.storage.quotas import note_spending
from forethought.storage.threads import Lease
from forethought.system.threads import in_thread
from forethought.tools.base import Tool
from forethought.tools.builtin.subtasks import sub_recipe_tool, subtask_tool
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
        afterwork: Afterwork,
        mcp_servers: Mapping[str, McpServer],
    ) -> None:
        self.records = records
        self.pool = pool
        self.afterwork = afterwork
        self.catalogue = Catalogue(Operations(records.database, records.user), mcp_servers, pool.notify)
        # The runs that an `Agent` is driving, by thread.
        self.active: dict[str, Services] = {}
        # The driver, which stands above the graph, puts its own here.
        self.run_child: RunChild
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

    def equip(self, recipe: Recipe, scope: str | None = None, lineage: Lineage | None = None) -> Equipment:
        """With a `scope`, the recipe's own servers are started, for that run alone. It blocks."""
        settings = self.settings_for(recipe)
        own = [tool for tool in self._tools if recipe.program_tools is None or tool.name in recipe.program_tools]
        own += [tool for file in recipe.tool_files for tool in self._load(Path(file))]
        own += map(sub_recipe_tool, recipe.sub_recipes)
        tools = collect_tools(own, recipe.builtins, [*web_tools(settings), subtask_tool()])
        if recipe.builtin_tools is not None:
            tools = {name: tool for name, tool in tools.items() if not tool.builtin or name in recipe.builtin_tools}
        if confinement(settings) and "shell" in tools and tools["shell"].builtin:
            tools["shell"] = replace(tools["shell"], is_hidden=True)
        sources = self.catalogue.sources(settings, recipe)
        private = self.catalogue.own_sources(settings, recipe, scope) if scope else []
        lent = lineage.tools if lineage and recipe.parent and recipe.parent.lends_tools else []
        of_servers = [*lent, *(tool for source in private for tool in source.tools)]
        tools |= kept_apart([*(tool for source in sources for tool in source.tools), *of_servers], tools)
        if recipe.only_tools is not None:
            tools = {name: tool for name, tool in tools.items() if name in recipe.only_tools}
        return Equipment(settings, tools, sources + private, of_servers if scope or not recipe.servers else None)

    def settings_for(self, recipe: Recipe) -> Settings:
        """Blocks. Settings are read for each run, so that a changed policy counts at once."""
        workspace = Path(recipe.workspace or self._settings.workspace)
        settings = load_settings(workspace, self._settings.home, recipe.settings)
        settings.model_settings = settings.model_settings.model_copy(
            update={"options": settings.model_settings.options | self._model_options}
        )
        if recipe.instructions:
            settings.instructions = "\n".join(filter(None, [settings.instructions, recipe.instructions]))
        settings.planning = planning_for(settings, recipe)
        rules = [*settings.policy.rules, *recipe.permissions, *denials(settings.planning), *confinement(settings)]
        settings.policy = settings.policy.model_copy(update={"rules": rules})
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
        equipment: Equipment | None = None,
        lineage: Lineage | None = None,
    ) -> AsyncIterator[Services]:
        def build() -> Services:
            may_start = run.recipe.servers and may_start_servers(run.recipe, read_entries(lease.database, run.id))
            has = equipment or self.equip(run.recipe, run.id if may_start else None, lineage)
            if missing := sorted(set(run.tools) - set(has.tools)):
                problem = f"This run had the tools {', '.join(missing)}. Resume it from a program that has them."
                raise InputError("\n".join([problem, *has.failures]))
            self.records.receivers.enrol(has.settings)
            return self._services(new_recorder(run, lease, has.settings, self.records, listener, lineage), has, lineage)

        services = await in_thread(build)
        await services.recorder.check_cancel()
        watcher = asyncio.create_task(services.recorder.watch())
        try:
            yield services
        finally:
            watcher.cancel()
            await asyncio.wait([watcher])
            await services.recorder.save()
            if services.settings.confined and services.settings.team.tokens_per_day and not run.recipe.parent:
                used = services.recorder.run.usage.minus(run.usage)
                await in_thread(note_spending, self.records.database, self.records.user, used)
        self.afterwork.add(services.recorder.afterwards)

    async def with_servers(self, services: Services) -> Services:
        """The same services, or once the gate has allowed the recipe's servers, new ones that have their tools."""
        recipe, lineage = services.recipe, services.lineage
        if services.has_servers or not may_start_servers(recipe, services.entries):
            return services
        has = await in_thread(self.equip, recipe, services.recorder.run.id, lineage)
        return await in_thread(self._services, services.recorder, has, lineage)

    async def let_go(self, services: Services) -> None:
        """Once a run has ended, close its servers, and end its sub-tasks unless a retry may need them."""
        run = services.recorder.run
        if run.recipe.servers:
            await in_thread(self.catalogue.release, run.id)
        if run.status != "failed" and services.has_subtasks:
            # One that another worker has will end by itself.
            with suppress(ThreadBusy):
                await in_thread(self.records.end_children, run)

    def models_outside_a_run(self, settings: Settings) -> Models:
        """Their calls are not traced."""
        journal = Journal("", "")
        return Models(self.pool, settings, journal, Budget(settings.limits), Screen(settings.policy.text, journal))

    def close(self) -> None:
        self.catalogue.close()
        self.pool.close()
        self._trace_masks.clear()

    def _services(self, recorder: RunRecorder, has: Equipment, lineage: Lineage | None) -> Services:
        self._trace_masks.add(mask_traces(has.settings, recorder.journal.mask))
        for failure in has.failures:
            recorder.journal.record("tools.unavailable", error=failure)
        return build_services(recorder, has, self.records, self.pool, self.run_child, lineage)

    def _load(self, file: Path) -> list[Tool]:
        changed = file.stat().st_mtime if file.is_file() else 0
        if (known := self._tool_files.get(file)) is None or known[0] != changed:
            known = self._tool_files[file] = changed, load_tool_file(file)
        return known[1]
