"""Causal links: proposes them from a failure and what mended it, and finds the likely causes of a new one."""

from collections.abc import Iterable, Iterator
from itertools import islice

from forethought.state.ledger import Entry, fallback_key
from forethought.state.memories import OBSERVED, Memory, causal_link
from forethought.state.references import as_text
from forethought.storage.memories import Memories
from forethought.text.display import cut_line
from forethought.text.words import stems

# One run is thin evidence. It grows as the same link is seen again.
PROPOSED_CONFIDENCE = 0.5
MOST_PROPOSED = 3
MOST_COMPARED = 2000
MOST_LIKELY = 3
# The share of an effect's words that a failure must have.
LIKELY = 0.6


def proposed_causes(entries: Iterable[Entry]) -> list[Memory]:
    calls = sorted((entry for entry in entries if entry.started_at), key=lambda entry: entry.started_at or 0)
    links = (found for failed in calls if failed.status == "failed" for found in _explain(failed, calls))
    return list(islice(links, MOST_PROPOSED))


def _explain(failed: Entry, calls: list[Entry]) -> Iterator[Memory]:
    fallback = fallback_key(failed.key)
    later = [one for one in calls if one.status == "done" and (one.round > failed.round or one.key == fallback)]
    again = next((entry for entry in later if entry.tool == failed.tool), None)
    changes = [entry for entry in later[: later.index(again) if again else None] if entry.effect != "read"]
    if again and (differing := [name for name in failed.args | again.args if _differs(name, failed, again)]):
        cause, remedy, mender = _spell(failed, differing), _spell(again, differing), again
    elif again and changes:
        cause, remedy, mender = f"calling it before {changes[-1].tool}", f"{changes[-1].tool} first", changes[-1]
    elif other := next((entry for entry in later if entry.key == fallback or _stands_in(entry, failed)), None):
        cause, remedy, mender = f"a fault of {failed.tool}", f"{other.tool} instead", other
    else:
        return
    effect = f"{failed.tool} to fail: {cut_line(failed.error or '', 200)}"
    marks = sorted({*failed.marks, *mender.marks})
    yield causal_link(cause, effect, detail=remedy, source=OBSERVED, confidence=PROPOSED_CONFIDENCE, marks=marks)


def _differs(name: str, first: Entry, second: Entry) -> bool:
    return first.args.get(name) != second.args.get(name)


def _stands_in(entry: Entry, failed: Entry) -> bool:
    shares_a_value = any(value in failed.args.values() for value in entry.args.values())
    return entry.tool != failed.tool and entry.effect == failed.effect and shares_a_value


def _spell(entry: Entry, names: list[str]) -> str:
    return ", ".join(f"{name}={cut_line(as_text([entry.args.get(name)])[1:-1], 80)}" for name in names[:3])


def likely_causes(memories: Memories, failures: Iterable[Entry], workspace: str) -> list[Memory]:
    """The links whose effect reads like one of the failures, and then what causes those causes."""
    seen = [stems(f"{entry.tool} fail failed {entry.error}") for entry in failures]
    links = [one for one in memories.latest("cause", MOST_COMPARED) if one.holds_in(workspace)] if seen else []

    def fit(one: Memory) -> float:
        words = stems(one.object)
        return max(len(words & failure) for failure in seen) / (len(words) or 1)

    direct = sorted((one for one in links if fit(one) >= LIKELY), key=lambda one: -fit(one) * one.confidence)
    behind = [one for near in direct[:MOST_LIKELY] for one in links if stems(one.object) == stems(near.subject)]
    return list({one.id: one for one in direct[:MOST_LIKELY] + behind[:MOST_LIKELY]}.values())
