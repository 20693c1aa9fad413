"""Recipes' grants, schedules, watchers and receivers. Events get a position among those of all threads."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    _number_the_events()
    op.create_index("runs_by_parent", "runs", ["parent_id"])
    op.create_index("runs_by_root", "runs", ["root_id"])
    op.create_index("runs_by_status", "runs", ["user", "status"])
    op.create_table(
        "recipe_grants",
        sa.Column("user", sa.String(200), primary_key=True),
        sa.Column("digest", sa.String(64), primary_key=True),
        sa.Column("file", sa.Text(), nullable=False),
        sa.Column("at", sa.Float(), nullable=False),
    )
    op.create_table(
        "schedules",
        sa.Column("user", sa.String(200), primary_key=True),
        sa.Column("name", sa.String(80), primary_key=True),
        sa.Column("next_due", sa.Float()),
        sa.Column("body", sa.Text(), nullable=False),
    )
    op.create_table(
        "firings",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("user", sa.String(200), nullable=False),
        sa.Column("schedule", sa.String(80), nullable=False),
        sa.Column("due", sa.Float(), nullable=False),
        sa.Column("status", sa.String(20), nullable=False),
        sa.Column("thread", sa.String(200), nullable=False),
        sa.Column("has_run", sa.Boolean(), nullable=False),
        sa.Column("tries", sa.Integer(), nullable=False),
        sa.Column("not_before", sa.Float(), nullable=False),
        sa.Column("token", sa.String(32), nullable=False),
        sa.Column("owner", sa.JSON()),
        sa.Column("heartbeat", sa.Float()),
        sa.Column("started_at", sa.Float()),
        sa.Column("ended_at", sa.Float()),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.Index("firings_by_schedule", "user", "schedule", "id"),
        sa.Index("firings_by_status", "user", "status", "schedule"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "workers",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("user", sa.String(200), nullable=False),
        sa.Column("owner", sa.JSON(), nullable=False),
        sa.Column("heartbeat", sa.Float(), nullable=False),
    )
    op.create_table(
        "watchers",
        sa.Column("user", sa.String(200), primary_key=True),
        sa.Column("name", sa.String(80), primary_key=True),
        sa.Column("body", sa.Text(), nullable=False),
    )
    op.create_table(
        "watched_files",
        sa.Column("user", sa.String(200), primary_key=True),
        sa.Column("watcher", sa.String(80), primary_key=True),
        sa.Column("path", sa.String(2000), primary_key=True),
    )
    op.create_table(
        "proposals",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("user", sa.String(200), nullable=False, index=True),
        sa.Column("body", sa.Text(), nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "receivers",
        sa.Column("user", sa.String(200), primary_key=True),
        sa.Column("name", sa.String(200), primary_key=True),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("not_before", sa.Float(), nullable=False),
        sa.Column("error", sa.Text(), nullable=False),
    )


def _number_the_events() -> None:
    op.drop_index("ix_events_run_id", "events")
    op.rename_table("events", "old_events")
    new = op.create_table(
        "events",
        sa.Column("position", sa.Integer(), primary_key=True),
        sa.Column("thread_id", sa.String(200), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("user", sa.String(200), nullable=False),
        sa.Column("run_id", sa.String(32), nullable=False, index=True),
        sa.Column("type", sa.String(40), nullable=False),
        sa.Column("at", sa.Float(), nullable=False),
        sa.Column("copied", sa.Boolean(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Index("events_by_thread", "thread_id", "number", unique=True),
        sqlite_autoincrement=True,
    )
    kept = ["thread_id", "number", "user", "run_id", "type", "body"]
    old = sa.table("old_events", *map(sa.column, kept))
    at = sa.type_coerce(old.c.body, sa.JSON)["at"].as_float()
    # A span is stored when it ends and dated from its start, so a thread's order is that of its numbers.
    latest = sa.func.max(at).over(partition_by=old.c.thread_id, order_by=old.c.number)
    rows = sa.select(*old.c, at, sa.false()).order_by(latest, old.c.number)
    op.execute(new.insert().from_select([*kept, "at", "copied"], rows))
    op.drop_table("old_events")
