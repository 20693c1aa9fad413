"""Keeps the figures of deleted threads' runs."""

from alembic import op
from sqlalchemy import Column, Index, inspect

from forethought.storage.columns import Json, Real, Words

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    # MySQL commits a table by itself, so an upgrade that was cut short may have left it.
    if not inspect(op.get_bind()).has_table("deleted_runs"):
        op.create_table(
            "deleted_runs",
            Column("id", Words(32), primary_key=True),
            Column("user", Words(200), nullable=False),
            Column("started_at", Real, nullable=False),
            Column("figures", Json, nullable=False),
            Index("deleted_runs_by_start", "user", "started_at"),
        )
