"""`agent.learning`: learned plans, tool records, prompt variants, anomalies and training examples."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from forethought.config.settings import Settings
from forethought.errors import InputError
from forethought.learning.library import PlanLibrary
from forethought.learning.templates import Template
from forethought.learning.tool_records import ToolRecord, ToolRecords
from forethought.learning.variants import PromptName, Variant, Variants
from forethought.runtime.records import Records
from forethought.safety.secrets import SecretMask
from forethought.state.event import Event
from forethought.system.threads import in_thread

if TYPE_CHECKING:
    from forethought.agent.driver import Driver

MOST_ANOMALIES = 100


@dataclass(frozen=True)
class Learning:
    _records: Callable[[], Awaitable[Records]]
    _settings: Callable[[], Awaitable[Settings]]
    _driver: Callable[[], Awaitable["Driver"]]

    async def plans(self) -> list[Template]:
        """The latest used first, retired ones too."""
        return await in_thread((await self._library()).all)

    async def plan(self, id: str) -> Template:
        return await in_thread((await self._library()).get, id)

    async def plan_file(self, id: str) -> str:
        """YAML that `--plan` runs, with a `--params` for each of its parameters."""
        from forethought.config.plan_files import write_plan

        template = await self.plan(id)
        if template.plan.open:
            raise InputError(f'Plan "{id}" has only first steps. A model plans the rest, so no file can hold it.')
        return write_plan(template.plan.model_copy(update={"goal": template.shape}))

    async def forget_plan(self, id: str) -> None:
        await in_thread((await self._library()).delete, id)

    async def tools(self) -> list[ToolRecord]:
        records = await self._records()
        return await in_thread(ToolRecords(records.database, records.user).all)

    async def forget_tool(self, name: str) -> None:
        """Its record, and with it its baseline and learned defaults."""
        records = await self._records()
        if not await in_thread(ToolRecords(records.database, records.user).reset, name):
            raise InputError(
                f'There is no record of a tool "{name}".', in_terminal="`forethought tools records` lists them."
            )

    async def anomalies(self, since: float = 0) -> list[Event]:
        """The latest 100, of runs that started at `since` or later."""
        return await in_thread((await self._records()).runs.anomalies, since, MOST_ANOMALIES)

    async def variants(self) -> list[Variant]:
        return await in_thread((await self._variants()).all)

    async def add_variant(self, prompt: PromptName, name: str, text: str) -> Variant:
        """A name that exists gets a new version."""
        return await in_thread((await self._variants()).add, prompt, name, text.encode(errors="replace").decode())

    async def pin_variant(self, prompt: PromptName, label: str | None) -> None:
        """`label` is NAME, NAME@VERSION or "built-in". None leaves the choice to the bandit."""
        await in_thread((await self._variants()).pin, prompt, label)

    async def remove_variant(self, name: str) -> None:
        await in_thread((await self._variants()).remove, name)

    async def propose_variant(self, name: str = "proposed") -> Variant:
        """Has the model write a candidate for the plan prompt, which serves once it has won an eval."""
        from forethought.learning.proposals import failed_traces, propose_advice

        records, settings = await self._records(), await self._settings()
        traces = (await in_thread(SecretMask, settings))(await in_thread(failed_traces, records.database, records.user))
        text = await propose_advice((await self._driver()).resources.models_outside_a_run(settings), traces)
        return await in_thread((await self._variants()).add, "plan", name, text, proposed=True)

    async def training_examples(self) -> list[dict[str, Any]]:
        """Each is `{"messages": [...]}`: a prompt of a well-rated or corrected run, and the reply to learn."""
        from forethought.learning.training import training_examples

        records, settings = await self._records(), await self._settings()
        return await in_thread(lambda: list(training_examples(records.database, records.user, SecretMask(settings))))

    async def _library(self) -> PlanLibrary:
        records = await self._records()
        return PlanLibrary(records.database, records.user)

    async def _variants(self) -> Variants:
        records = await self._records()
        return Variants(records.database, records.user)
