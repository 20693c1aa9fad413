"""Turns the planner's terse reply into steps. Code does what code can: ids, references, order, duplicates."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from forethought.planning.coverage import Coverage, as_written
from forethought.planning.foresight import Foresight
from forethought.planning.intentions import intended_effects, is_unasked, lost_effects, stops_short
from forethought.planning.linking import Linker
from forethought.planning.mending import Mender, Source
from forethought.planning.offers import Objection
from forethought.planning.ordering import add_order, only_looks
from forethought.planning.pairing import pair_up
from forethought.planning.repeats import Repeats
from forethought.planning.replies import WrittenCall, WrittenPlan
from forethought.planning.routing import FIND_TOOLS
from forethought.planning.wiring import Wiring
from forethought.planning.wording import asks_for_repeats, sets_a_condition
from forethought.state.ledger import Entry, done_outcome, outcome_of
from forethought.state.plan import Fallback, Mark, Plan, Step
from forethought.state.recalled import Recalled
from forethought.state.references import inputs_of, references_in
from forethought.state.shapes import shape_of

# After this many rounds the planner may answer, whatever it has left undone.
ROUNDS_OWED = 2


@dataclass(frozen=True)
class Draft:
    plan: Plan
    # Why calls were left out, in case that leaves none.
    objections: list[Objection]


@dataclass(frozen=True)
class Drafter:
    wiring: Wiring
    entries: Mapping[str, Entry]
    request: str
    # All that the model has read.
    seen: str
    marks: list[Mark]
    recalled: Recalled

    def extend(self, plan: Plan, written: WrittenPlan) -> Draft:
        """The plan with one more round. A call that is already in it is not made again."""
        tools, round = self.wiring.tools, _Round(self, plan)
        calls, is_paired = pair_up(written.calls, lambda tool: tool in tools and only_looks(tools[tool]))
        is_whole = round.add_all(calls, len(written.outline) or len(calls)) and is_paired
        if not plan.steps and round.steps:
            coverage = Coverage(self.wiring, self.request, round.steps)
            if is_whole and all(step.tool in tools and only_looks(tools[step.tool]) for step in round.steps):
                round.add_each(coverage.further_look_ups(written, round.linker))
            round.add_each(coverage.other_entities())
            round.add_each(coverage.other_choices())
        so_far = [*(step for step in plan.steps if done_outcome(self.entries, step.id)), *round.steps]
        # Another tool may have made up for one that failed, so what is lost is worked out afresh.
        tried = {step.tool for step in plan.steps}
        lost = lost_effects([*plan.steps, *round.steps], self.entries, tools)
        earlier = [*(name for name in plan.intended if plan.decided or name not in tried), *round.held]
        meant = intended_effects(earlier, written, so_far, tools, self.request)
        intended = sorted({*(name for name in meant if name in earlier or name not in tried), *lost})
        if not plan.steps and "edit_file" in intended:
            # A fault is found by reading the test beside the code.
            round.add_each(WrittenCall("read_file", "read_file", {"path": path}) for path in self.recalled.files)
        ends_in_a_question = bool(round.steps) and round.steps[-1].tool == "ask_user"
        is_whole = is_whole and not any(step.tool == FIND_TOOLS for step in round.steps)
        is_short = not is_whole or bool(intended) or ends_in_a_question or stops_short(written, so_far, tools)
        owes = (not is_whole or bool(intended)) and not sets_a_condition(self.request) and not round.objections
        # With no new step, the planner would only be asked the same thing again.
        is_open = bool(round.steps) and (is_short or written.open)
        steps = [*plan.steps, *add_order(round.steps, tools, round.taken, self.request)]
        changes = {
            "steps": steps,
            "open": is_open,
            "owes_steps": owes and is_open and plan.round < ROUNDS_OWED,
            "intended": intended,
        }
        return Draft(plan.model_copy(update=changes), round.objections)

    def count(self, plan: Plan, written: WrittenPlan) -> int:
        """How many steps these calls make by themselves."""
        round = _Round(self, plan)
        round.add_all(written.calls, len(written.outline))
        return len(round.steps)

    def rewire(self, plan: Plan) -> Plan | None:
        """The round's unfinished steps again, if they failed only by a guess at a result that has now been seen."""
        outcomes = [(step, outcome_of(self.entries, step.id)) for step in plan.latest_steps]
        left = [(step, entry) for step, entry in outcomes if entry and entry.status != "done"]
        if not plan.round or any(entry.started_at or entry.status == "denied" for _, entry in left):
            return None
        round, ids = _Round(self, plan), {step.id for step in plan.steps}
        is_whole = round.add_all([as_written(step, ids) for step, _ in left], len(left))
        tried = [(step.tool, step.args, step.for_each) for step in plan.steps]
        if (
            not is_whole
            or not round.steps
            or (round.steps[0].tool, round.steps[0].args, round.steps[0].for_each) in tried
        ):
            return None
        added = add_order(round.steps, self.wiring.tools, round.taken, self.request)
        return plan.model_copy(update={"steps": [*plan.steps, *added]})


class _Round:
    """The steps of one round, while they are drafted. Each call is linked and mended against those before it."""

    def __init__(self, drafter: Drafter, plan: Plan) -> None:
        self.steps: list[Step] = []
        self.objections: list[Objection] = []
        # The tool of the step that has to wait for this round's results.
        self.held: list[str] = []
        self.taken = {"item", "params", *(step.id for step in plan.steps)}
        self._drafter, self._number, self._tools = drafter, plan.round + 1, drafter.wiring.tools
        done = [(step, entry) for step in plan.steps if (entry := done_outcome(drafter.entries, step.id))]
        self._sources = [Source(step, step.id, shape_of(entry.result)) for step, entry in done]
        self._mender = Mender(self._sources, drafter.seen.lower(), drafter.request)
        self.linker = Linker(drafter.wiring, self._mender, drafter.request)
        self._repeats = Repeats(self._tools, drafter.entries, plan.steps)
        tables = [
            *drafter.recalled.tables,
            *(entry.args["path"] for step, entry in done if step.tool == "query_table"),
        ]
        self._foresight = Foresight(self._tools, drafter.request, drafter.seen, tables, is_first=not done)

    def add_all(self, calls: list[WrittenCall], outlined: int) -> bool:
        """False if the round had to end before the last call."""
        names = {call.name for call in calls} | self.taken | set(self._tools)
        last_use = {found.name: place for place, call in enumerate(calls) for found in references_in(call.args, names)}
        for place, written in enumerate(calls):
            # A model that marks even its first step as a fallback means nothing by the mark.
            if written.is_fallback and not calls[0].is_fallback and self._add_fallback(written, calls[place - 1]):
                continue
            later, linked = calls[place + 1 :], self.linker.link(written)
            is_spare = later and last_use.get(written.name, 0) <= place and len(linked) == 1
            if is_spare and self.linker.is_misdirected(written):
                continue
            for call in linked:
                call = replace(call, doubts=written.doubts) if call.tool == written.tool else call
                if not self._add(call, later, last_use.get(call.name, 0) > place, was_outlined=place < outlined):
                    return False
        return True

    def add_each(self, calls: Iterable[WrittenCall]) -> None:
        for call in calls:
            self._add(call, [], is_used=False, was_outlined=False)

    def _add_fallback(self, call: WrittenCall, before: WrittenCall) -> bool:
        """False if it is to be a step of its own, since it needs the result of the one that it would stand in for."""
        if not self.steps or self.steps[-1].tool != before.tool or self.steps[-1].fallback:
            return True
        first, other = self.steps[-1], self._step(call)
        if first.id in inputs_of(other, self.taken):
            return False
        if other.for_each == first.for_each and not self._foresight.made_up_argument(other, self.steps):
            first.fallback = Fallback(tool=other.tool, args=other.args)
        return True

    def _add(self, call: WrittenCall, later: list[WrittenCall], is_used: bool, was_outlined: bool) -> bool:
        step, foresight = self._step(call), self._foresight
        if twin := self._twin(step, was_outlined):
            shape = next(source.shape for source in self._sources if source.step is twin)
            self._sources.append(Source(twin, call.name, shape))
            if twin not in self.steps:
                self.objections.append(Objection(step.tool, f"{step.tool} has given that result already."))
            return True
        if self._repeats.is_hopeless(step):
            self.objections.append(Objection(step.tool, f"That call of {step.tool} has failed, and would again."))
            return not is_used and not self._has_effect(later)
        if made_up := foresight.made_up_argument(step, self.steps):
            self.objections.append(Objection(step.tool, f'Nobody has given the "{made_up}" that {step.tool} needs.'))
            return False
        if self._number > 1 and not is_used and self._is_unasked(step):
            self.objections.append(Objection(step.tool, f"The request does not ask for {step.tool}."))
            return True
        if self.steps and foresight.is_idle_sum(step) and not is_used:
            return True
        if foresight.guesses_columns(step):
            # SQL over columns that were guessed is replaced by a look at the table.
            self.steps.append(step.model_copy(update={"args": {"path": step.args["path"]}}))
            return False
        if foresight.must_wait(step, self.steps, lambda: _unused([*self.steps, step], later, self._sources)):
            self.held += [] if self._is_unasked(step) else [step.tool]
            return False
        self.taken.add(step.id)
        self.steps.append(step)
        result = self._drafter.wiring.shapes.get(step.tool, {})
        shape = result if step.for_each is None else {"type": "array", "items": result}
        self._sources.append(Source(step, call.name, shape))
        return True

    def _step(self, call: WrittenCall) -> Step:
        tool = self._tools.get(call.tool)
        required = tool.parameters.get("required", []) if tool else []
        args = {name: value for name, value in call.args.items() if value is not None or name in required}
        step_id, marks = free_id(call.name, self.taken), self._drafter.marks
        step = Step(id=step_id, tool=call.tool, args=args, on_error="replan", round=self._number, marks=marks)
        step = step.model_copy(update=call.doubts)
        return self._mender.mend(step, tool) if tool else step

    def _twin(self, step: Step, was_outlined: bool) -> Step | None:
        """The same call, if nothing that could change its result has come since, or the model is only running on."""
        for other in reversed(self.steps):
            same = (other.tool, other.args, other.for_each) == (step.tool, step.args, step.for_each)
            if same and not asks_for_repeats(self._drafter.request):
                return other
            if was_outlined and (other.tool not in self._tools or self._tools[other.tool].effect != "read"):
                return None
        return self._repeats.finished(step)

    def _is_unasked(self, step: Step) -> bool:
        errors = " ".join(entry.error or "" for entry in self._drafter.entries.values())
        return step.tool in self._tools and is_unasked(
            self._tools[step.tool], self._tools, self._drafter.request, errors
        )

    def _has_effect(self, calls: list[WrittenCall]) -> bool:
        return any(call.tool in self._tools and not only_looks(self._tools[call.tool]) for call in calls)


def _unused(steps: list[Step], later: list[WrittenCall], sources: list[Source]) -> set[str]:
    ids = {source.written_id: source.step.id for source in sources}
    used = {ids.get(found.name) for found in references_in([call.args for call in later], ids)}
    drafted = {step.id for step in steps}
    return drafted - used - {name for step in steps for name in inputs_of(step, drafted)}


def free_id(written: str, taken: set[str]) -> str:
    stem = re.sub(r"\W+", "_", written).strip("_")[:60] or "step"
    candidates = (stem if number == 1 else f"{stem}_{number}" for number in range(1, len(taken) + 2))
    return next(candidate for candidate in candidates if candidate not in taken)
