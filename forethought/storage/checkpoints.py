"""The graph's checkpointer: whichever store holds the checkpoints, fenced by the thread's lease."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
)
from langgraph.checkpoint.sqlite import SqliteSaver
from sqlalchemy import Connection

from forethought.errors import needing
from forethought.state.plan import Plan
from forethought.storage.backends import Mysql, Postgres
from forethought.storage.checkpoint_stores import CheckpointStore, SqliteCheckpoints
from forethought.storage.database import Database
from forethought.storage.plans import dump_planned
from forethought.storage.threads import Lease
from forethought.storage.values import ValueReader
from forethought.system.threads import in_thread

# Nodes. A long run would else keep all its checkpoints until its end.
PRUNED_EVERY = 100


class _Unsaved(NamedTuple):
    lease: Lease
    config: RunnableConfig
    checkpoint: Checkpoint
    metadata: CheckpointMetadata
    new_versions: ChannelVersions


class FencedSaver(BaseCheckpointSaver[str]):
    """It works from any event loop, as the UI and `run_sync` need, by doing its work in threads.

    A checkpoint is stored with the lease's next write, so whoever runs the graph must end with one.
    """

    def __init__(self, database: Database, store: CheckpointStore, lease_of: Callable[[RunnableConfig], Lease]) -> None:
        super().__init__(serde=store.serde)
        self._database = database
        self._store = store
        self._lease_of = lease_of

    # PostgreSQL's saver numbers versions in the same way.
    get_next_version = SqliteSaver.get_next_version

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        def read() -> CheckpointTuple | None:
            with self._database.read() as connection:
                saved = self._store.saver(connection).get_tuple(config)
                if saved and isinstance(body := saved.checkpoint["channel_values"].get("plan"), str):
                    saved.checkpoint["channel_values"]["plan"] = ValueReader(connection, self._database.user).load(
                        Plan, body
                    )
                return saved

        return await in_thread(read)

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        lease = self._lease_of(config)
        unsaved = _Unsaved(lease, config, checkpoint, metadata, new_versions)
        if self._store.is_in_the_database:
            lease.defer(self._put_latest, unsaved)
        else:
            await in_thread(self._write, lease, lambda connection: self._put_latest(connection, [unsaved]))
        place = {"thread_id": lease.thread_id, "checkpoint_ns": "", "checkpoint_id": checkpoint["id"]}
        return {"configurable": place}

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        # One node runs at a time, so its update is in the checkpoint that follows at once. Only a node has a path.
        if task_path and not any(channel in WRITES_IDX_MAP for channel, _ in writes):
            return
        lease = self._lease_of(config)

        def put(connection: Connection) -> None:
            self._store.saver(connection, lease.epoch).put_writes(config, writes, task_id, task_path)

        await in_thread(self._write, lease, put)

    def keep_last(self, lease: Lease) -> None:
        """Drop the thread's older checkpoints, with its next write. Its history is in the runs and the journal."""
        lease.defer(lambda connection, _: self._store.keep_last(connection, lease.thread_id), None)

    def _put_latest(self, connection: Connection, unsaved: list[_Unsaved]) -> None:
        """A run resumes only from its last checkpoint, so those that it has overtaken are never stored."""
        lease, config, checkpoint, metadata, _ = unsaved[-1]
        small, channels = checkpoint.copy(), checkpoint["channel_values"]
        # A plan may hold the whole of a file that it writes.
        if isinstance(plan := channels.get("plan"), Plan):
            small["channel_values"] = channels | {"plan": dump_planned(plan, connection, lease)}
        # PostgreSQL's saver stores only the channels that have changed.
        changed = {channel: version for one in unsaved for channel, version in one.new_versions.items()}
        self._store.saver(connection, lease.epoch).put(config, small, metadata, changed)
        if any(one.metadata.get("step") and one.metadata["step"] % PRUNED_EVERY == 0 for one in unsaved):
            self._store.keep_last(connection, lease.thread_id)

    def _write(self, lease: Lease, write: Callable[[Connection], None]) -> None:
        if not self._store.is_in_the_database:
            # It takes no part in the transaction, and must not get ahead of the rows that it speaks of.
            lease.flush()
        with lease.write() as connection:
            write(connection)


def checkpoint_store(database: Database) -> "CheckpointStore":
    """Creates its tables, if they are not there."""
    if database.redis or isinstance(database.backend, Mysql):
        from forethought.storage.latest_checkpoints import MysqlCheckpoints, RedisCheckpoints

        return RedisCheckpoints(database.redis) if database.redis else MysqlCheckpoints(database)
    if isinstance(database.backend, Postgres):
        with needing("postgres", "PostgreSQL"):
            from forethought.storage.postgres_checkpoints import PostgresCheckpoints

        return PostgresCheckpoints(database)
    return SqliteCheckpoints(database)
