"""Notices a call that would do an effect again, or get round a person's change to a plan."""

from collections.abc import Mapping

from forethought.safety.provenance import runs_a_check
from forethought.state.ledger import ASIDE, Entry, fallback_key
from forethought.storage.ledger import StepLedger
from forethought.tools.calls import STOP_COMMAND, WRITERS, Call, Verdict


def judge_repeat(call: Call, entry: Entry, ledger: StepLedger, edit_comes_first: bool) -> Verdict | None:
    """An ask, if the call repeats an earlier round's effect. Within one plan a repeat is taken as meant."""
    if call.tool.effect == "read" or call.tool.is_subtask or call.is_builtin(STOP_COMMAND):
        return None
    this_run = ledger.entries.values()
    earlier = [*ledger.inherited, *(other for other in this_run if other.round < entry.round)]
    alike = (other for other in earlier if other.doubted or other.fingerprint == entry.fingerprint)
    tried = [other for other in alike if other.tool == entry.tool and other.effect and other.started_at]
    for other in tried:
        # Other arguments do not make it safe: a second payment may differ by a note.
        if other.doubted and other.status != "done":
            return Verdict("ask", "earlier-doubt", f'Step "{other.key}" may already have done this.')
    same = [other for other in tried if other.fingerprint == entry.fingerprint]
    if call.is_builtin("shell", *WRITERS):
        # The model has seen how its own ended. It has not seen those of a fork's source, another try or a sub-task.
        same = [other for other in same if not (other.is_own and ledger.entries.get(other.key) is other)]
    if not same:
        return None
    last = max(same, key=lambda other: other.started_at or 0)
    edited = edit_comes_first or any(
        other.effect == "write" and other.status == "done" and (other.ended_at or 0) > (last.started_at or 0)
        for other in this_run
    )
    if edited and runs_a_check(call):
        return None
    rule = "retried-effect" if last.round == ASIDE else "repeated-effect"
    return Verdict("ask", rule, f'It repeats step "{last.key}", which has already run.')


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
