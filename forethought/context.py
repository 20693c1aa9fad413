"""What every ability is handed: one context for a run, and one for a user's calls outside any run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from forethought.config.settings import Settings
    from forethought.events.budget import Budget
    from forethought.events.journal import Journal
    from forethought.events.recorder import RunRecorder
    from forethought.models.cascade import Models
    from forethought.models.pool import ModelPool
    from forethought.state.ledger import Entry
    from forethought.state.recipe import Recipe
    from forethought.state.run import Run
    from forethought.storage.database import Database
    from forethought.storage.threads import Lease
    from forethought.system.threads import BackgroundJobs
    from forethought.tools.base import Tool
    from forethought.tools.workspace import Workspace


@dataclass(frozen=True)
class RunContext:
    settings: "Settings"
    tools: "Mapping[str, Tool]"
    workspace: "Workspace"
    # The run's own way to its models, where each call is counted and traced, and the process's models behind it.
    models: "Models"
    pool: "ModelPool"
    recorder: "RunRecorder"

    @property
    def run(self) -> "Run":
        return self.recorder.run

    @property
    def recipe(self) -> "Recipe":
        return self.recorder.run.recipe

    @property
    def entries(self) -> "dict[str, Entry]":
        """The ledger's rows, by key."""
        return self.recorder.ledger.entries

    @property
    def journal(self) -> "Journal":
        return self.recorder.journal

    @property
    def budget(self) -> "Budget":
        return self.recorder.budget

    @property
    def lease(self) -> "Lease":
        return self.recorder.lease


class UserContext(Protocol):
    """Nothing is opened or loaded until it is asked for."""

    user: str
    jobs: "BackgroundJobs"
    # The agent's workspace, tools and options, which each of its runs starts from.
    base: "Recipe"
    # As they were when the agent was made, so that a file which is at fault now can still be replaced.
    initial_settings: "Settings"

    @property
    def notify(self) -> Callable[[str], None]: ...

    async def settings(self) -> "Settings":
        """What the next run will use."""

    async def database(self) -> "Database": ...

    async def turn(self, thread: str, number: int | None) -> "Run":
        """The latest, unless one is named."""

    async def models(self) -> "Models":
        """Their calls are not traced."""

    async def mask(self) -> Callable[[Any], Any]:
        """Replaces every known secret in a value."""

    async def screen(self, text: str) -> tuple[str, str | None]:
        """The text as a prompt may hold it, and the name of any text rule that blocks it."""
