"""The tables as they are now. A change here needs a migration, and a new `REVISION`."""

from sqlalchemy import Boolean, Column, Index, MetaData, Table

from forethought.storage.columns import Bytes, Json, Real, Whole, Words

REVISION = "0011"

metadata = MetaData()

threads = Table(
    "threads",
    metadata,
    Column("id", Words(200), primary_key=True),
    Column("user", Words(200), nullable=False),
    Column("title", Words(), nullable=False),
    Column("forked_from", Words(200)),
    Column("updated_at", Real, nullable=False),
    Column("epoch", Whole, nullable=False),
    Column("owner", Json(none_as_null=True)),
    Column("heartbeat", Real),
    # For a scheduled run's thread that nobody has made their own.
    Column("expires_at", Real),
    Index("threads_by_user", "user", "updated_at"),
)

runs = Table(
    "runs",
    metadata,
    Column("id", Words(32), primary_key=True),
    Column("thread_id", Words(200), nullable=False),
    Column("user", Words(200), nullable=False),
    Column("number", Whole, nullable=False),
    Column("parent_id", Words(32)),
    Column("root_id", Words(32), nullable=False),
    Column("status", Words(20), nullable=False),
    Column("request", Words(), nullable=False),
    Column("answer", Words()),
    Column("started_at", Real, nullable=False),
    Column("cancel_requested", Boolean, nullable=False),
    Column("dispatched", Boolean, nullable=False),
    Column("usage", Json, nullable=False),
    Column("body", Words(), nullable=False),
    Column("first_try", Real),
    Index("runs_by_first_try", "user", "first_try"),
    Index("runs_by_thread", "thread_id", "number", unique=True),
    Index("runs_by_parent", "parent_id"),
    Index("runs_by_root", "root_id"),
    Index("runs_by_status", "user", "status"),
    Index("runs_by_start", "user", "started_at"),
    Index("runs_for_workers", "dispatched", "status"),
)

# What the statistics need of the runs of deleted threads. It holds nothing that was said.
deleted_runs = Table(
    "deleted_runs",
    metadata,
    Column("id", Words(32), primary_key=True),
    Column("user", Words(200), nullable=False),
    Column("started_at", Real, nullable=False),
    Column("figures", Json, nullable=False),
    Index("deleted_runs_by_start", "user", "started_at"),
)

ledger = Table(
    "ledger",
    metadata,
    Column("run_id", Words(32), primary_key=True),
    Column("key", Words(480), primary_key=True),
    Column("thread_id", Words(200), nullable=False, index=True),
    Column("user", Words(200), nullable=False),
    Column("status", Words(20), nullable=False),
    Column("effect", Words(20)),
    Column("tool", Words(), nullable=False),
    Column("body", Words(), nullable=False),
)

messages = Table(
    "messages",
    metadata,
    Column("thread_id", Words(200), primary_key=True),
    Column("number", Whole, primary_key=True, autoincrement=False),
    Column("id", Words(32), nullable=False),
    Column("user", Words(200), nullable=False),
    Column("turn", Whole, nullable=False),
    Column("body", Words(), nullable=False),
    Index("messages_by_id", "thread_id", "id"),
    Index("messages_by_turn", "thread_id", "turn", "number"),
)

events = Table(
    "events",
    metadata,
    Column("position", Whole, primary_key=True),
    Column("thread_id", Words(200), nullable=False),
    Column("number", Whole, nullable=False),
    Column("user", Words(200), nullable=False),
    Column("run_id", Words(32), nullable=False, index=True),
    Column("type", Words(40), nullable=False),
    Column("at", Real, nullable=False),
    # A fork's copy is no news to a subscriber.
    Column("copied", Boolean, nullable=False),
    Column("body", Words(), nullable=False),
    Index("events_by_thread", "thread_id", "number", unique=True),
    Index("events_by_user", "user", "position"),
    # A subscriber may still hold the position of a deleted event.
    sqlite_autoincrement=True,
)

steering = Table(
    "steering",
    metadata,
    Column("run_id", Words(32), primary_key=True),
    Column("number", Whole, primary_key=True, autoincrement=False),
    Column("thread_id", Words(200), nullable=False, index=True),
    Column("user", Words(200), nullable=False),
    Column("text", Words(), nullable=False),
    Column("masked", Json, nullable=False),
    Column("was_read", Boolean, nullable=False),
)

grants = Table(
    "grants",
    metadata,
    Column("id", Whole, primary_key=True),
    Column("thread_id", Words(200), nullable=False, index=True),
    Column("user", Words(200), nullable=False),
    Column("body", Words(), nullable=False),
)

edits = Table(
    "edits",
    metadata,
    Column("id", Whole, primary_key=True),
    Column("thread_id", Words(200), nullable=False, index=True),
    Column("user", Words(200), nullable=False),
    Column("run_id", Words(32), nullable=False),
    Column("path", Words(), nullable=False),
    # Of stored values. A file that was created has no version before.
    Column("before_digest", Words(64)),
    Column("after_digest", Words(64)),
    # In place of those, what snapshots have found. The path is then the workspace's.
    Column("report", Words()),
)

stored_values = Table(
    "stored_values",
    metadata,
    Column("user", Words(200), primary_key=True),
    Column("digest", Words(64), primary_key=True),
    Column("content", Bytes, nullable=False),
)

value_uses = Table(
    "value_uses",
    metadata,
    Column("thread_id", Words(200), primary_key=True),
    Column("digest", Words(64), primary_key=True),
    Column("user", Words(200), nullable=False),
    Index("value_uses_by_digest", "user", "digest"),
)

# How a call ended that its run had stopped waiting for. The ledger is for a thread's owner alone to write.
late_outcomes = Table(
    "late_outcomes",
    metadata,
    Column("user", Words(200), primary_key=True),
    Column("call_id", Words(32), primary_key=True),
    Column("thread_id", Words(200), nullable=False, index=True),
    Column("body", Words(), nullable=False),
)

# Each version of a file that holds untrusted text because the agent put it there, in whichever thread.
marked_files = Table(
    "marked_files",
    metadata,
    Column("path", Words(2000), primary_key=True),
    Column("digest", Words(64), primary_key=True),
)

# When a call may have been writing untrusted text to a workspace, in whichever thread.
marked_periods = Table(
    "marked_periods",
    metadata,
    Column("id", Words(32), primary_key=True),
    Column("workspace", Words(), nullable=False),
    Column("started_at", Real, nullable=False),
    Column("ended_at", Real, nullable=False),
    # Whether the files that snapshots have are in `marked_files`.
    Column("is_recorded", Boolean, nullable=False),
    Index("marked_periods_by_time", "ended_at", "started_at"),
)

feedback = Table(
    "feedback",
    metadata,
    Column("run_id", Words(32), primary_key=True),
    Column("thread_id", Words(200), nullable=False, index=True),
    Column("user", Words(200), nullable=False),
    Column("turn", Whole, nullable=False),
    Column("rating", Words(10)),
    Column("correction", Words(), nullable=False),
    Column("at", Real, nullable=False),
)

# The fields that a tool with no result schema was last seen to give.
result_shapes = Table(
    "result_shapes",
    metadata,
    Column("user", Words(200), primary_key=True),
    Column("tool", Words(64), primary_key=True),
    Column("shape", Json, nullable=False),
)

memories = Table(
    "memories",
    metadata,
    Column("id", Whole, primary_key=True),
    Column("user", Words(200), nullable=False),
    Column("kind", Words(20), nullable=False),
    Column("shelf", Words(20), nullable=False),
    Column("slot", Words(32), nullable=False),
    Column("current", Boolean, nullable=False),
    Column("text", Words(), nullable=False),
    Column("detail", Words(), nullable=False),
    Column("subject", Words(), nullable=False),
    Column("relation", Words(), nullable=False),
    Column("object", Words(), nullable=False),
    Column("subject_key", Words(200), nullable=False),
    Column("object_key", Words(200), nullable=False),
    Column("source", Words(), nullable=False),
    Column("thread_id", Words(200)),
    Column("run_id", Words(32)),
    Column("at", Real, nullable=False),
    Column("confidence", Real, nullable=False),
    Column("marks", Json, nullable=False),
    Column("workspace", Words()),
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
    Column("number", Whole, primary_key=True),
    Column("user", Words(200), nullable=False),
    Column("shelf", Words(20), nullable=False),
    Column("memory_id", Whole, nullable=False),
    Column("at", Real, nullable=False),
    Index("memory_changes_by_shelf", "user", "shelf", "number"),
)

summaries = Table(
    "summaries",
    metadata,
    Column("thread_id", Words(200), primary_key=True),
    Column("user", Words(200), nullable=False),
    Column("last_turn", Whole, nullable=False),
    Column("text", Words(), nullable=False),
    Column("marks", Json, nullable=False),
)

preferences = Table(
    "preferences",
    metadata,
    Column("user", Words(200), primary_key=True),
    Column("name", Words(60), primary_key=True),
    Column("value", Words(), nullable=False),
)

gaps = Table(
    "gaps",
    metadata,
    Column("id", Whole, primary_key=True),
    Column("user", Words(200), nullable=False, index=True),
    Column("request", Words(), nullable=False),
    Column("kind", Words(30), nullable=False),
    Column("detail", Words(), nullable=False),
    Column("thread_id", Words(200), nullable=False),
    Column("run_id", Words(32), nullable=False),
    Column("turn", Whole, nullable=False),
    Column("at", Real, nullable=False),
    Column("closed_by", Words(32)),
    sqlite_autoincrement=True,
)

plan_templates = Table(
    "plan_templates",
    metadata,
    Column("user", Words(200), primary_key=True),
    Column("id", Words(16), primary_key=True),
    Column("thread_id", Words(200), nullable=False),
    Column("run_id", Words(32), nullable=False),
    Column("request", Words(), nullable=False),
    Column("used_at", Real, nullable=False),
    Column("uses", Whole, nullable=False),
    Column("retired", Words()),
    Column("body", Words(), nullable=False),
    Column("workspace", Words()),
)

# How each run ended, and what learning had a hand in.
outcomes = Table(
    "outcomes",
    metadata,
    Column("run_id", Words(32), primary_key=True),
    Column("thread_id", Words(200), nullable=False),
    Column("user", Words(200), nullable=False),
    Column("at", Real, nullable=False),
    Column("succeeded", Boolean, nullable=False),
    Column("tokens", Whole, nullable=False),
    Column("template_id", Words(16)),
    Column("reused", Boolean, nullable=False),
    Column("variants", Json, nullable=False),
    Index("outcomes_by_user", "user", "at"),
)

tool_calls = Table(
    "tool_calls",
    metadata,
    Column("id", Whole, primary_key=True),
    Column("user", Words(200), nullable=False),
    Column("thread_id", Words(200), nullable=False),
    Column("run_id", Words(32), nullable=False),
    Column("tool", Words(200), nullable=False),
    Column("succeeded", Boolean, nullable=False),
    Column("seconds", Real, nullable=False),
    # The values that its tunable parameters had.
    Column("tuned", Json, nullable=False),
    Index("tool_calls_by_tool", "user", "tool"),
)

prompt_variants = Table(
    "prompt_variants",
    metadata,
    Column("user", Words(200), primary_key=True),
    Column("name", Words(60), primary_key=True),
    Column("version", Whole, primary_key=True),
    Column("prompt", Words(20), nullable=False),
    Column("text", Words(), nullable=False),
    Column("status", Words(20), nullable=False),
    Column("pinned", Boolean, nullable=False),
)

operations = Table(
    "operations",
    metadata,
    Column("user", Words(200), primary_key=True),
    Column("name", Words(64), primary_key=True),
    Column("api", Words(64), nullable=False),
    Column("registry", Json, nullable=False),
    Column("operation", Json, nullable=False),
    Column("version", Words(32), nullable=False),
    Column("approved", Words(32)),
    Column("relevance", Whole),
)

recipe_grants = Table(
    "recipe_grants",
    metadata,
    Column("user", Words(200), primary_key=True),
    # Of the file's version and the permissions as they were shown.
    Column("digest", Words(64), primary_key=True),
    Column("file", Words(), nullable=False),
    Column("at", Real, nullable=False),
)

schedules = Table(
    "schedules",
    metadata,
    Column("user", Words(200), primary_key=True),
    Column("name", Words(80), primary_key=True),
    # None while it is paused.
    Column("next_due", Real),
    Column("body", Words(), nullable=False),
)

# One row for each time that a schedule was due. It is the schedule's history, and the workers' queue.
firings = Table(
    "firings",
    metadata,
    Column("id", Whole, primary_key=True),
    Column("user", Words(200), nullable=False),
    Column("schedule", Words(80), nullable=False),
    Column("due", Real, nullable=False),
    Column("status", Words(20), nullable=False),
    Column("thread", Words(200), nullable=False),
    Column("has_run", Boolean, nullable=False),
    Column("tries", Whole, nullable=False),
    Column("not_before", Real, nullable=False),
    Column("token", Words(32), nullable=False),
    Column("owner", Json),
    Column("heartbeat", Real),
    Column("started_at", Real),
    Column("ended_at", Real),
    Column("detail", Words(), nullable=False),
    Index("firings_by_schedule", "user", "schedule", "id"),
    Index("firings_by_status", "user", "status", "schedule"),
    sqlite_autoincrement=True,
)

workers = Table(
    "workers",
    metadata,
    Column("id", Words(32), primary_key=True),
    Column("user", Words(200), nullable=False),
    Column("owner", Json, nullable=False),
    Column("heartbeat", Real, nullable=False),
)

watchers = Table(
    "watchers",
    metadata,
    Column("user", Words(200), primary_key=True),
    Column("name", Words(80), primary_key=True),
    Column("body", Words(), nullable=False),
)

# The files that are no longer new to a watcher.
watched_files = Table(
    "watched_files",
    metadata,
    Column("user", Words(200), primary_key=True),
    Column("watcher", Words(80), primary_key=True),
    Column("path", Words(2000), primary_key=True),
)

proposals = Table(
    "proposals",
    metadata,
    Column("id", Whole, primary_key=True),
    Column("user", Words(200), nullable=False, index=True),
    Column("body", Words(), nullable=False),
    sqlite_autoincrement=True,
)

# How far each webhook and notification has got through the journal.
receivers = Table(
    "receivers",
    metadata,
    Column("user", Words(200), primary_key=True),
    Column("name", Words(200), primary_key=True),
    Column("position", Whole, nullable=False),
    Column("failures", Whole, nullable=False),
    # Until then it is pausing after a failure, or another process is delivering to it.
    Column("not_before", Real, nullable=False),
    Column("error", Words(), nullable=False),
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("id", Words(16), primary_key=True),
    Column("user", Words(200), nullable=False),
    Column("label", Words(), nullable=False),
    Column("digest", Words(64), nullable=False),
    Column("created_at", Real, nullable=False),
)

# The tokens that members' runs have used in the last day. It outlives their threads.
spending = Table(
    "spending",
    metadata,
    Column("id", Words(32), primary_key=True),
    Column("user", Words(200), nullable=False),
    Column("at", Real, nullable=False),
    Column("tokens", Whole, nullable=False),
    Index("spending_by_user", "user", "at"),
)

# A move of all records to another database. Its source has a row with the target's name, and the target one without.
moves = Table(
    "moves",
    metadata,
    Column("id", Words(32), primary_key=True),
    Column("target", Words()),
)
