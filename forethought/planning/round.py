"""Takes the calls of one round in turn: links and mends each, drops copies, and ends the round where it must."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from forethought.planning.foresight import Foresight
from forethought.planning.intentions import is_unasked
from forethought.planning.linking import Linker
from forethought.planning.mending import Mender, Source
from forethought.planning.offers import Objection
from forethought.planning.ordering import only_looks
from forethought.planning.repeats import Repeats
from forethought.planning.replies import WrittenCall
from forethought.planning.wiring import Wiring
from forethought.planning.wording import asks_for_repeats
from forethought.state.ledger import Entry, done_outcome
from forethought.state.plan import Fallback, Mark, Plan, Step
from forethought.state.recalled import Recalled
from forethought.state.references import inputs_of, references_in
from forethought.state.shapes import fields_of, shape_of


@dataclass(frozen=True)
class Grounds:
    """What a round is drafted from."""

    wiring: Wiring
    entries: Mapping[str, Entry]
    request: str
    # All that the model has read.
    seen: str
    marks: list[Mark]
    recalled: Recalled


class Round:
    """The steps of one round, while they are drafted. Each call is linked and mended against those before it."""

    def __init__(self, grounds: Grounds, plan: Plan) -> None:
        self.steps: list[Step] = []
        self.objections: list[Objection] = []
        # The tool of the step that has to wait for this round's results.
        self.held: list[str] = []
        self._may_find_several = False
        self.taken = {"item", "params", *(step.id for step in plan.steps)}
        self._grounds, self._number, self._tools = grounds, plan.round + 1, grounds.wiring.tools
        done = [(step, entry) for step in plan.steps if (entry := done_outcome(grounds.entries, step.id))]
        self._sources = [Source(step, step.id, shape_of(entry.result)) for step, entry in done]
        self._mender = Mender(self._sources, grounds.seen.lower(), grounds.request)
        self.linker = Linker(grounds.wiring, self._mender, grounds.request)
        self._repeats = Repeats(self._tools, grounds.entries, plan.steps)
        tables = [
            *grounds.recalled.tables,
            *(entry.args["path"] for step, entry in done if step.tool == "query_table"),
        ]
        handled = [entry.args.get("path") for _, entry in done]
        unread = [path for path in grounds.recalled.files if path not in handled]
        self._foresight = Foresight(self._tools, grounds.request, grounds.seen, tables, unread, is_first=not done)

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
        if not self.steps and foresight.is_idle_sum(step) and self._grounds.recalled.tables:
            self.objections.append(Objection(step.tool, "calculate cannot read a table. Use query_table with SQL."))
            return False
        if look := foresight.look_in_place_of(step):
            self.held += [] if self._tools[step.tool].effect == "read" else [step.tool]
            self._add(WrittenCall(look, look, {"path": step.args["path"]}), [], is_used=False, was_outlined=False)
            return False
        if self._is_unwired(step) or foresight.must_wait(
            step, self.steps, lambda: _unused([*self.steps, step], later, self._sources)
        ):
            self.held += [] if self._is_unasked(step) else [step.tool]
            return False
        self.taken.add(step.id)
        self.steps.append(step)
        result = self._grounds.wiring.shapes.get(step.tool, {})
        shape = result if step.for_each is None else {"type": "array", "items": result}
        self._sources.append(Source(step, call.name, shape))
        self._may_find_several |= call.is_a_guess and not fields_of(shape)
        return True

    def _is_unwired(self, step: Step) -> bool:
        """Whether it is better written with the results in view, than mended blind or run for whatever was found."""
        if not self.steps or self._has_effect(self.steps) or step.tool not in self._tools:
            return False
        return self._mender.is_dangling(step) or (self._may_find_several and self._has_effect([step]))

    def _step(self, call: WrittenCall) -> Step:
        tool = self._tools.get(call.tool)
        required = tool.parameters.get("required", []) if tool else []
        args = {name: value for name, value in call.args.items() if value is not None or name in required}
        step_id, marks = free_id(call.name, self.taken), self._grounds.marks
        step = Step(id=step_id, tool=call.tool, args=args, on_error="replan", round=self._number, marks=marks)
        step = step.model_copy(update=call.doubts)
        return self._mender.mend(step, tool) if tool else step

    def _twin(self, step: Step, was_outlined: bool) -> Step | None:
        """The same call, if nothing that could change its result has come since, or the model is only running on."""
        for other in reversed(self.steps):
            same = (other.tool, other.args, other.for_each) == (step.tool, step.args, step.for_each)
            if same and not asks_for_repeats(self._grounds.request):
                return other
            if was_outlined and (other.tool not in self._tools or self._tools[other.tool].effect != "read"):
                return None
        return self._repeats.finished(step)

    def _is_unasked(self, step: Step) -> bool:
        errors = " ".join(entry.error or "" for entry in self._grounds.entries.values())
        return step.tool in self._tools and is_unasked(
            self._tools[step.tool], self._tools, self._grounds.request, errors
        )

    def _has_effect(self, calls: Sequence[WrittenCall | Step]) -> bool:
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
