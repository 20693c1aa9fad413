"""The one door to deliberation: takes a request through its strategy, to a plan and to an answer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from forethought.config.deliberation import PlanningSettings
from forethought.config.settings import Settings
from forethought.deliberation.analysis import GATHER, analyse
from forethought.deliberation.constraints import PREFERENCE_NOTES, required_and_unused
from forethought.deliberation.context import Providers
from forethought.deliberation.phases import Phaser, goal_report
from forethought.deliberation.remembering import answer_from_memory
from forethought.deliberation.scoring import Scorer
from forethought.deliberation.search import Search
from forethought.deliberation.situation import Situation
from forethought.deliberation.strategies import IMPLIED, implied_by, on_offer, settled_strategy
from forethought.events.journal import Journal
from forethought.planning.approach import Approach
from forethought.planning.check import check_plan
from forethought.planning.planner import Planner, Proposal
from forethought.state.plan import Evaluation, Plan
from forethought.state.recalled import Recalled
from forethought.state.results import step_results
from forethought.tools.base import Tool

OnText = Callable[[str], None] | None


@dataclass(frozen=True)
class Deliberator:
    planner: Planner
    scorer: Scorer
    providers: Providers
    all_settings: Settings
    params: Mapping[str, Any]
    journal: Journal

    @property
    def settings(self) -> PlanningSettings:
        return self.all_settings.planning

    def strategy_of(self, request: str, plan: Plan) -> str:
        """The one that binds the planner, if any. One that a reply only implied does not."""
        settled = settled_strategy(request, self.settings)
        # A plan file's steps are mended as steps.
        if settled == "phases" and any(not step.round for step in plan.steps):
            return ""
        return settled or ("" if plan.strategy in IMPLIED else plan.strategy)

    async def with_context(self, recalled: Recalled, request: str, strategy: str) -> Recalled:
        own = self.settings.strategies.get(strategy)
        # A sub-task that was given few tools has no providers.
        named = [name for name in own.context if name in self.planner.tools or not recalled.phase] if own else []
        return await self.providers.add_to(recalled, request, named)

    def evaluate(self, request: str, plan: Plan) -> tuple[list[str], Evaluation]:
        """The problems that keep the latest round from running, and its scores. It blocks."""
        earlier = [step for step in step_results(plan, self.planner.entries) if step.round < plan.round]
        unavailable = {step.id for step in earlier if step.status != "done"}
        problems = check_plan(plan, self.planner.tools, self.all_settings.limits, self.params, unavailable)
        return problems, self.scorer.evaluate(request, plan, problems)

    async def propose(self, situation: Situation, has_replanned: bool, on_text: OnText) -> tuple[Proposal, Recalled]:
        """The next round, or the answer. A strategy that the planner chooses may add to what is recalled."""
        request, plan = situation.request, situation.plan
        strategy, by = self.strategy_of(request, plan), "the settings or the request"
        proposal = await self._follow(strategy, situation, has_replanned, on_text)
        if proposal.strategy:
            strategy, by = proposal.strategy, "the planner"
            situation = replace(situation, recalled=await self.with_context(situation.recalled, request, strategy))
            proposal = await self._follow(strategy, situation, has_replanned, on_text)
        if not strategy:
            strategy, by = implied_by(proposal, request, situation.recalled), "the planner"
        if strategy != plan.strategy:
            self.journal.record("strategy.chosen", strategy=strategy, by=by, mode=self.settings.mode)
        return replace(proposal, plan=proposal.plan.model_copy(update={"strategy": strategy})), situation.recalled

    async def answer(self, situation: Situation, on_text: OnText) -> str:
        request, plan = situation.request, situation.plan
        if plan.strategy == "phases":
            return goal_report(plan, self.planner.entries)
        if plan.strategy == "deep_analysis":
            return await analyse(self.planner, situation)
        own = self.settings.strategies.get(plan.strategy)
        instructions = "\n".join(filter(None, [self.planner.instructions, own.instructions if own else ""]))
        return await replace(self.planner, instructions=instructions).answer(request, situation.recalled, plan, on_text)

    def planner_for(self, situation: Situation, strategy: str) -> Planner:
        """With the tools and the words that the strategy, the mode and the constraints call for."""
        settings, request, plan = self.settings, situation.request, situation.plan
        own, unused = settings.strategies.get(strategy), required_and_unused(settings, self.planner.entries.values())
        untried = [name for name in unused if not any(step.tool == name for step in plan.steps)]
        shown = self.planner.narrowed(request, situation.recalled, plan).tools
        names = [] if strategy == "direct" else own.tools if own and own.tools else list(shown)
        steps_left = self.scorer.budget.steps_left
        approach = Approach(
            strategies={} if strategy or plan.steps or situation.problems else on_offer(request, settings),
            must_use_tools=bool(untried) or (strategy == "tool_chain" and not plan.steps),
            one_step=settings.mode == "react",
            with_uncertainty=settings.uncertainty,
            with_fallbacks=settings.uncertainty or situation.recalled.phase is not None,
        ).told(
            own.instructions if own else GATHER * (strategy == "deep_analysis"),
            PREFERENCE_NOTES.get(settings.optimise, ""),
            f"You must use {', '.join(untried)}." * bool(untried),
            f"Use at most {steps_left:g} steps." * (steps_left < self.all_settings.limits.plan_steps),
            "Give only the next step." * (settings.mode == "react"),
        )
        return replace(self.planner, tools=self._visible([*names, *unused]), approach=approach)

    def _visible(self, names: list[str]) -> dict[str, Tool]:
        tools = self.planner.tools
        return {name: tools[name] for name in names if name in tools and not tools[name].is_hidden}

    async def _follow(self, strategy: str, situation: Situation, has_replanned: bool, on_text: OnText) -> Proposal:
        planner, plan = self.planner_for(situation, strategy), situation.plan
        if strategy == "phases":
            phaser = Phaser(planner, self.journal, orchestrates=self.settings.mode == "orchestrator")
            return await phaser.propose(situation, has_replanned)
        may_recall = strategy == "memory_first" and not (plan.strategy or planner.approach.must_use_tools)
        if may_recall and (answer := await answer_from_memory(planner, situation, self.journal)):
            return Proposal(plan, answer, "")
        is_analysis = strategy == "deep_analysis"
        proposal = await situation.put_to(planner, None if is_analysis else on_text)
        if proposal.answer is not None and is_analysis:
            return replace(proposal, answer=await analyse(planner, situation))
        if len(proposal.plan.steps) == len(plan.steps):
            return proposal
        if self.settings.effort == "high" and (not plan.steps or situation.problems):
            proposal = await self._search(planner, situation).best(proposal)
        return replace(proposal, plan=self._fitted(proposal.plan, len(plan.steps), situation.recalled))

    def _search(self, planner: Planner, situation: Situation) -> Search:
        def evaluate(plan: Plan) -> Evaluation:
            return self.evaluate(situation.request, plan)[1]

        return Search(planner, situation, self.settings, evaluate, self.scorer.budget.model_calls_left, self.journal)

    def _fitted(self, plan: Plan, old: int, recalled: Recalled) -> Plan:
        """ReAct takes one step at a time. In a phase, what is safe to repeat is retried before any replanning."""
        steps, tools = plan.steps[old:], self.planner.tools
        if recalled.phase:
            safe = {name for name, tool in tools.items() if tool.effect == "read" or tool.idempotent}
            safe -= {name for name in safe if tools[name].builtin and tools[name].source != "outside"}
            steps = [step.model_copy(update={"retries": 1}) if step.tool in safe else step for step in steps]
        if self.settings.mode == "react":
            return plan.model_copy(update={"steps": [*plan.steps[:old], steps[0]], "open": True})
        return plan.model_copy(update={"steps": [*plan.steps[:old], *steps]})
