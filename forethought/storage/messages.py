"""A thread's transcript. Each message names its parent, so a head is all that it takes to name a branch."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, Select, bindparam, func, insert, select

from forethought.state.transcript import Message
from forethought.storage.database import Database
from forethought.storage.tables import messages, runs
from forethought.storage.threads import Lease
from forethought.storage.values import ValueReader, ValueWriter

# Built once, since that costs more than running them.
_OF_THREAD = messages.c.thread_id == bindparam("thread")
_LAST_NUMBER = select(func.max(messages.c.number)).where(_OF_THREAD)
_LATEST = (
    select(messages.c.body, messages.c.user)
    .where(_OF_THREAD, messages.c.turn < bindparam("before"))
    .order_by(messages.c.turn.desc(), messages.c.number.desc())
    .limit(1)
)
_ONE = select(messages.c.body, messages.c.user).where(_OF_THREAD, messages.c.id == bindparam("id"))
_TURNS = select(messages.c.body, messages.c.user).where(
    _OF_THREAD, messages.c.turn.between(bindparam("first"), bindparam("last"))
)


def latest_message(database: Database, thread_id: str, before: int, without: Collection[str] = ()) -> Message | None:
    """The last that was written in a turn before that one, and not by one of those runs."""
    left_out = select(runs.c.number).where(runs.c.id.in_(without)) if without else None
    query = _LATEST if left_out is None else _LATEST.where(messages.c.turn.not_in(left_out))
    with database.read() as connection:
        return next(iter(_messages_in(connection, query, thread=thread_id, before=before)), None)


def read_branch(database: Database, thread_id: str, head: str) -> list[Message]:
    """The messages that lead to the head, back to the first turn that is still in view."""
    with database.read() as connection:
        if not (branch := _messages_in(connection, _ONE, thread=thread_id, id=head)):
            return []
        turns = _messages_in(connection, _TURNS, thread=thread_id, first=branch[0].since, last=branch[0].turn)
    by_id = {message.id: message for message in turns}
    while parent := by_id.get(branch[-1].parent_id):
        branch.append(parent)
    return branch[::-1]


def reply_to(database: Database, thread_id: str, head: str) -> Message | None:
    """The reply that followed that message, if one was taken."""
    with database.read() as connection:
        if not (last := _messages_in(connection, _ONE, thread=thread_id, id=head)):
            return None
        found = _messages_in(connection, _TURNS, thread=thread_id, first=last[0].turn, last=last[0].turn)
    return next((one for one in found if one.parent_id == head and one.role == "assistant" and one.model), None)


def _messages_in(connection: Connection, query: Select[str, str], **parameters: Any) -> list[Message]:
    return [
        ValueReader(connection, user).load(Message, body) for body, user in connection.execute(query, parameters).all()
    ]


def append_messages(lease: Lease, new: list[Message]) -> None:
    """With the thread's next write, so that a reply is stored together with the checkpoint that names it."""
    lease.defer(lambda connection, _: _insert(connection, lease, new), None)


def copy_messages(lease: Lease, source: str, run_ids: dict[str, str]) -> None:
    """Those of the source thread's runs, for the copies of these runs. They keep their ids, so a head still holds."""
    query = select(messages.c.body, messages.c.user).where(messages.c.thread_id == source).order_by(messages.c.number)
    with lease.write() as connection:
        found = _messages_in(connection, query)
        copies = [one.model_copy(update={"run_id": run_ids[one.run_id]}) for one in found if one.run_id in run_ids]
        _insert(connection, lease, copies)


def _insert(connection: Connection, lease: Lease, new: list[Message]) -> None:
    last = connection.scalar(_LAST_NUMBER, {"thread": lease.thread_id}) or 0
    rows = [
        {**lease.row_values, "number": number, "id": one.id, "turn": one.turn}
        | {"body": ValueWriter(connection, lease.row_values).dump(one)}
        for number, one in enumerate(new, last + 1)
    ]
    if rows:
        connection.execute(insert(messages), rows)
