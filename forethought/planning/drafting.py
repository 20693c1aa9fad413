"""Turns the planner's terse reply into steps. Code does what code can: ids, references, order, duplicates."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from forethought.planning.foresight import Foresight
from forethought.planning.linking import Linker
from forethought.planning.mending import Mender, Source
from forethought.planning.ordering import add_order, only_looks
from forethought.planning.pairing import pair_up, uses_of
from forethought.planning.replies import WrittenCall, WrittenPlan
from forethought.state.ledger import Entry, done_outcome
from forethought.state.plan import Mark, Plan, Step
from forethought.state.references import inputs_of, references_in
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

    def extend(self, plan: Plan, written: WrittenPlan) -> Plan:
        """The plan with one more round. A call that is already in it is not made again."""
        sources = [Source(step, step.id, shape_of(done.result)) for step in plan.steps if (done := self._done(step))]
        taken = {"item", "params", *(step.id for step in plan.steps)}
        foresight = Foresight(self.tools, self.request, self.seen, [*self.tables_seen, *self._tables_queried(plan)])
        calls, is_whole = pair_up(written.calls, lambda tool: tool in self.tools and only_looks(self.tools[tool]))
        steps: list[Step] = []
        # It sees `sources` grow, so each call is linked and mended against the steps before it.
        mender = Mender(sources, self.seen.lower())
        for place, call in self._linked(calls, mender):
            step = self._step(call, _free_id(call.name, taken), plan.round + 1, mender)
            if twin := self._twin(step, plan.steps, steps, was_outlined=place < len(written.outline)):
                shape = next(source.shape for source in sources if source.step is twin)
                sources.append(Source(twin, call.name, shape))
                continue
            later = calls[place + 1 :]
            if steps and foresight.is_idle_sum(step) and not any(uses_of(other, call.name) for other in later):
                continue
            if foresight.guesses_columns(step):
                # SQL over columns that were guessed is replaced by a look at the table.
                steps.append(step.model_copy(update={"args": {"path": step.args["path"]}}))
                is_whole = False
                break
            if foresight.must_wait(step, steps, _unused([*steps, step], later, sources)):
                is_whole = False
                break
            taken.add(step.id)
            steps.append(step)
            result = self.shapes.get(step.tool, {})
            sources.append(
                Source(step, call.name, result if step.for_each is None else {"type": "array", "items": result})
            )
        so_far = [*filter(self._done, plan.steps), *steps]
        is_short = bool(steps) and (not is_whole or foresight.stops_short(written, so_far))
        owes = is_short and not foresight.is_conditional and (not is_whole or foresight.names_undone(written, so_far))
        steps = add_order(steps, self.tools, taken)
        # With no new step, the planner would only be asked the same thing again.
        is_open = bool(steps) and (written.open or is_short)
        return Plan(goal=plan.goal, steps=[*plan.steps, *steps], open=is_open, owes_steps=owes)

    def _linked(self, calls: list[WrittenCall], mender: Mender) -> Iterator[tuple[int, WrittenCall]]:
        """Lazily, since each call is linked to the sources that have been drafted by then."""
        linker = Linker(self.tools, self.shapes, mender)
        return ((place, call) for place, written in enumerate(calls) for call in linker.link(written))

    def _step(self, call: WrittenCall, step_id: str, round: int, mender: Mender) -> Step:
        tool = self.tools.get(call.tool)
        required = tool.parameters.get("required", []) if tool else []
        args = {name: value for name, value in call.args.items() if value is not None or name in required}
        step = Step(id=step_id, tool=call.tool, args=args, on_error="replan", round=round, marks=self.marks)
        return mender.mend(step, tool) if tool else step

    def _twin(self, step: Step, earlier: list[Step], drafted: list[Step], was_outlined: bool) -> Step | None:
        """The same call, if nothing that could change its result has come since, or the model is only running on."""
        for other in reversed([*earlier, *drafted]):
            tool = self.tools.get(other.tool)
            same = (other.tool, other.args, other.for_each) == (step.tool, step.args, step.for_each)
            if same and other in drafted and not _ASKS_FOR_REPEATS.search(self.request):
                return other
            if (tool is None or tool.effect != "read") and (was_outlined or other not in drafted):
                return None
            # What comes from outside may change by itself, so a later round may ask again.
            if was_outlined and same and self._done(other) and tool and tool.builtin and tool.source == "workspace":
                return other
        return None

    def _tables_queried(self, plan: Plan) -> list[Any]:
        return [done.args.get("path") for s in plan.steps if s.tool == "query_table" and (done := self._done(s))]

    def _done(self, step: Step) -> Entry | None:
        return done_outcome(self.entries, step.id)


def _unused(steps: list[Step], later: list[WrittenCall], sources: list[Source]) -> set[str]:
    ids = {source.written_id: source.step.id for source in sources}
    used = {ids.get(found.name) for found in references_in([call.args for call in later], ids)}
    drafted = {step.id for step in steps}
    return drafted - used - {name for step in steps for name in inputs_of(step, drafted)}


def _free_id(written: str, taken: set[str]) -> str:
    stem = re.sub(r"\W+", "_", written).strip("_")[:60] or "step"
    candidates = (stem if number == 1 else f"{stem}_{number}" for number in range(1, len(taken) + 2))
    return next(candidate for candidate in candidates if candidate not in taken)
