"""API keys, runs for workers, and columns for what queries had read from SQLite's JSON. Only SQLite had 0004."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("runs", sa.Column("dispatched", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("runs", sa.Column("usage", sa.JSON(), nullable=False, server_default="{}"))
    op.execute("UPDATE runs SET usage = coalesce(json_extract(body, '$.usage'), '{}')")
    op.add_column("ledger", sa.Column("tool", sa.Text(), nullable=False, server_default=""))
    op.execute("UPDATE ledger SET tool = json_extract(body, '$.tool')")
    op.create_index("runs_by_start", "runs", ["user", "started_at"])
    op.create_index("runs_for_workers", "runs", ["dispatched", "status"])
    op.create_index("events_by_user", "events", ["user", "position"])
    op.create_table(
        "api_keys",
        sa.Column("id", sa.String(16), primary_key=True),
        sa.Column("user", sa.String(200), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("digest", sa.String(64), nullable=False),
        sa.Column("created_at", sa.Float(), nullable=False),
    )
    op.create_table("moves", sa.Column("id", sa.String(32), primary_key=True), sa.Column("target", sa.Text()))
    op.create_table(
        "spending",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("user", sa.String(200), nullable=False),
        sa.Column("at", sa.Float(), nullable=False),
        sa.Column("tokens", sa.Integer(), nullable=False),
    )
    op.create_index("spending_by_user", "spending", ["user", "at"])
