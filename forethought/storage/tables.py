"""The tables as they are now. A change here needs a migration, and a new `REVISION`."""

from sqlalchemy import JSON, Boolean, Column, Float, Index, Integer, LargeBinary, MetaData, String, Table, Text

REVISION = "0004"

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
    Index("runs_by_parent", "parent_id"),
    Index("runs_by_root", "root_id"),
    Index("runs_by_status", "user", "status"),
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
    Column("position", Integer, primary_key=True),
    Column("thread_id", String(200), nullable=False),
    Column("number", Integer, nullable=False),
    Column("user", String(200), nullable=False),
    Column("run_id", String(32), nullable=False, index=True),
    Column("type", String(40), nullable=False),
    Column("at", Float, nullable=False),
    # A fork's copy is no news to a subscriber.
    Column("copied", Boolean, nullable=False),
    Column("body", Text, nullable=False),
    Index("events_by_thread", "thread_id", "number", unique=True),
    # A subscriber may still hold the position of a deleted event.
    sqlite_autoincrement=True,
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

memories = Table(
    "memories",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("user", String(200), nullable=False),
    Column("kind", String(20), nullable=False),
    Column("shelf", String(20), nullable=False),
    Column("slot", String(32), nullable=False),
    Column("current", Boolean, nullable=False),
    Column("text", Text, nullable=False),
    Column("detail", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("relation", Text, nullable=False),
    Column("object", Text, nullable=False),
    Column("subject_key", String(200), nullable=False),
    Column("object_key", String(200), nullable=False),
    Column("source", String(200), nullable=False),
    Column("thread_id", String(200)),
    Column("run_id", String(32)),
    Column("at", Float, nullable=False),
    Column("confidence", Float, nullable=False),
    Column("marks", JSON, nullable=False),
    *(
        Index(f"memories_by_{by}", "user", by)
        for by in ("kind", "shelf", "slot", "run_id", "subject_key", "object_key")
    ),
    # An index may still hold the id of a deleted memory.
    sqlite_autoincrement=True,
)

memory_changes = Table(
    "memory_changes",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("user", String(200), nullable=False),
    Column("shelf", String(20), nullable=False),
    Column("memory_id", Integer, nullable=False),
    Column("at", Float, nullable=False),
    Index("memory_changes_by_shelf", "user", "shelf", "number"),
)

summaries = Table(
    "summaries",
    metadata,
    Column("thread_id", String(200), primary_key=True),
    Column("user", String(200), nullable=False),
    Column("last_turn", Integer, nullable=False),
    Column("text", Text, nullable=False),
    Column("marks", JSON, nullable=False),
)

preferences = Table(
    "preferences",
    metadata,
    Column("user", String(200), primary_key=True),
    Column("name", String(60), primary_key=True),
    Column("value", Text, nullable=False),
)

gaps = Table(
    "gaps",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("user", String(200), nullable=False, index=True),
    Column("request", Text, nullable=False),
    Column("kind", String(30), nullable=False),
    Column("detail", Text, nullable=False),
    Column("thread_id", String(200), nullable=False),
    Column("run_id", String(32), nullable=False),
    Column("turn", Integer, nullable=False),
    Column("at", Float, nullable=False),
    Column("closed_by", String(32)),
    sqlite_autoincrement=True,
)

plan_templates = Table(
    "plan_templates",
    metadata,
    Column("user", String(200), primary_key=True),
    Column("id", String(16), primary_key=True),
    Column("thread_id", String(200), nullable=False),
    Column("run_id", String(32), nullable=False),
    Column("request", Text, nullable=False),
    Column("used_at", Float, nullable=False),
    Column("uses", Integer, nullable=False),
    Column("retired", Text),
    Column("body", Text, nullable=False),
)

# How each run ended, and what learning had a hand in.
outcomes = Table(
    "outcomes",
    metadata,
    Column("run_id", String(32), primary_key=True),
    Column("thread_id", String(200), nullable=False),
    Column("user", String(200), nullable=False),
    Column("at", Float, nullable=False),
    Column("succeeded", Boolean, nullable=False),
    Column("tokens", Integer, nullable=False),
    Column("template_id", String(16)),
    Column("reused", Boolean, nullable=False),
    Column("variants", JSON, nullable=False),
    Index("outcomes_by_user", "user", "at"),
)

tool_calls = Table(
    "tool_calls",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("user", String(200), nullable=False),
    Column("thread_id", String(200), nullable=False),
    Column("run_id", String(32), nullable=False),
    Column("tool", String(200), nullable=False),
    Column("succeeded", Boolean, nullable=False),
    Column("seconds", Float, nullable=False),
    # The values that its tunable parameters had.
    Column("tuned", JSON, nullable=False),
    Index("tool_calls_by_tool", "user", "tool"),
)

prompt_variants = Table(
    "prompt_variants",
    metadata,
    Column("user", String(200), primary_key=True),
    Column("name", String(60), primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("prompt", String(20), nullable=False),
    Column("text", Text, nullable=False),
    Column("status", String(20), nullable=False),
    Column("pinned", Boolean, nullable=False),
)

operations = Table(
    "operations",
    metadata,
    Column("user", String(200), primary_key=True),
    Column("name", String(64), primary_key=True),
    Column("api", String(64), nullable=False),
    Column("registry", JSON, nullable=False),
    Column("operation", JSON, nullable=False),
    Column("version", String(32), nullable=False),
    Column("approved", String(32)),
    Column("relevance", Integer),
)

recipe_grants = Table(
    "recipe_grants",
    metadata,
    Column("user", String(200), primary_key=True),
    # Of the file's version and the permissions as they were shown.
    Column("digest", String(64), primary_key=True),
    Column("file", Text, nullable=False),
    Column("at", Float, nullable=False),
)

schedules = Table(
    "schedules",
    metadata,
    Column("user", String(200), primary_key=True),
    Column("name", String(80), primary_key=True),
    # None while it is paused.
    Column("next_due", Float),
    Column("body", Text, nullable=False),
)

# One row for each time that a schedule was due. It is the schedule's history, and the workers' queue.
firings = Table(
    "firings",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("user", String(200), nullable=False),
    Column("schedule", String(80), nullable=False),
    Column("due", Float, nullable=False),
    Column("status", String(20), nullable=False),
    Column("thread", String(200), nullable=False),
    Column("has_run", Boolean, nullable=False),
    Column("tries", Integer, nullable=False),
    Column("not_before", Float, nullable=False),
    Column("token", String(32), nullable=False),
    Column("owner", JSON),
    Column("heartbeat", Float),
    Column("started_at", Float),
    Column("ended_at", Float),
    Column("detail", Text, nullable=False),
    Index("firings_by_schedule", "user", "schedule", "id"),
    Index("firings_by_status", "user", "status", "schedule"),
    sqlite_autoincrement=True,
)

workers = Table(
    "workers",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("user", String(200), nullable=False),
    Column("owner", JSON, nullable=False),
    Column("heartbeat", Float, nullable=False),
)

watchers = Table(
    "watchers",
    metadata,
    Column("user", String(200), primary_key=True),
    Column("name", String(80), primary_key=True),
    Column("body", Text, nullable=False),
)

# The files that are no longer new to a watcher.
watched_files = Table(
    "watched_files",
    metadata,
    Column("user", String(200), primary_key=True),
    Column("watcher", String(80), primary_key=True),
    Column("path", String(2000), primary_key=True),
)

proposals = Table(
    "proposals",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("user", String(200), nullable=False, index=True),
    Column("body", Text, nullable=False),
    sqlite_autoincrement=True,
)

# How far each webhook and notification has got through the journal.
receivers = Table(
    "receivers",
    metadata,
    Column("user", String(200), primary_key=True),
    Column("name", String(200), primary_key=True),
    Column("position", Integer, nullable=False),
    Column("failures", Integer, nullable=False),
    # Until then it is pausing after a failure, or another process is delivering to it.
    Column("not_before", Float, nullable=False),
    Column("error", Text, nullable=False),
)
