"""The answer of a plan file or of a recipe's plan, which no model words."""

from collections.abc import Iterator, Mapping
from itertools import count, takewhile

from forethought.config.yaml_values import write_yaml
from forethought.state.ledger import Entry, done_outcome
from forethought.state.outcomes import call_text, with_notes
from forethought.state.plan import Plan
from forethought.state.references import as_text

# Characters. YAML is slow to write, and a longer result is for a program.
MOST_AS_YAML = 100_000


def plan_answer(plan: Plan, entries: Mapping[str, Entry], last: Entry, notes: list[str]) -> str:
    """Programs read the last result as JSON, so an object has the notes as a field."""
    if shown := [row for name in plan.answer for row in _calls_of(name, entries)]:
        return with_notes("\n\n".join(map(_readably, shown)), notes)
    result = last.result
    if notes and isinstance(result, dict) and isinstance(own := result.get("notes", []), list):
        return as_text(result | {"notes": [*own, *(note for note in notes if note not in own)]})
    text = as_text(result)
    return with_notes(text, [note for note in notes if as_text([note])[1:-1] not in text])


def _calls_of(step_id: str, entries: Mapping[str, Entry]) -> Iterator[Entry]:
    """The items of a `for_each`, so that each result stands beside its own arguments."""
    items = list(takewhile(bool, (done_outcome(entries, f"{step_id}[{place}]") for place in count())))
    return filter(None, items or [done_outcome(entries, step_id)])


def _readably(row: Entry) -> str:
    body = as_text(row.result)
    if isinstance(row.result, dict | list) and len(body) <= MOST_AS_YAML:
        body = write_yaml(row.result)
    lines = [f"  {line}".rstrip() for line in body.splitlines()]
    return "\n".join([call_text(row), *lines])
