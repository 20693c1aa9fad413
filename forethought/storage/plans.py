"""A long plan's earlier steps are stored once, in parts, so that a round's saves do not grow with the run."""

from typing import TypeVar

from sqlalchemy import Connection, bindparam, select

from forethought.state.plan import Plan
from forethought.state.run import Run
from forethought.storage.tables import value_uses
from forethought.storage.threads import Lease
from forethought.storage.values import ValueWriter, with_parts

PART_STEPS = 16

Planned = TypeVar("Planned", Plan, Run)

_KEPT = select(value_uses.c.digest).where(
    value_uses.c.thread_id == bindparam("thread"), value_uses.c.digest == bindparam("digest")
)


def dump_planned(record: Planned, connection: Connection, lease: Lease) -> str:
    """As `ValueWriter.dump`, and `ValueReader.load` reads it."""
    plan, values = record if isinstance(record, Plan) else record.plan, ValueWriter(connection, lease.row_values)
    # The latest round may still be sent back or changed.
    count = (len(plan.steps) - len(plan.latest_steps)) // PART_STEPS
    if not count:
        return values.dump(record)
    parts = [plan.steps[place * PART_STEPS : (place + 1) * PART_STEPS] for place in range(count)]
    known = lease.plan_parts
    del known[next((place for place, (steps, _) in enumerate(known) if [steps] != parts[place : place + 1]), count) :]
    # The transaction that stored the last of them may have been rolled back.
    if known and not connection.scalar(_KEPT, {"thread": lease.thread_id, "digest": known[-1][1]}):
        known.clear()
    known += [(steps, values.keep(values.dump(Plan(steps=steps)).encode())) for steps in parts[len(known) :]]
    rest = plan.model_copy(update={"steps": plan.steps[count * PART_STEPS :]})
    small = rest if isinstance(record, Plan) else record.model_copy(update={"plan": rest})
    return with_parts(values.dump(small), [digest for _, digest in known])
