"""Copies a thread's turns to a new thread, and makes the recipe that runs one of them again."""

from collections.abc import Mapping

from forethought.errors import InputError, faulty
from forethought.state.event import new_id
from forethought.state.ledger import Entry, abandon, results_of
from forethought.state.placeholders import placeholder_for
from forethought.state.recipe import Recipe, merged
from forethought.state.run import Run
from forethought.storage.ledger import StepLedger, read_entries
from forethought.storage.messages import copy_messages
from forethought.storage.runs import Runs
from forethought.storage.steering import Typed, copy_steering
from forethought.storage.threads import Lease

_NOT_COPIED = {"dispatch": None, "request_digest": ""}


def copy_turns(runs: Runs, turns: list[Run], lease: Lease) -> Run:
    """Gives the last copy. It has every effect of the source on record, later ones too, and no approval."""
    run_ids = {turn.id: new_id() for turn in turns}
    for turn in turns:
        # A new run id gives the copy ledger rows of its own.
        place: dict[str, object] = {"id": run_ids[turn.id], "thread_id": lease.thread_id}
        recipe = _unapproved(turn.recipe)
        entries = {
            key: entry.change(approved=None, reply=None, copied=True)
            for key, entry in read_entries(lease.database, turn.id).items()
        }
        halt = turn.halt
        if halt and halt.resumable:
            # Only the source has the checkpoint to go on from, so the copy is over for good.
            entries |= {entry.key: entry for entry in abandon(turn.plan, entries, "It had not run before the fork.")}
            halt = None
        place["abandoned"] = [run_ids[id] for id in turn.abandoned if id in run_ids]
        copy = turn.model_copy(update={**place, "recipe": recipe, "halt": halt, "hosted": False, **_NOT_COPIED})
        if turn.stored_answer:
            copy.stored_answer = runs.store_answer(lease, turn.answer or "", results_of(turn.plan, entries))
        runs.add(lease, copy)
        StepLedger(lease, copy.id).save_now(list(entries.values()), [])
        moved = {"thread_id": lease.thread_id, "run_id": copy.id}
        events = [event.model_copy(update=moved) for event in runs.events(turn.thread_id, turn.id)]
        runs.save(lease, None, events, copied=True)
    copy_messages(lease, turns[0].thread_id, run_ids)
    copy_steering(lease, run_ids)
    StepLedger(lease, copy.id).inherit(turns[0].thread_id)
    return copy


def again(run: Run, entries: Mapping[str, Entry], typed: list[Typed], caller: Recipe, request: str | None) -> Recipe:
    """It has its caller's tools and settings. With no `request`, it has all that the run was asked."""
    if run.recipe.parent:
        raise InputError(f'Thread "{run.thread_id}" is a sub-task. Run the turn of its parent again.')
    if run.recipe.workspace not in (None, caller.workspace):
        raise InputError(f"Turn {run.number} ran in the workspace {run.recipe.workspace}. Run it again from there.")
    if request is not None and run.recipe.plan:
        raise InputError(f"Turn {run.number} ran a fixed plan, so it has no request to change.")
    if request is not None and run.masked and "[masked]" in request:
        raise faulty(
            "request", "[masked] stands for text that was hidden from the model. Write that text, or leave it out."
        )
    if request is None:
        added = [] if run.recipe.plan else typed
        request = "\n\n".join([run.recipe.prompt, *(one.text for one in added)])
        for text in reversed([*run.masked, *(text for one in added for text in one.masked)]):
            request = request.replace(placeholder_for(text, run.mask_key), text)
    # A recipe file may have chosen its model and limits. It cannot have chosen the policy.
    of_file = {name: value for name, value in run.recipe.settings.items() if run.recipe.file and name != "policy"}
    # The new plan may have the very steps that a person has changed or taken out.
    was_overruled = any(row.is_edited or row.removed for row in entries.values())
    changes = {
        **caller.model_dump(include={"workspace", "tool_files", "mcp_configs", "builtins", "auto"}),
        "settings": merged(of_file, caller.settings),
        "prompt": request,
        "review": caller.review or run.recipe.review or was_overruled,
        "first_try": run.recipe.first_try or run.started_at,
    }
    recipe = _unapproved(run.recipe).model_copy(update=changes)
    # Whoever tries again does not want the same plan replayed.
    return recipe.with_settings({"learning": {"plans": False}})


def _unapproved(recipe: Recipe) -> Recipe:
    guards = [rule for rule in recipe.permissions if rule.action != "allow"]
    return recipe.model_copy(
        update={"yes": False, "auto": False, "permissions": guards, "parent": None, "schedule": ""}
    )
