"""Notices a call that would get round a person's change to a plan."""

from collections.abc import Mapping

from forethought.state.ledger import Entry, fallback_key
from forethought.tools.calls import Call, Verdict


def judge_overruled(call: Call, entry: Entry, rows: Mapping[str, Entry]) -> Verdict | None:
    """An ask, for the fallback of a step that was changed, or for a later call like a step that was removed."""
    if entry.key.endswith(fallback_key("")) and call.tool.effect != "read":
        own = (rows.get(key) for key in (entry.step_id, entry.key.removesuffix(fallback_key(""))))
        if any(row and row.is_edited for row in own):
            reason = f'You changed step "{entry.step_id}", and this is its fallback, with the arguments as planned.'
            return Verdict("ask", "changed-step", reason)
    for other in rows.values():
        if other.removed and other.round < entry.round and other.tool == entry.tool and _is_alike(call, other):
            return Verdict("ask", "removed-step", f'You removed step "{other.key}", which was like this one.')
    return None


def _is_alike(call: Call, removed: Entry) -> bool:
    """A second payment may differ by a note. A built-in tool does all kinds of work, so its target must be the same."""
    target = next(iter(call.tool.parameters.get("required", [])), None) if call.tool.builtin else None
    if target is None or "${" in str(removed.args.get(target)):
        return True
    return call.args.get(target) == removed.args.get(target)
