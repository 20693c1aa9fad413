"""Copies a thread's turns to a new thread."""

from forethought.state.event import new_id
from forethought.state.ledger import abandon, results_of
from forethought.state.run import Run
from forethought.storage.ledger import StepLedger, read_entries
from forethought.storage.messages import copy_messages
from forethought.storage.runs import Runs
from forethought.storage.threads import Lease

_NOT_COPIED = {"dispatch": None, "request_digest": ""}


def copy_turns(runs: Runs, turns: list[Run], lease: Lease) -> Run:
    """Gives the last copy. It has every effect of the source on record, later ones too, and no approval."""
    run_ids = {turn.id: new_id() for turn in turns}
    for turn in turns:
        # A new run id gives the copy ledger rows of its own.
        place = {"id": run_ids[turn.id], "thread_id": lease.thread_id}
        guards = [rule for rule in turn.recipe.permissions if rule.action != "allow"]
        recipe = turn.recipe.model_copy(update={"yes": False, "permissions": guards, "parent": None, "schedule": ""})
        entries = {
            key: entry.change(approved=None, reply=None, copied=True)
            for key, entry in read_entries(lease.database, turn.id).items()
        }
        halt = turn.halt
        if halt and halt.resumable:
            # Only the source has the checkpoint to go on from, so the copy is over for good.
            entries |= {entry.key: entry for entry in abandon(turn.plan, entries, "It had not run before the fork.")}
            halt = None
        copy = turn.model_copy(update={**place, "recipe": recipe, "halt": halt, "hosted": False, **_NOT_COPIED})
        if turn.stored_answer:
            copy.stored_answer = runs.store_answer(lease, turn.answer or "", results_of(turn.plan, entries))
        runs.add(lease, copy)
        StepLedger(lease, copy.id).save_now(list(entries.values()), [])
        moved = {"thread_id": lease.thread_id, "run_id": copy.id}
        events = [event.model_copy(update=moved) for event in runs.events(turn.thread_id, turn.id)]
        runs.save(lease, None, events, copied=True)
    copy_messages(lease, turns[0].thread_id, run_ids)
    StepLedger(lease, copy.id).inherit(turns[0].thread_id)
    return copy
