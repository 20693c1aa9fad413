"""Turns the planner's terse reply into steps. Code does what code can: ids, references, order, duplicates."""

from dataclasses import dataclass
from itertools import takewhile

from forethought.planning.coverage import Coverage, as_written
from forethought.planning.intentions import intended_effects, lost_effects, stops_short
from forethought.planning.leads import Leads
from forethought.planning.offers import Objection
from forethought.planning.ordering import add_order, only_looks
from forethought.planning.pairing import pair_up
from forethought.planning.replies import WrittenCall, WrittenPlan
from forethought.planning.round import Grounds, Round
from forethought.planning.routing import FIND_TOOLS
from forethought.planning.wording import file_tool_ordered, guards_its_first_order, sets_a_condition
from forethought.state.ledger import done_outcome, outcome_of
from forethought.state.plan import Plan
from forethought.state.references import references_in

# After this many rounds the planner may answer, whatever it has left undone.
ROUNDS_OWED = 2


@dataclass(frozen=True)
class Draft:
    plan: Plan
    # Why calls were left out, in case that leaves none.
    objections: list[Objection]


@dataclass(frozen=True)
class Drafter(Grounds):
    def extend(self, plan: Plan, written: WrittenPlan) -> Draft:
        """The plan with one more round. A call that is already in it is not made again."""
        tools, round = self.wiring.tools, Round(self, plan)
        calls, is_paired = pair_up(written.calls, self._only_looks)
        if not plan.steps and file_tool_ordered(self.request) == "edit_file":
            # The planner reads the files itself, and a `think` would see less than it does.
            calls = list(takewhile(lambda call: call.tool != "think", calls)) or calls
        if not plan.steps and guards_its_first_order(self.request):
            calls = self._looks_first(calls)
        is_whole = round.add_all(calls, len(written.outline) or len(calls)) and is_paired
        if not plan.steps and round.steps:
            coverage = Coverage(self.wiring, self.request, round.steps)
            if is_whole and all(self._only_looks(step.tool) for step in round.steps):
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
        sought = Leads(self.wiring, self.entries, self.request, plan).sought
        is_seeking = bool(set(sought) - {step.tool for step in round.steps})
        is_seeking |= any(self.wiring.mistakes_for_a_name(step.tool, step.args) for step in round.steps)
        is_open = bool(round.steps) and (is_short or is_seeking or written.open)
        steps = [*plan.steps, *add_order(round.steps, tools, round.taken, self.request)]
        changes = {
            "steps": steps,
            "open": is_open,
            "owes_steps": owes and is_open and plan.round < ROUNDS_OWED,
            "intended": intended,
            "sought": plan.sought if plan.steps else self._sought(plan, written),
        }
        return Draft(plan.model_copy(update=changes), round.objections)

    def _only_looks(self, tool: str) -> bool:
        return tool in self.wiring.tools and only_looks(self.wiring.tools[tool])

    def _looks_first(self, calls: list[WrittenCall]) -> list[WrittenCall]:
        """A model lists the steps in the order of the words, and so acts before it has looked at the condition."""
        names = {call.name for call in calls}
        free = [call for call in calls if self._only_looks(call.tool) and not any(references_in(call.args, names))]
        return calls if self._only_looks(calls[0].tool) else [*free, *(call for call in calls if call not in free)]

    def _sought(self, plan: Plan, written: WrittenPlan) -> list[str]:
        """The last before any effect. Earlier ones are only its means, and later ones may never be wanted."""
        lists = (written.outline, [call.tool for call in written.calls])
        lasts = [tool for tools in lists for tool in list(takewhile(self._only_looks, tools))[-1:]]
        return list(dict.fromkeys([*plan.sought, *lasts]))

    def count(self, plan: Plan, written: WrittenPlan) -> int:
        """How many steps these calls make by themselves."""
        round = Round(self, plan)
        round.add_all(written.calls, len(written.outline))
        return len(round.steps)

    def rewire(self, plan: Plan) -> Plan | None:
        """The round's unfinished steps again, if they failed only by a guess at a result that has now been seen."""
        outcomes = [(step, outcome_of(self.entries, step.id)) for step in plan.latest_steps]
        left = [(step, entry) for step, entry in outcomes if entry and entry.status != "done"]
        if not plan.round or any(entry.started_at or entry.status == "denied" for _, entry in left):
            return None
        round, ids = Round(self, plan), {step.id for step in plan.steps}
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
