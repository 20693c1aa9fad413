"""Links a turn that is run again to its other tries."""

from alembic import op
from sqlalchemy import Column, inspect

from forethought.storage.columns import Real

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    # MySQL commits each change by itself, so an upgrade that was cut short may have left one.
    if "first_try" not in {column["name"] for column in inspect(op.get_bind()).get_columns("runs")}:
        op.add_column("runs", Column("first_try", Real))
    if "runs_by_first_try" not in {index["name"] for index in inspect(op.get_bind()).get_indexes("runs")}:
        op.create_index("runs_by_first_try", "runs", ["user", "first_try"])
