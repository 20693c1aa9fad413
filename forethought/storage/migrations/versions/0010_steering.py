"""Keeps what a person types while a run is under way."""

from alembic import op
from sqlalchemy import Boolean, Column, inspect

from forethought.storage.columns import Json, Whole, Words

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    # MySQL commits a table by itself, so an upgrade that was cut short may have left it.
    if not inspect(op.get_bind()).has_table("steering"):
        op.create_table(
            "steering",
            Column("run_id", Words(32), primary_key=True),
            Column("number", Whole, primary_key=True, autoincrement=False),
            Column("thread_id", Words(200), nullable=False, index=True),
            Column("user", Words(200), nullable=False),
            Column("text", Words(), nullable=False),
            Column("masked", Json, nullable=False),
            Column("was_read", Boolean, nullable=False),
        )
