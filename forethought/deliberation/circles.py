"""Notices when a run keeps doing the same and getting the same."""

from collections.abc import Mapping
from itertools import groupby

from forethought.deliberation.questions import ASK
from forethought.planning.repeats import is_unsettled
from forethought.state.ledger import Entry, fingerprint, outcome_of
from forethought.state.plan import Plan, Step

# A second try is reasonable.
MOST_ALIKE = 3


def circle_in(plan: Plan, entries: Mapping[str, Entry]) -> str:
    """Says so if the latest round is the third with the same calls and outcomes, whatever came between."""
    rounds = [list(steps) for _, steps in groupby(plan.steps, lambda step: step.round)]
    if len(rounds) < MOST_ALIKE or not (latest := _outcomes(rounds[-1], entries)):
        return ""
    if sum(_outcomes(steps, entries) == latest for steps in rounds) < MOST_ALIKE:
        return ""
    tools = ", ".join(dict.fromkeys(step.tool for step in rounds[-1]))
    return f"I was going in circles, and stopped: {MOST_ALIKE} rounds called {tools} alike and got the same."


def _outcomes(steps: list[Step], entries: Mapping[str, Entry]) -> set[str]:
    """Nothing for a round that waits for something, since waiting is meant to repeat."""
    rows = [row for step in steps if (row := outcome_of(entries, step.id)) and row.status != "skipped"]
    if any(row.tool == ASK or (row.effect == "read" and is_unsettled(row.result)) for row in rows):
        return set()
    return {fingerprint(row.tool, {"args": row.args, "result": row.result, "error": row.error}) for row in rows}
