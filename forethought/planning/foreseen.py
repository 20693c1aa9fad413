"""The answer that a model writes with its plan, and that stands if the plan goes as it foresaw."""

from collections.abc import Mapping

from forethought.errors import ToolError
from forethought.state.ledger import Entry
from forethought.state.plan import Plan
from forethought.state.references import as_text, follow, inputs_of, references_in, substitute


def foreseen_answer(plan: Plan, entries: Mapping[str, Entry]) -> str | None:
    """None if the model must look at the results first."""
    if not plan.foreseen:
        return None
    latest = {step.id for step in plan.latest_steps}
    rows = [row for row in entries.values() if row.is_own and row.step_id in latest]
    if latest - entries.keys() or not all(map(_went_as_written, rows)):
        return None
    # A step that gives null, for each of its items too, has nothing to tell. One that had no items has.
    silent = latest - {row.step_id for row in rows if row.result is not None and row.effect}
    if not _rests_on_every_step(plan, [name for name in silent if entries[name].result != []]):
        return None
    results = {key: row.result for key, row in entries.items() if row.status == "done" and not row.cut}
    ids = {step.id for step in plan.steps}
    try:
        if any(follow(reference, results) is None for reference in references_in(plan.foreseen, ids)):
            return None
    except ToolError:
        return None
    return as_text(substitute(plan.foreseen, ids, lambda reference: follow(reference, results))).strip() or None


def _rests_on_every_step(plan: Plan, silent: list[str]) -> bool:
    """A tool may report its failure as a result, so words that draw on no result of a step prove nothing of it."""
    steps = {step.id: step for step in plan.steps}
    reached: set[str] = set()
    left = [*silent, *(reference.name for reference in references_in(plan.foreseen, steps))]
    while left:
        if (name := left.pop()) in steps and name not in reached:
            reached.add(name)
            left += inputs_of(steps[name], steps)
    return all(step.id in reached for step in plan.latest_steps)


def _went_as_written(row: Entry) -> bool:
    return row.status == "done" and not (row.is_edited or row.cut or row.remarks or row.images)
