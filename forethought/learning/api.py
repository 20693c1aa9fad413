"""`agent.learning`: learned plans, tool records, prompt variants, anomalies and training examples."""

from dataclasses import dataclass
from typing import Any

from forethought.config.plan_files import write_plan
from forethought.context import UserContext
from forethought.errors import InputError
from forethought.learning.reuse import PlanLibrary
from forethought.learning.templates import Template
from forethought.learning.tool_records import ToolRecord, ToolRecords
from forethought.learning.training import training_examples
from forethought.learning.variants import PromptName, Variant, Variants, failed_traces, propose_advice
from forethought.state.event import Event
from forethought.storage.runs import Runs
from forethought.system.threads import in_thread

MOST_ANOMALIES = 100


@dataclass(frozen=True)
class Learning:
    _context: UserContext

    async def plans(self) -> list[Template]:
        """The latest used first, retired ones too."""
        return await in_thread((await self._library()).all)

    async def plan(self, id: str) -> Template:
        return await in_thread((await self._library()).get, id)

    async def plan_file(self, id: str) -> str:
        """YAML that `--plan` runs, with a `--params` for each of its parameters."""
        template = await self.plan(id)
        if template.plan.open:
            raise InputError(f'Plan "{id}" has only first steps. A model plans the rest, so no file can hold it.')
        return write_plan(template.plan.model_copy(update={"goal": template.shape}))

    async def forget_plan(self, id: str) -> None:
        await in_thread((await self._library()).delete, id)

    async def tools(self) -> list[ToolRecord]:
        return await in_thread(ToolRecords(await self._context.database(), self._context.user).all)

    async def forget_tool(self, name: str) -> None:
        """Its record, and with it its baseline and learned defaults."""
        if not await in_thread(ToolRecords(await self._context.database(), self._context.user).reset, name):
            raise InputError(
                f'There is no record of a tool "{name}".', in_terminal="`forethought tools records` lists them."
            )

    async def anomalies(self, since: float = 0) -> list[Event]:
        """The latest 100, of runs that started at `since` or later."""
        runs = Runs(await self._context.database(), self._context.user)
        return await in_thread(runs.anomalies, since, MOST_ANOMALIES)

    async def variants(self) -> list[Variant]:
        return await in_thread((await self._variants()).all)

    async def variant(self, label: str) -> Variant:
        """A bare name is its latest version."""
        return await in_thread((await self._variants()).get, label)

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
        context = self._context
        traces = (await context.mask())(await in_thread(failed_traces, await context.database(), context.user))
        text = await propose_advice(await context.models(), traces)
        return await in_thread((await self._variants()).add, "plan", name, text, proposed=True)

    async def promote_variant(self, label: str) -> None:
        """Lets a candidate serve, in place of its name's older version. `prompts trial` does this for a winner."""
        variants = await self._variants()
        await in_thread(lambda: variants.serve(variants.get(label)))

    async def training_examples(self) -> list[dict[str, Any]]:
        """Each is `{"messages": [...]}`: a prompt of a well-rated or corrected run, and the reply to learn."""
        database, mask = await self._context.database(), await self._context.mask()
        return await in_thread(lambda: list(training_examples(database, self._context.user, mask)))

    async def _library(self) -> PlanLibrary:
        return PlanLibrary(await self._context.database(), self._context.user)

    async def _variants(self) -> Variants:
        return Variants(await self._context.database(), self._context.user)
