"""The operations of imported APIs."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "operations",
        sa.Column("user", sa.String(length=200), primary_key=True),
        sa.Column("name", sa.String(length=64), primary_key=True),
        sa.Column("api", sa.String(length=64), nullable=False),
        sa.Column("registry", sa.JSON(), nullable=False),
        sa.Column("operation", sa.JSON(), nullable=False),
        sa.Column("version", sa.String(length=32), nullable=False),
        sa.Column("approved", sa.String(length=32), nullable=True),
        sa.Column("relevance", sa.Integer(), nullable=True),
    )
