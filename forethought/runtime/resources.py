"""What lives as long as the process, and how a run's services are drawn from it."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from forethought.config.loading import load_settings
from forethought.config.mcp import McpServer
from forethought.config.settings import Settings
from forethought.connections.catalogue import Catalogue, Source, web_tools
from forethought.connections.names import kept_apart
from forethought.errors import InputError
from forethought.events.budget import Budget
from forethought.events.journal import Journal, Listener
from forethought.models.cascade import Models
from forethought.models.pool import ModelPool
from forethought.runtime.afterwork import Afterwork
from forethought.runtime.records import Records
from forethought.runtime.screen import Screen
from forethought.runtime.services import Services, build_services
from forethought.safety.text import screen_text
from forethought.state.recipe import Recipe
from forethought.state.run import Run
from forethought.storage.database import in_thread
from forethought.storage.operations import Operations
from forethought.storage.threads import Lease
from forethought.tools.base import Tool
from forethought.tools.loading import collect_tools, load_tool_file

TITLE_CHARACTERS = 80


@dataclass(frozen=True)
class Equipment:
    settings: Settings
    tools: dict[str, Tool]
    sources: list[Source]

    @property
    def failures(self) -> list[str]:
        return [source.error for source in self.sources if source.error]


class Resources:
    def __init__(
        self,
        settings: Settings,
        records: Records,
        pool: ModelPool,
        tools: Iterable[Tool] = (),
        model_options: Mapping[str, Any] | None = None,
        afterwork: Afterwork | None = None,
        mcp_servers: Mapping[str, McpServer] | None = None,
    ) -> None:
        self.records = records
        self.pool = pool
        self.afterwork = afterwork or Afterwork()
        self.catalogue = Catalogue(Operations(records.database, records.user), mcp_servers or {}, pool.notify)
        # The runs that an `Agent` is driving, by thread.
        self.active: dict[str, Services] = {}
        self._settings = settings
        self._tools = list(tools)
        # These may hold a key, so they stay in memory while the other overrides are stored with the recipe.
        self._model_options = dict(model_options or {})
        self._tool_files: dict[tuple[str, float], list[Tool]] = {}

    def equip(self, recipe: Recipe) -> Equipment:
        """Blocks."""
        settings = self.settings_for(recipe)
        loaded = [tool for file in recipe.tool_files for tool in self._load(Path(file))]
        tools = collect_tools([*self._tools, *loaded], recipe.builtins, web_tools(settings))
        sources = self.catalogue.sources(settings, recipe)
        connected = kept_apart([tool for source in sources for tool in source.tools], tools)
        return Equipment(settings, tools | connected, sources)

    def settings_for(self, recipe: Recipe) -> Settings:
        """Blocks. Settings are read for each run, so that a changed policy counts at once."""
        workspace = Path(recipe.workspace or self._settings.workspace)
        settings = load_settings(workspace, self._settings.home, recipe.settings)
        settings.model_settings = settings.model_settings.model_copy(
            update={"options": settings.model_settings.options | self._model_options}
        )
        return settings

    @asynccontextmanager
    async def own(self, thread_id: str, title: str | None = None) -> AsyncIterator[Lease]:
        """Hold a thread. With a title, one that does not exist is created."""
        if title is not None:
            title = " ".join(screen_text(title, "request", self._settings.policy.text).text.split())[:TITLE_CHARACTERS]
        async with self.records.hold(thread_id, title) as lease:
            yield lease

    @asynccontextmanager
    async def serve(
        self,
        lease: Lease,
        run: Run,
        listener: Listener | None = None,
        equipment: Equipment | None = None,
    ) -> AsyncIterator[Services]:
        def build() -> Services:
            has = equipment or self.equip(run.recipe)
            if missing := sorted(set(run.tools) - set(has.tools)):
                problem = f"This run had the tools {', '.join(missing)}. Resume it from a program that has them."
                raise InputError("\n".join([problem, *has.failures]))
            services = build_services(run, lease, has.settings, has.tools, self.records, self.pool, listener)
            for failure in has.failures:
                services.journal.record("tools.unavailable", error=failure)
            return services

        services = await in_thread(build)
        await services.keeper.check_cancel()
        watcher = asyncio.create_task(services.keeper.watch())
        try:
            yield services
        finally:
            watcher.cancel()
            await asyncio.wait([watcher])
            await services.keeper.save()
        self.afterwork.add(services.afterwards)

    def models_outside_a_run(self, settings: Settings) -> Models:
        """Their calls are not traced."""
        journal = Journal("", "")
        return Models(self.pool, settings, journal, Budget(settings.limits), Screen(settings.policy.text, journal))

    def close(self) -> None:
        self.catalogue.close()
        self.pool.close()

    def _load(self, file: Path) -> list[Tool]:
        key = (str(file), file.stat().st_mtime if file.is_file() else 0)
        if key not in self._tool_files:
            self._tool_files[key] = load_tool_file(file)
        return self._tool_files[key]
