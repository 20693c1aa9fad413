"""Shows a plan to the gate, runs it, settles what is pending, and says how it stands."""

from collections.abc import Mapping, Sequence

from forethought.execution.decisions import apply_decisions
from forethought.execution.preview import preview_plan
from forethought.execution.resolver import Resolver
from forethought.execution.revisions import revise
from forethought.execution.scheduler import Scheduler
from forethought.execution.steps import StepRunner
from forethought.state.ledger import (
    ENDED,
    Decision,
    Entry,
    abandon,
    as_rewritten,
    fallback_key,
    outcome_of,
    review_key,
    to_try_again,
)
from forethought.state.plan import Plan, Step
from forethought.tools.base import Tool


class Executor:
    def __init__(self, runner: StepRunner) -> None:
        self.runner = runner
        self.context, self.tools, self.entries = runner.context, runner.context.tools, runner.context.entries

    async def preview(self, plan: Plan, review: bool) -> None:
        await preview_plan(plan, self._resolver(plan, self.entries), self.runner, review)

    async def run(self, plan: Plan) -> None:
        review = self.entries.get(review_key(plan.round))
        if review is None or review.status == "done":
            plan, parallel = as_rewritten(plan, self.entries), self.context.settings.planning.parallel
            await Scheduler(plan, self._resolver(plan, self.entries), self.runner, parallel).run()
        elif review.status == "denied":
            await self.runner.set(*abandon(plan, self.entries, "The user rejected the plan."))

    async def decide(self, plan: Plan, decisions: Sequence[Decision], asked_before: float) -> None:
        if any(decision.revises for decision in decisions):
            await revise(plan, decisions, asked_before, self.runner, self.tools, self._resolver)
        else:
            await apply_decisions(decisions, self.runner, self.tools, asked_before)

    async def reopen(self, plan: Plan) -> None:
        """Give the steps that failed another try. Those that are done stay done."""
        rows = to_try_again(plan, self.entries)
        blank = {
            "status": "pending",
            "error": None,
            "failures": 0,
            "untouched": False,
            "unneeded": False,
            "started_at": None,
            "ended_at": None,
        }
        reopened = [row.change(**blank) for row in rows if not row.key.endswith(fallback_key(""))]
        await self.runner.ledger.replace(rows, reopened)

    def failures(self, plan: Plan) -> list[tuple[Step | None, Entry]]:
        """What went wrong in the latest round, leaving out failures that the plan tolerates."""
        outcomes: list[tuple[Step | None, Entry | None]] = [(None, self.entries.get(review_key(plan.round)))]
        outcomes += [(step, outcome_of(self.entries, step.id)) for step in plan.latest_steps]
        return [
            (step, entry)
            for step, entry in outcomes
            if entry
            and (entry.status == "denied" or (entry.status == "failed" and step and step.on_error != "continue"))
        ]

    def unresolved_failures(self, plan: Plan) -> list[Entry]:
        """The latest round's failures, and earlier effects that fell short with no later one in their place."""
        earlier: list[Entry] = []
        for step in plan.steps:
            row, tool = outcome_of(self.entries, step.id), self.tools.get(step.tool)
            if row is None or tool is None or tool.effect == "read" or step.phase:
                continue
            # A command's exit code is often just what was to be found out.
            has_failed = row.status == "failed" and (row.doubted or not (tool.builtin and tool.name == "shell"))
            if row.status == "done":
                earlier = [one for one in earlier if one.round == row.round or not self._may_replace(tool, one)]
            elif 0 < step.round < plan.round and (has_failed or row.status == "denied"):
                earlier.append(row)
        return [*earlier, *(entry for _, entry in self.failures(plan))]

    def _may_replace(self, tool: Tool, lost: Entry) -> bool:
        """A note or a listing does not make up for a payment."""
        other = self.tools[lost.tool]
        return other.builtin or not (tool.builtin or (tool.effect, other.effect) == ("write", "external"))

    def problems(self, plan: Plan) -> list[str]:
        """What the replanner is to mend, once the round is over. A plan file must have asked for that."""
        failures = self.failures(plan)
        outcomes = (outcome_of(self.entries, step.id) for step in plan.latest_steps)
        if not failures or not all(entry and entry.status in ENDED for entry in outcomes):
            return []
        if not plan.round and not all(step and step.on_error == "replan" for step, _ in failures):
            return []
        return [f'"{entry.key}" did not succeed: {(entry.error or "")[:300]}' for _, entry in failures]

    def _resolver(self, plan: Plan, entries: Mapping[str, Entry]) -> Resolver:
        recipe, fan_out = self.context.recipe, self.context.settings.limits.fan_out
        return Resolver(plan, recipe.params, self.tools, entries, fan_out, recipe.marks)
