"""Scores a plan in code: is it complete, is it lean, will it work, and what will it take."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from operator import mul

from forethought.config.planning import PlanningSettings
from forethought.events.budget import Budget
from forethought.planning.evidence import ADDRESS
from forethought.state.ledger import Entry, done_outcome
from forethought.state.plan import Evaluation, Plan, Step
from forethought.state.references import as_text, dependencies_of
from forethought.tools.base import RecentCalls, Tool

# A tool with no record counts as having worked this often in this many calls.
USUAL_CHANCE, USUAL_CALLS = 0.95, 3
USUAL_SECONDS = 1
MODEL_SECONDS = 5
# A plan that takes this long, or this many model calls, scores a half for it.
HALF_SECONDS, HALF_CALLS = 120, 20
# Of completeness, efficiency, feasibility and resources.
WEIGHTS = {
    "balanced": (0.4, 0.15, 0.3, 0.15),
    "accuracy": (0.55, 0.1, 0.3, 0.05),
    "speed": (0.35, 0.15, 0.15, 0.35),
    "cost": (0.35, 0.25, 0.15, 0.25),
}
# Codes, addresses and file names: what a request names is meant to be used.
_PARTICULAR = re.compile(rf"\b[A-Z]+-?\d+\w*|\b{ADDRESS.pattern}|\b[\w-]{{2,64}}\.[a-z]{{2,4}}\b")


@dataclass(frozen=True)
class Fault:
    issue: str
    suggestion: str


@dataclass(frozen=True)
class Scorer:
    tools: Mapping[str, Tool]
    entries: Mapping[str, Entry]
    settings: PlanningSettings
    budget: Budget
    recent_calls: Callable[[Collection[str]], Mapping[str, RecentCalls]]

    def evaluate(self, request: str, plan: Plan, problems: Sequence[str] = ()) -> Evaluation:
        """`problems` are the check's. It blocks."""
        steps = plan.latest_steps
        recent = self.recent_calls({step.tool for step in steps})
        records = {tool: self._by_record(tool, recent) for tool in {step.tool for step in steps}}
        chances = {
            step.id: round(records[step.tool] * (1 if step.chance is None else step.chance), 2) for step in steps
        }
        wanted, missing = self._coverage(request, plan)
        wasted = self._waste(steps) if plan.round else []
        resources, excess = self._resources(plan, recent)
        doubts = [
            Fault(f'"{name}" has a chance of {chance:.0%}.', f'Verify "{name}" first, or give it a fallback.')
            for name, chance in chances.items()
            if chance < self.settings.doubt
        ]
        scores = {
            "completeness": 1 - len(missing) / (wanted + 1),
            "efficiency": 1 - len(wasted) / (len(steps) or 1),
            # The weakest step, since a product would only count the steps again.
            "feasibility": 0 if problems else min(chances.values(), default=1),
            "resources": resources,
        }
        overall = 0 if problems else sum(map(mul, scores.values(), WEIGHTS[self.settings.optimise]))
        faults = [*missing, *wasted, *doubts, *excess]
        return Evaluation(
            **{name: round(score, 3) for name, score in (scores | {"overall": overall}).items()},
            issues=[*problems, *(fault.issue for fault in faults)],
            suggestions=[fault.suggestion for fault in faults],
            chances=(plan.evaluation.chances if plan.evaluation else {}) | chances,
        )

    def _by_record(self, tool: str, recent: Mapping[str, RecentCalls]) -> float:
        tried = [row for row in self.entries.values() if row.tool == tool and row.started_at and row.ended_at]
        past = recent.get(tool, RecentCalls())
        successes = past.successes + sum(row.status == "done" for row in tried) + USUAL_CHANCE * USUAL_CALLS
        return successes / (past.calls + len(tried) + USUAL_CALLS)

    def _coverage(self, request: str, plan: Plan) -> tuple[int, list[Fault]]:
        """How many things the request can be seen to ask for, and those that no step serves."""
        tools, named = self.settings.required_tools, dict.fromkeys(_PARTICULAR.findall(request))
        if not (plan.round and (tools or named)):
            return 0, []
        steps = [step for step in plan.steps if step.round == plan.round or done_outcome(self.entries, step.id)]
        if any(step.tool in self.tools and self.tools[step.tool].is_subtask for step in steps):
            return 0, []
        called = {step.tool for step in steps}
        used = as_text([[step.args, step.for_each] for step in steps]).lower() if named else ""
        missing = [Fault(f"No step calls {t}.", f"Add a step that calls {t}.") for t in tools if t not in called]
        missing += [Fault(f"No step uses {n}.", f"Add a step for {n}.") for n in named if n.lower() not in used]
        return len(tools) + len(named), missing

    def _waste(self, steps: list[Step]) -> list[Fault]:
        """Equal effects are meant, and so is a read that follows an effect."""
        faults, seen = [], set[str]()
        for step in steps:
            call = as_text([step.tool, step.args, step.for_each])
            if call in seen:
                faults.append(Fault(f'"{step.id}" repeats an earlier step.', f'Drop "{step.id}".'))
            seen = seen | {call} if step.tool in self.tools and self.tools[step.tool].effect == "read" else set()
        return faults

    def _resources(self, plan: Plan, recent: Mapping[str, RecentCalls]) -> tuple[float, list[Fault]]:
        ends: dict[str, float] = {}
        model_calls = int(bool(plan.round))
        for step in plan.latest_steps:
            tool = self.tools.get(step.tool)
            calls = 2 if tool and tool.is_subtask else step.tool == "think"
            seconds = recent[step.tool].seconds if step.tool in recent else calls * MODEL_SECONDS or USUAL_SECONDS
            before = dependencies_of(step, ends) if self.settings.parallel else ends
            ends[step.id] = max((ends.get(name, 0) for name in before), default=0) + seconds
            model_calls += calls
        seconds = max(ends.values(), default=0)
        if seconds > self.budget.seconds_left:
            return 0, [Fault(f"It may take {seconds:.0f} s, which is more than is left.", "Shorten its longest chain.")]
        if len(ends) > self.budget.steps_left:
            left = f"It has {len(ends)} steps, and the limit leaves {self.budget.steps_left:g}."
            return 0, [Fault(left, "Use fewer steps.")]
        time, cost = HALF_SECONDS / (HALF_SECONDS + seconds), HALF_CALLS / (HALF_CALLS + model_calls)
        return {"speed": time, "cost": cost}.get(self.settings.optimise, (time + cost) / 2), []
