"""The tables as they are now. A change here needs a migration, and a new `REVISION`."""

from sqlalchemy import JSON, Boolean, Column, Float, Index, Integer, LargeBinary, MetaData, String, Table, Text

REVISION = "0001"

metadata = MetaData()

threads = Table(
    "threads",
    metadata,
    Column("id", String(200), primary_key=True),
    Column("user", String(200), nullable=False),
    Column("title", Text, nullable=False),
    Column("forked_from", String(200)),
    Column("updated_at", Float, nullable=False),
    Column("epoch", Integer, nullable=False),
    Column("owner", JSON(none_as_null=True)),
    Column("heartbeat", Float),
    Index("threads_by_user", "user", "updated_at"),
)

runs = Table(
    "runs",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("thread_id", String(200), nullable=False),
    Column("user", String(200), nullable=False),
    Column("number", Integer, nullable=False),
    Column("parent_id", String(32)),
    Column("root_id", String(32), nullable=False),
    Column("status", String(20), nullable=False),
    Column("request", Text, nullable=False),
    Column("answer", Text),
    Column("started_at", Float, nullable=False),
    Column("cancel_requested", Boolean, nullable=False),
    Column("body", Text, nullable=False),
    Index("runs_by_thread", "thread_id", "number", unique=True),
)

ledger = Table(
    "ledger",
    metadata,
    Column("run_id", String(32), primary_key=True),
    Column("key", String(200), primary_key=True),
    Column("thread_id", String(200), nullable=False, index=True),
    Column("user", String(200), nullable=False),
    Column("status", String(20), nullable=False),
    Column("effect", String(20)),
    Column("body", Text, nullable=False),
)

events = Table(
    "events",
    metadata,
    Column("thread_id", String(200), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("user", String(200), nullable=False),
    Column("run_id", String(32), nullable=False, index=True),
    Column("type", String(40), nullable=False),
    Column("body", Text, nullable=False),
)

grants = Table(
    "grants",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("thread_id", String(200), nullable=False, index=True),
    Column("user", String(200), nullable=False),
    Column("body", Text, nullable=False),
)

edits = Table(
    "edits",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("thread_id", String(200), nullable=False, index=True),
    Column("user", String(200), nullable=False),
    Column("run_id", String(32), nullable=False),
    Column("path", Text, nullable=False),
    Column("before", LargeBinary),
    Column("after", LargeBinary, nullable=False),
)

# Each version of a file that holds untrusted text because the agent put it there, in whichever thread.
marked_files = Table(
    "marked_files",
    metadata,
    Column("path", String(2000), primary_key=True),
    Column("digest", String(64), primary_key=True),
)

episodes = Table(
    "episodes",
    metadata,
    Column("run_id", String(32), primary_key=True),
    Column("thread_id", String(200), nullable=False, index=True),
    Column("user", String(200), nullable=False),
    Column("at", Float, nullable=False),
    Column("request", Text, nullable=False),
    Column("answer", Text, nullable=False),
    Column("status", String(20), nullable=False),
    Column("tools", JSON, nullable=False),
    Column("marks", JSON, nullable=False),
)

feedback = Table(
    "feedback",
    metadata,
    Column("run_id", String(32), primary_key=True),
    Column("thread_id", String(200), nullable=False, index=True),
    Column("user", String(200), nullable=False),
    Column("turn", Integer, nullable=False),
    Column("rating", String(10)),
    Column("correction", Text, nullable=False),
    Column("at", Float, nullable=False),
)

# The fields that a tool with no result schema was last seen to give.
result_shapes = Table(
    "result_shapes",
    metadata,
    Column("user", String(200), primary_key=True),
    Column("tool", String(64), primary_key=True),
    Column("shape", JSON, nullable=False),
)
