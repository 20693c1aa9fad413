"""Adds the transcript, and ties what was remembered and learned to its workspace.

A turn without messages gets them when a model next reads its thread, as a plan file's turn does.
"""

import json

from alembic import op
from sqlalchemy import Column, Index, inspect, text

from forethought.storage.columns import Whole, Words

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    connection = op.get_bind()
    # MySQL commits each of these by itself, so an upgrade that was cut short has left some.
    if not inspect(connection).has_table("messages"):
        op.create_table(
            "messages",
            Column("thread_id", Words(200), primary_key=True),
            Column("number", Whole, primary_key=True, autoincrement=False),
            Column("id", Words(32), nullable=False),
            Column("user", Words(200), nullable=False),
            Column("turn", Whole, nullable=False),
            Column("body", Words(), nullable=False),
            Index("messages_by_id", "thread_id", "id"),
            Index("messages_by_turn", "thread_id", "turn", "number"),
        )
    # What users have said of themselves, or added by hand, holds everywhere.
    for table, condition in (("memories", "subject_key <> 'user'"), ("plan_templates", "1 = 1")):
        if "workspace" not in {column["name"] for column in inspect(connection).get_columns(table)}:
            op.add_column(table, Column("workspace", Words()))
        places = text(f"SELECT id, body FROM runs WHERE id IN (SELECT run_id FROM {table})")
        rows = [
            {"run": run, "workspace": json.loads(body)["recipe"].get("workspace")}
            for run, body in connection.execute(places)
        ]
        if rows:
            _update(table, condition, rows)


def _update(table: str, condition: str, rows: list[dict[str, str]]) -> None:
    # With the user, the index of memories by run can serve.
    user = op.get_bind().dialect.identifier_preparer.quote("user")
    where = f"{user} = (SELECT runs.{user} FROM runs WHERE runs.id = :run) AND run_id = :run AND {condition}"
    op.get_bind().execute(text(f"UPDATE {table} SET workspace = :workspace WHERE {where}"), rows)
