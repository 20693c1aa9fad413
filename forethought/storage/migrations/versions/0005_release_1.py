"""The tables of release 1, from which later migrations start."""

revision = "0005"
down_revision = None


def upgrade() -> None:
    """A new database is made from `tables`, and stamped."""
