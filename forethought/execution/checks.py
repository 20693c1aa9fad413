"""Runs a recipe's checks and its `on_failure` as shell steps beside the plan, and starts a fixed plan over."""

from dataclasses import dataclass

from forethought.execution.resolver import Job, Resolver
from forethought.execution.scheduler import Scheduler
from forethought.execution.steps import StepRunner
from forethought.state.ledger import ASIDE, Entry, restart_key
from forethought.state.plan import Mark, Plan, Step
from forethought.state.recipe import Retry
from forethought.state.references import join
from forethought.tools.builtin import builtin_tool


@dataclass(frozen=True)
class Checks:
    """The methods that run commands give the row of the first that is not done, or None if all are."""

    retry: Retry
    marks: list[Mark]
    runner: StepRunner

    async def run(self, number: int) -> Entry | None:
        for place, command in enumerate(self.retry.checks, 1):
            if unmet := await self._command(f"check-{place}", number, command, self.retry.timeout_seconds):
                return unmet
        return None

    async def clean_up(self, number: int) -> Entry | None:
        if not self.retry.on_failure:
            return None
        return await self._command("on-failure", number, self.retry.on_failure, self.retry.on_failure_timeout_seconds)

    async def start_over(self, number: int) -> None:
        """The plan's effects are kept aside, so that the gate asks before any is repeated."""
        ledger, key = self.runner.ledger, restart_key(number)
        if key not in ledger.entries:
            rows = [row for row in ledger.entries.values() if row.round != ASIDE]
            effects = [row for row in rows if row.began_an_effect]
            aside = [row.change(key=f"{key}/{row.key}", step_id=key, round=ASIDE, result=None) for row in effects]
            # What a person has changed in the plan holds for every try.
            blank = {"key", "step_id", "round", "tool", "args", "rewritten"}
            revised = [row for row in rows if row.removed or row.rewritten is not None]
            aside += [row if row.removed else Entry(**row.model_dump(include=blank)) for row in revised]
            await ledger.replace(rows, [*aside, Entry(key=key, step_id=key, round=ASIDE, tool="plan").end("done")])

    async def _command(self, name: str, number: int, command: str, seconds: float) -> Entry | None:
        entries, args = self.runner.ledger.entries, {"command": join([command])}
        step = Step(id=f"recipe-{name}-try-{number}", tool="shell", args=args, timeout=seconds)
        step = step.model_copy(update={"round": ASIDE, "marks": self.marks})
        if step.id not in entries and (last := entries.get(f"recipe-{name}-try-{number - 1}")):
            # Whoever approved a check knew that it runs after each try.
            await self.runner.set(Job.whole(step).blank_entry().change(approved=last.approved))
        plan, own = Plan(steps=[step]), self.runner.context.tools.get("shell")
        # The run's own shell reaches its background commands.
        shell = own if own and own.builtin else builtin_tool("shell")
        await Scheduler(plan, Resolver(plan, {}, {"shell": shell}, entries, 1), self.runner).run()
        if (row := entries[step.id]).status == "in_doubt" and row.error:
            # As in goose, a command that ran past its time is an error, and no reason to try again.
            await self.runner.set(row := row.end("failed"))
        return None if row.status == "done" else row
