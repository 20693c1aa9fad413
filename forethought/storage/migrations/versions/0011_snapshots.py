"""Records what snapshots find, and when calls may have written untrusted text."""

from alembic import op
from sqlalchemy import Boolean, Column, Index, inspect

from forethought.storage.columns import Real, Words

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    # MySQL commits each change by itself, so an upgrade that was cut short may have made one.
    found = inspect(op.get_bind())
    if "report" not in {column["name"] for column in found.get_columns("edits")}:
        op.add_column("edits", Column("report", Words()))
    if not found.has_table("marked_periods"):
        op.create_table(
            "marked_periods",
            Column("id", Words(32), primary_key=True),
            Column("workspace", Words(), nullable=False),
            Column("started_at", Real, nullable=False),
            Column("ended_at", Real, nullable=False),
            Column("is_recorded", Boolean, nullable=False),
            Index("marked_periods_by_time", "ended_at", "started_at"),
        )
