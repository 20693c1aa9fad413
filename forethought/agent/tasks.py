"""Turns what is stored for later, a schedule's or a proposal's, into a run."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from forethought.agent.core import Core
from forethought.config.settings import Settings, refuse_to_members
from forethought.errors import InputError
from forethought.events.journal import Listener
from forethought.state.background import Schedule, Task
from forethought.state.recipe import Recipe
from forethought.state.run import Result
from forethought.system.threads import in_thread
from forethought.text.display import did_you_mean

if TYPE_CHECKING:
    from forethought.agent.driver import Driver


@dataclass(frozen=True)
class Tasks:
    core: Core

    @property
    def settings(self) -> Settings:
        return self.core.initial_settings

    async def defaults(self) -> dict[str, Any]:
        """What a new task has from this agent."""
        return {
            **self.core.base.model_dump(include={"workspace", "mcp_configs", "builtins", "settings"}),
            "tools": self.core.base.tool_files,
            "program_tools": (await self.core.resources()).program_tools,
            "program_model": self.core.given.has_model,
        }

    def with_full_paths(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """A worker runs in another folder."""
        from forethought.recipes import find_recipe

        full = dict(fields)
        full |= {name: str(Path(full[name]).resolve()) for name in ("plan", "workspace", "folder") if full.get(name)}
        full |= {
            name: [str(Path(one).resolve()) for one in full[name]] for name in ("tools", "mcp_configs") if name in full
        }
        return full | ({"recipe": str(find_recipe(full["recipe"], self.settings))} if full.get("recipe") else {})

    async def check(self, task: Task) -> None:
        """Now, while a person is there to read what is wrong."""
        driver = await self.core.driver()
        recipe = await in_thread(self._recipe, driver, task, {}, self.core.notify)
        _, setup = await in_thread(driver.checked, recipe.model_copy(update={"only_tools": None}), _plan_file(task))
        for name in (name for name in task.only_tools or [] if name not in setup.tools and not recipe.servers):
            raise InputError(f'There is no tool "{name}".{did_you_mean(name, setup.tools)}')

    def can_run(self, driver: "Driver", task: Task) -> bool:
        """An agent that was given a model object uses no other."""
        has_own, names_a_model = self.core.given.has_model, bool(task.model or task.settings.get("model"))
        has_model = has_own if task.program_model else not (has_own and names_a_model)
        return has_model and set(task.program_tools) <= set(driver.resources.program_tools)

    async def start(self, task: Task, thread: str, added: dict[str, Any], listener: Listener | None) -> Result:
        driver = await self.core.driver()
        self.require(driver, task)
        recipe = await in_thread(self._recipe, driver, task, added, self.core.notify)
        return await driver.start(thread, recipe, _plan_file(task), listener)

    async def carry_on(
        self, schedule: Schedule, thread: str, earlier: dict[str, Any], listener: Listener | None
    ) -> Result:
        driver = await self.core.driver()

        def recipe() -> Recipe:
            warn = logging.getLogger("forethought.worker").warning
            made = self._recipe(
                driver, schedule, {"schedule": schedule.name}, lambda text: warn("%s: %s", thread, text)
            )
            return made if made.plan or schedule.plan else made.model_copy(update=earlier)

        return await driver.carry_on(thread, recipe, plan_file=_plan_file(schedule), listener=listener)

    def require(self, driver: "Driver", task: Task) -> None:
        if not self.can_run(driver, task):
            raise InputError("It was added by a program with its own tools or model. Run it from that program.")

    def _recipe(self, driver: "Driver", task: Task, added: dict[str, Any], notify: Callable[[str], None]) -> Recipe:
        if not task.settings.get("confined"):
            # An agent that was not confined stored it under the member's name.
            refuse_to_members(self.settings, "run or change work that was stored outside the team")
        base = task.as_recipe().model_copy(update=added)
        if not task.recipe:
            return base
        from forethought.recipes import bind_file

        database = driver.resources.records.database
        bound = bind_file(database, self.settings, task.recipe, task.params, base, Path(task.workspace))
        for warning in bound.warnings:
            notify(warning)
        return bound.recipe


def _plan_file(task: Task) -> Path | None:
    return Path(task.plan) if task.plan else None
