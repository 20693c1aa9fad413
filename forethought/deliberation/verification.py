"""Holds a doubtful effect back behind a read. The planner then decides with that result in view."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

from forethought.config.deliberation import PlanningSettings
from forethought.deliberation.situation import Situation
from forethought.errors import UnreadableReply
from forethought.events.journal import Journal
from forethought.planning.approach import Approach
from forethought.planning.excerpts import spell_call
from forethought.planning.planner import Planner
from forethought.planning.round import free_id
from forethought.planning.wording import words
from forethought.state.plan import Plan, Step
from forethought.state.references import dependencies_of
from forethought.tools.base import Tool

_NOT_A_LOOK = ("ask_user", "person_task", "think", "calculate", "query_table")
_PLACE = {"after", "for_each", "marks"}


@dataclass(frozen=True)
class Verifier:
    planner: Planner
    settings: PlanningSettings
    journal: Journal

    async def verified(self, situation: Situation) -> Plan:
        """The plan as it is, or with reads in place of its doubtful effects and of all that follows them."""
        plan = situation.plan
        steps = plan.steps[: len(plan.steps) - len(plan.latest_steps)]
        ids, held, waiting = {step.id for step in plan.steps}, set[str](), set[str]()
        for step in plan.latest_steps:
            if held.intersection(dependencies_of(step, ids)):
                held.add(step.id)
            elif self._is_doubtful(step, plan) and (reads := await self._reads(step, situation, steps)):
                for read in reads:
                    ids.add(name := free_id(f"verify_{step.id}", ids))
                    own = {"id": name, "verifies": step.tool, "round": step.round, "on_error": "continue"}
                    steps.append(read.model_copy(update=own))
                    self.journal.record("step.verified", step=step.id, by=name, tool=read.tool, requires=step.requires)
                held.add(step.id)
            else:
                steps.append(step)
            waiting |= {step.tool} if step.id in held and self._has_effect(step) else set()
        changes = {"steps": steps, "open": True, "intended": sorted({*plan.intended, *waiting})}
        return plan.model_copy(update=changes) if held else plan

    def _has_effect(self, step: Step) -> bool:
        tool = self.planner.tools.get(step.tool)
        return tool is not None and tool.effect != "read" and not tool.is_subtask

    def _is_doubtful(self, step: Step, plan: Plan) -> bool:
        """Each tool is held back once in a run, or its effect would never come."""
        if not self._has_effect(step) or any(other.verifies == step.tool for other in plan.steps):
            return False
        chance = plan.evaluation.chances[step.id] if plan.evaluation else 1
        return self.settings.verification == "always" or chance < self.settings.doubt

    async def _reads(self, effect: Step, situation: Situation, before: list[Step]) -> list[Step]:
        # Only what is declared a read: a verification must not be an effect itself.
        tools = {n: tool for n, tool in self.planner.tools.items() if tool.effect == "read" and n not in _NOT_A_LOOK}
        if tool := _about_the_same(effect, tools.values()):
            args = {name: effect.args[name] for name in tool.parameters["required"]}
            if any(step.tool == tool.name and args.items() <= step.args.items() for step in before):
                return []
            return [Step(id="read", tool=tool.name, args=args, **effect.model_dump(include=_PLACE))]
        if not (tools and effect.requires):
            return []
        task = f"Before {spell_call(effect.tool, effect.args, 200)}, look up whether: {'; '.join(effect.requires)}"
        asked = Situation(f"{situation.request}\n{task}", situation.recalled, Plan())
        with suppress(UnreadableReply):
            proposal = await asked.put_to(replace(self.planner, tools=tools, approach=Approach()))
            made = [(step.tool, step.args) for step in before]
            ids = {step.id for step in [*proposal.plan.steps, *situation.plan.steps]}
            alone = [step for step in proposal.plan.steps if step.tool in tools and not dependencies_of(step, ids)]
            return [step for step in alone if (step.tool, step.args) not in made]
        return []


def _about_the_same(effect: Step, reads: Iterable[Tool]) -> Tool | None:
    """A read that needs only arguments which the effect has, such as get_order(id) before refund_order(id, sum)."""

    def fitness(tool: Tool) -> tuple[int, int]:
        return len(set(words(tool.name)) & set(words(effect.tool))), len(tool.parameters["required"])

    fitting = [tool for tool in reads if set() < set(tool.parameters.get("required", [])) <= set(effect.args)]
    return max(fitting, key=fitness, default=None)
