"""The answer that a model writes with its plan, and that stands if the plan goes as it foresaw."""

from collections.abc import Iterable, Mapping
from typing import Any

from forethought.errors import ToolError
from forethought.state.ledger import Entry
from forethought.state.plan import Plan, Step
from forethought.state.references import EVERY, as_text, follow, lone_reference, references_in, substitute


def foreseen_answer(plan: Plan, entries: Mapping[str, Entry], is_data: bool) -> str | None:
    """None if the model must look at the results first. `is_data` says that the answer is to be JSON."""
    if not plan.foreseen:
        return None
    steps, latest = {step.id: step for step in plan.steps}, {step.id for step in plan.latest_steps}
    # A result that is put between quotes could end them, and write fields of its own.
    if is_data and not lone_reference(plan.foreseen, steps):
        return None
    rows = [row for row in entries.values() if row.is_own and row.step_id in latest]
    if latest - entries.keys() or not all(map(_went_as_written, rows)):
        return None
    references = list(references_in(plan.foreseen, steps))
    if latest - _drawn_on((one.name for one in references), steps) - _with_nothing_to_tell(rows, steps):
        return None
    results = {key: row.result for key, row in entries.items() if row.status == "done" and not row.cut}
    try:
        if any(_lacks_a_value(follow(one, results), one.path.count(EVERY)) for one in references):
            return None
    except ToolError:
        return None
    return as_text(substitute(plan.foreseen, steps, lambda reference: follow(reference, results))).strip() or None


def _went_as_written(row: Entry) -> bool:
    return row.status == "done" and not (row.is_edited or row.cut or row.remarks or row.images)


def _drawn_on(names: Iterable[str], steps: Mapping[str, Step]) -> set[str]:
    """A tool may report its failure as a result, so words that draw on no result of a step prove nothing of it."""
    reached, left = set[str](), list(names)
    while left:
        if (name := left.pop()) in steps and name not in reached:
            reached.add(name)
            step = steps[name]
            left += (one.name for one in references_in([step.args, step.for_each, step.when], steps))
    return reached


def _with_nothing_to_tell(rows: list[Entry], steps: Mapping[str, Step]) -> set[str]:
    """The steps whose calls all gave null, and the reads that fed them. A `for_each` with no items made no call."""
    calls = [row for row in rows if row.effect]
    silent = {row.step_id for row in calls} - {row.step_id for row in calls if row.result is not None}
    return silent | (_drawn_on(silent, steps) & {row.step_id for row in calls if row.effect == "read"})


def _lacks_a_value(value: Any, lists: int) -> bool:
    return any(_lacks_a_value(item, lists - 1) for item in value) if lists else value is None
