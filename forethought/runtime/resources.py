"""What lives as long as the process, and how a run's services are drawn from it."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from forethought.config.loading import load_settings
from forethought.config.settings import Settings
from forethought.errors import InputError
from forethought.events.journal import Listener
from forethought.models.pool import ModelPool
from forethought.runtime.afterwork import Afterwork
from forethought.runtime.records import Records
from forethought.runtime.services import Services, build_services
from forethought.safety.text import screen_text
from forethought.state.recipe import Recipe
from forethought.state.run import Run
from forethought.storage.database import in_thread
from forethought.storage.threads import Lease
from forethought.tools.base import Tool
from forethought.tools.loading import collect_tools, load_tool_file

TITLE_CHARACTERS = 80


class Resources:
    def __init__(
        self,
        settings: Settings,
        records: Records,
        pool: ModelPool,
        tools: Iterable[Tool] = (),
        model_options: Mapping[str, Any] | None = None,
        afterwork: Afterwork | None = None,
    ) -> None:
        self.records = records
        self.pool = pool
        self.afterwork = afterwork or Afterwork()
        # The runs that an `Agent` is driving, by thread.
        self.active: dict[str, Services] = {}
        self._settings = settings
        self._tools = list(tools)
        # These may hold a key, so they stay in memory while the other overrides are stored with the recipe.
        self._model_options = dict(model_options or {})
        self._tool_files: dict[tuple[str, float], list[Tool]] = {}

    def equip(self, recipe: Recipe) -> tuple[Settings, dict[str, Tool]]:
        """Blocks. Settings are read for each run, so that a changed policy counts at once."""
        workspace = Path(recipe.workspace or self._settings.workspace)
        settings = load_settings(workspace, self._settings.home, recipe.settings)
        settings.model_settings = settings.model_settings.model_copy(
            update={"options": settings.model_settings.options | self._model_options}
        )
        loaded = [tool for file in recipe.tool_files for tool in self._load(Path(file))]
        return settings, collect_tools([*self._tools, *loaded], recipe.builtins)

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
        equipment: tuple[Settings, dict[str, Tool]] | None = None,
    ) -> AsyncIterator[Services]:
        def build() -> Services:
            settings, tools = equipment or self.equip(run.recipe)
            if missing := sorted(set(run.tools) - set(tools)):
                raise InputError(
                    f"This run had the tools {', '.join(missing)}. Resume it from a program that has them."
                )
            return build_services(run, lease, settings, tools, self.records, self.pool, listener)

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

    def _load(self, file: Path) -> list[Tool]:
        key = (str(file), file.stat().st_mtime if file.is_file() else 0)
        if key not in self._tool_files:
            self._tool_files[key] = load_tool_file(file)
        return self._tool_files[key]
