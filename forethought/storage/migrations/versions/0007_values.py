"""Stores each version of an edited file once, and lets the threads of later scheduled runs expire.

Results that are in the ledger's rows already stay there, and are read as they are.
"""

import hashlib
import json
import zlib

from alembic import op
from sqlalchemy import Column, Index, MetaData, Table, insert, inspect, select, update

from forethought.storage.columns import Bytes, Real, Words

revision = "0007"
down_revision = "0006"

_DEFAULT_RETRIES = 2


def upgrade() -> None:
    connection = op.get_bind()
    # MySQL commits each of these by itself, so an upgrade that was cut short has left some.
    if not inspect(connection).has_table("stored_values"):
        op.create_table(
            "stored_values",
            Column("user", Words(200), primary_key=True),
            Column("digest", Words(64), primary_key=True),
            Column("content", Bytes, nullable=False),
        )
    if not inspect(connection).has_table("value_uses"):
        op.create_table(
            "value_uses",
            Column("thread_id", Words(200), primary_key=True),
            Column("digest", Words(64), primary_key=True),
            Column("user", Words(200), nullable=False),
            Index("value_uses_by_digest", "user", "digest"),
        )
    if not inspect(connection).has_table("late_outcomes"):
        op.create_table(
            "late_outcomes",
            Column("user", Words(200), primary_key=True),
            Column("call_id", Words(32), primary_key=True),
            Column("thread_id", Words(200), nullable=False, index=True),
            Column("body", Words(), nullable=False),
        )
    if "expires_at" not in _table("threads").c:
        op.add_column("threads", Column("expires_at", Real))
    for name in (name for name in ("before_digest", "after_digest") if name not in _table("edits").c):
        op.add_column("edits", Column(name, Words(64)))
    if "before" in _table("edits").c:
        _move_versions()
    for name in (name for name in ("before", "after") if name in _table("edits").c):
        op.drop_column("edits", name)
    _note_chosen_retries()


def _table(name: str) -> Table:
    return Table(name, MetaData(), autoload_with=op.get_bind())


def _move_versions() -> None:
    connection, edits, values, uses = op.get_bind(), *map(_table, ("edits", "stored_values", "value_uses"))

    def keep(user: str, thread_id: str, data: bytes) -> str:
        own = {"user": user, "digest": hashlib.sha256(data).hexdigest()}
        if not connection.scalar(select(values.c.digest).filter_by(**own)):
            connection.execute(insert(values), {**own, "content": zlib.compress(data, 1)})
        if not connection.scalar(select(uses.c.digest).filter_by(**own, thread_id=thread_id)):
            connection.execute(insert(uses), {**own, "thread_id": thread_id})
        return own["digest"]

    # A row at a time, since each may hold 100 MB.
    for id in connection.scalars(select(edits.c.id).where(edits.c.after_digest.is_(None))).all():
        row = connection.execute(select(edits).filter_by(id=id)).one()
        before = None if row.before is None else keep(row.user, row.thread_id, row.before)
        moved = {"before_digest": before, "after_digest": keep(row.user, row.thread_id, row.after)}
        connection.execute(update(edits).filter_by(id=id).values(before=None, after=b"", **moved))


def _note_chosen_retries() -> None:
    """Only a number that is not the default shows that the user has asked for retries."""
    connection, schedules = op.get_bind(), _table("schedules")
    for row in connection.execute(select(schedules)).all():
        if (body := json.loads(row.body)).get("retries", _DEFAULT_RETRIES) != _DEFAULT_RETRIES:
            chosen = json.dumps(body | {"retries_effects": True})
            connection.execute(update(schedules).filter_by(user=row.user, name=row.name).values(body=chosen))
