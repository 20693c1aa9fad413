"""Notices whether a run gets anywhere, or goes round in a loop."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping
from itertools import groupby
from operator import attrgetter

from forethought.context import RunContext
from forethought.planning.phases import ASK
from forethought.planning.polling import ASKING, is_pending
from forethought.state.graph import AgentState
from forethought.state.ledger import Entry, fingerprint, outcome_of
from forethought.state.plan import Plan, Step
from forethought.state.references import literal, map_texts

# A second try is reasonable.
MOST_ALIKE = 3
# A call that comes again after so many may be meant: its result has left the context.
ROUNDS_WATCHED = 30
_PAUSE = re.compile(r"\b(sleep|wait)\b")

Repeats = list[tuple[Entry, int]]


class LoopDetector:
    def __init__(self, context: RunContext) -> None:
        self._entries, self._tools = context.entries, context.tools

    def fruitless(self, state: AgentState) -> Repeats:
        """The latest round's calls that have had their outcome before."""
        # After a retry that a person has asked for, the same loop is not news.
        repeats = _repeats_in(state.plan.steps, self._entries) if has_run(state) and not state.has_given_up else []
        return [(row, count) for row, count in repeats if count > 1 and not self._may_be_meant(row)]

    def is_stuck(self, state: AgentState) -> bool:
        return bool(state.problems) and not (has_run(state) and _has_progressed(state.plan, self._entries))

    def called_in_vain(self, plan: Plan) -> set[str]:
        """The tools that the last reply called as before, whatever came of it. A small model would go on so."""
        return {row.tool for row, count in _repeats_in(plan.steps, self._entries, by_call_alone=True) if count > 1}

    def one_too_many(self, plan: Plan) -> list[str]:
        """The problems of a round that has not run."""
        if plan.round <= MOST_ALIKE:
            return []
        repeats = _repeats_in([step for step in plan.steps if step.round < plan.round], self._entries)
        spent = [(row.tool, row.args) for row, count in repeats if count >= MOST_ALIKE and self._may_be_meant(row)]
        return [
            f"{MOST_ALIKE} rounds have called {step.tool} alike. Answer, or take another way."
            for step in plan.latest_steps
            if (step.tool, literal(step.args)) in spent
        ]

    def _may_be_meant(self, row: Entry) -> bool:
        """A third apple in the cart is no loop, so the user's own effect is stopped only before a fourth."""
        tool = self._tools.get(row.tool)
        return (
            row.status == "done" and tool is not None and not (tool.effect == "read" or tool.builtin or tool.idempotent)
        )


def reason_to_stop(fruitless: Repeats) -> str:
    """Nothing, unless the run goes round in a loop."""
    tools = [row.tool for row, count in fruitless if count >= MOST_ALIKE]
    if not tools:
        return ""
    return f"I was going in circles, and stopped: {MOST_ALIKE} rounds called {tools[0]} alike and got the same."


def loop_warnings(fruitless: Repeats, may_plan: bool) -> list[str]:
    return [
        f"{row.tool} gave the same as before. Once more would end the run, so answer or take another way."
        + " To wait for a change, use `until` in a plan." * (row.effect == "read" and may_plan)
        for row, count in fruitless
        if count == MOST_ALIKE - 1
    ]


def has_run(state: AgentState) -> bool:
    """Whether the latest round's steps were tried. Phases have their own way to go on."""
    return not state.plan_is_faulty and state.plan.strategy != "phases"


def _repeats_in(steps: list[Step], entries: Mapping[str, Entry], by_call_alone: bool = False) -> Repeats:
    """The last round's calls, each with the number of rounds in which it has had this outcome with nothing changed."""
    steps = steps[bisect_right(steps, steps[-1].round - ROUNDS_WATCHED, key=attrgetter("round")) :] if steps else []
    made = Counter(row.fingerprint for step in steps if (row := outcome_of(entries, step.id)))
    told_by = attrgetter("fingerprint") if by_call_alone else _outcome
    counts, seen, latest = Counter[str](), set[str](), dict[str, Entry]()
    for _, group in groupby(steps, lambda step: step.round):
        ran = [(step, row) for step in group if (row := outcome_of(entries, step.id)) and row.status != "skipped"]
        # Most calls are made once, and their results need no hashing.
        latest = {told_by(row) if made[row.fingerprint] > 1 else row.key: row for _, row in ran}
        if any(_changes(row) and key not in seen for key, row in latest.items()) or any(_waits(*one) for one in ran):
            counts.clear()
        counts.update(latest.keys())
        seen.update(latest)
    return [(row, counts[key]) for key, row in latest.items()]


def _has_progressed(plan: Plan, entries: Mapping[str, Entry]) -> bool:
    """Whether a step of the latest round succeeded, or a command failed in a new way, as a test does after a mend."""
    rows = list(filter(None, (outcome_of(entries, step.id) for step in plan.latest_steps)))
    if any(row.status == "done" for row in rows):
        return True
    before = {_outcome(row) for row in entries.values() if row.round < plan.round and row.tool == "shell"}
    return any(row.tool == "shell" and row.started_at and _outcome(row) not in before for row in rows)


def _outcome(row: Entry) -> str:
    # How long a command says that it took is no part of what came of it.
    said = [row.result, row.error]
    said = map_texts(said, lambda text: re.sub(r"\d+\.\d+ ?m?s\b", "", text)) if row.tool == "shell" else said
    return fingerprint(row.tool, {"args": row.args, "said": said})


def _changes(row: Entry) -> bool:
    """A command that fails may have done half its work. The row that sums up a `for_each` has no effect of its own."""
    return row.effect != "read" and (row.status == "done" or (row.tool == "shell" and row.started_at is not None))


def _waits(step: Step, row: Entry) -> bool:
    is_pause = row.tool == "shell" and _PAUSE.search(str(row.args.get("command")))
    return bool(step.until or row.tool in (*ASKING, ASK) or is_pause) or is_pending(row)
