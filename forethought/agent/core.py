"""What an agent's parts share. Its records and its driver are opened when they are first needed."""

import sys
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from forethought.config.loading import load_settings
from forethought.config.mcp import McpServer
from forethought.config.settings import Settings
from forethought.runtime.records import Records
from forethought.safety import SecretMask, screen_text
from forethought.state.recipe import Recipe
from forethought.state.run import Run
from forethought.storage.database import Database
from forethought.system.threads import BackgroundJobs, in_thread

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

    from forethought.agent.driver import Driver
    from forethought.models.cascade import Models
    from forethought.runtime.resources import Resources


@dataclass(frozen=True)
class GivenObjects:
    """What a program has passed that no recipe can store: objects, and values that may hold a key."""

    model: "BaseChatModel | None"
    model_options: Mapping[str, Any]
    tools: list[Any]
    mcp_servers: Mapping[str, McpServer]

    @property
    def has_model(self) -> bool:
        return self.model is not None


@dataclass
class Core:
    """It is the `UserContext` of the abilities."""

    user: str
    initial_settings: Settings
    base: Recipe
    given: GivenObjects
    notify: Callable[[str], None]
    jobs: BackgroundJobs = field(default_factory=BackgroundJobs)
    # A team lends its members its own connections, and may leave their runs to its workers.
    shared_database: Database | None = None
    new_driver: "Callable[[Resources], Driver] | None" = None

    _opening: threading.RLock = field(default_factory=threading.RLock)
    _records: Records | None = None
    _driver: "Driver | None" = None

    async def settings(self) -> Settings:
        first = self.initial_settings
        return await in_thread(load_settings, first.workspace, first.home, self.base.settings)

    async def records(self) -> Records:
        records = self._records or await in_thread(self._open_records)
        await records.database.afterwards.catch_up()
        return records

    async def driver(self) -> "Driver":
        driver = self._driver or await in_thread(self.open_driver)
        await driver.resources.records.database.afterwards.catch_up()
        return driver

    async def resources(self) -> "Resources":
        return (await self.driver()).resources

    async def database(self) -> Database:
        return (await self.records()).database

    async def turn(self, thread: str, number: int | None = None) -> Run:
        return await in_thread((await self.records()).turn, thread, number)

    async def models(self) -> "Models":
        return (await self.resources()).models_outside_a_run(await self.settings())

    async def mask(self) -> Callable[[Any], Any]:
        return await in_thread(SecretMask, await self.settings())

    async def screen(self, text: str) -> tuple[str, str | None]:
        settings = await self.settings()
        screened, mask = screen_text(text, "prompt", settings.policy.text), await in_thread(SecretMask, settings)
        return mask(screened.text), screened.blocked_by

    async def recipe_of(self, run: Run, parameters: Mapping[str, str] | None) -> dict[str, Any]:
        return await in_thread((await self.resources()).recipe_of, run, parameters)

    def open_driver(self) -> "Driver":
        """Blocks."""
        # LangGraph takes a second to import, which reading and cancelling can do without.
        from forethought.agent.driver import Driver
        from forethought.models.pool import ModelPool
        from forethought.runtime.resources import Resources
        from forethought.tools.functions import as_tool

        with self._opening:
            if self._driver is None:
                given, records = self.given, self._open_records()
                pool, tools = ModelPool(given.model, self.notify), map(as_tool, given.tools)
                resources = Resources(
                    self.initial_settings, records, pool, tools, given.model_options, self.jobs, given.mcp_servers
                )
                self._driver = (self.new_driver or Driver)(resources)
            return self._driver

    def end_calls(self, thread: str) -> None:
        """Blocks. Only an agent that has run something can have a call that waits for an answer."""
        if self._driver:
            self._driver.resources.catalogue.end_calls(thread)

    def close(self) -> None:
        self.jobs.drop()
        with self._opening:
            if self._records:
                self._records.database.afterwards.wait()
            if self._driver:
                self._driver.resources.close()
            # An index can be open only if memory has been imported, which a command that lists threads is spared.
            if self._records and "forethought.memory" in sys.modules:
                from forethought.memory import Search

                Search(self._records.memories, self.initial_settings, self.notify).close()
            if self._records:
                self._records.close()
            self._driver = self._records = None

    def _open_records(self) -> Records:
        with self._opening:
            self._records = self._records or Records(self.initial_settings, self.user, self.shared_database)
            return self._records
