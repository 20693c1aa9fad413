"""Turns the planner's terse reply into steps. Code does what code can: ids, references, order, duplicates."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from forethought.planning.mending import Mender, Source
from forethought.planning.ordering import add_order
from forethought.state.ledger import Entry, outcome_of
from forethought.state.plan import Mark, Plan, Step
from forethought.state.references import inputs_of
from forethought.state.shapes import Schema, shape_of
from forethought.tools.base import Tool

_ASKS_FOR_REPEATS = re.compile(r"\b(twice|times|repeat\w*)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Drafter:
    tools: Mapping[str, Tool]
    # Result schemas by tool, declared or remembered.
    shapes: Mapping[str, Schema]
    entries: Mapping[str, Entry]
    request: str
    # All that the model has read.
    seen: str
    marks: list[Mark]
    tables_seen: Collection[str]

    def extend(self, plan: Plan, written: list[dict[str, Any]], left_open: bool) -> Plan:
        """The plan with one more round. A call that is already in it is not made again."""
        sources = [Source(step, step.id, shape_of(done.result)) for step in plan.steps if (done := self._done(step))]
        taken = {"item", "params", *(step.id for step in plan.steps)}
        steps: list[Step] = []
        dropped: set[str] = set()
        for call in written:
            written_id = str(call.get("id") or call["tool"])
            step = self._step(call, _free_id(written_id, taken), plan.round + 1, sources)
            if twin := self._twin(step, plan.steps, steps):
                shape = next(source.shape for source in sources if source.step is twin)
                sources.append(Source(twin, written_id, shape))
                continue
            taken.add(step.id)
            result = self.shapes.get(step.tool, {})
            if dropped & set(inputs_of(step, taken)):
                dropped.add(step.id)
            elif self._queries_unseen_table(step, plan.steps):
                # SQL over columns that were guessed is replaced by a look at the table.
                dropped.add(step.id)
                steps.append(step.model_copy(update={"args": {"path": step.args["path"]}}))
                left_open = True
            else:
                steps.append(step)
            shape = result if step.for_each is None else {"type": "array", "items": result}
            sources.append(Source(step, written_id, shape))
        return Plan(goal=plan.goal, steps=[*plan.steps, *add_order(steps, self.tools, taken)], open=left_open)

    def _step(self, call: dict[str, Any], step_id: str, round: int, sources: list[Source]) -> Step:
        tool = self.tools.get(call["tool"])
        required = tool.parameters.get("required", []) if tool else []
        args = {name: value for name, value in call["args"].items() if value is not None or name in required}
        step = Step(id=step_id, tool=call["tool"], args=args, on_error="replan", round=round, marks=self.marks)
        return Mender(sources, self.seen.lower()).mend(step, tool) if tool else step

    def _twin(self, step: Step, earlier: list[Step], drafted: list[Step]) -> Step | None:
        """The same call, if nothing that could change its result has come since."""
        for other in reversed([*earlier, *drafted]):
            tool = self.tools.get(other.tool)
            same = (other.tool, other.args, other.for_each) == (step.tool, step.args, step.for_each)
            if same and other in drafted and not _ASKS_FOR_REPEATS.search(self.request):
                return other
            if tool is None or tool.effect != "read":
                return None
            # What comes from outside may change by itself, so a later round may ask again.
            if same and self._done(other) and tool.builtin and tool.source == "workspace":
                return other
        return None

    def _queries_unseen_table(self, step: Step, earlier: list[Step]) -> bool:
        if step.tool != "query_table" or not self.tools.get(step.tool, None) or not {"sql", "path"} <= set(step.args):
            return False
        looked_at = [done.args.get("path") for s in earlier if s.tool == step.tool and (done := self._done(s))]
        path = step.args["path"]
        is_literal = isinstance(path, str) and "${" not in path
        return is_literal and self.tools[step.tool].builtin and path not in [*self.tables_seen, *looked_at]

    def _done(self, step: Step) -> Entry | None:
        entry = outcome_of(self.entries, step.id)
        return entry if entry and entry.status == "done" else None


def _free_id(written: str, taken: set[str]) -> str:
    stem = re.sub(r"\W+", "_", written).strip("_")[:60] or "step"
    candidates = (stem if number == 1 else f"{stem}_{number}" for number in range(1, len(taken) + 2))
    return next(candidate for candidate in candidates if candidate not in taken)
