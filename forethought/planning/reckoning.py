"""What code works out from the results for the model to read. A small model can neither add nor sift."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from statistics import mean
from typing import Any

from forethought.planning.naming import is_identifier
from forethought.planning.wording import kinds_covered, wants_a_difference, wants_a_total, words
from forethought.state.ledger import Entry

MOST_LINES = 6
MOST_SIFTED = 20


def reckonings(entries: Iterable[Entry], request: str) -> list[str]:
    done = [entry for entry in entries if entry.status == "done" and entry.effect]
    return [*_totals(done, request), *_siftings(done, request)][:MOST_LINES]


def _totals(done: list[Entry], request: str) -> Iterator[str]:
    """Of each figure that several results of one tool give."""
    figures: dict[tuple[str, str], list[Decimal]] = {}
    for entry in done:
        for record in _records(entry.result) or [{"the result": entry.result}]:
            for name, value in record.items():
                if type(value) in (int, float) and not is_identifier(name) and name not in entry.args:
                    figures.setdefault((entry.tool, name), []).append(Decimal(str(value)))
    for (tool, name), column in figures.items():
        values = f"The {len(column)} values of {name} from {tool}"
        if len(column) > 1 and wants_a_total(request):
            yield f"{values}: sum {sum(column)}, mean {float(mean(column)):.10g}"
        if len(column) == 2 and wants_a_difference(request):
            yield f"{values} differ by {max(column) - min(column)}"


def _siftings(done: list[Entry], request: str) -> Iterator[str]:
    """Which items of a list are "all the lights"."""
    for kind in sorted(kinds_covered(request)):
        for entry in done:
            items = [record for record in _records(entry.result) if any(map(is_identifier, record))]
            fitting = [item for item in items if [kind] in (words(v) for v in item.values() if isinstance(v, str))]
            if 0 < len(fitting) < len(items) <= MOST_SIFTED:
                keys = [str(item[next(filter(is_identifier, item))]) for item in fitting]
                yield f'Of what {entry.tool} gave, only these are "{kind}": {", ".join(keys)}'


def _records(value: Any) -> list[dict[str, Any]]:
    lists = [value] if not isinstance(value, dict) else [[value], *value.values()]
    return [item for items in lists if isinstance(items, list) for item in items if isinstance(item, dict)]
