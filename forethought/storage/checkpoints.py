"""The graph's checkpointer: whichever store holds the checkpoints, fenced by the thread's lease."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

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
from forethought.storage.values import ValueReader, is_packed
from forethought.system.threads import in_thread

T = TypeVar("T")

# Nodes. A long run would else keep all its checkpoints until its end.
PRUNED_EVERY = 100


class FencedSaver(BaseCheckpointSaver[str]):
    """It works from any event loop, as the UI and `run_sync` need, by doing its work in threads."""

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
        def put(saver: BaseCheckpointSaver[str], connection: Connection) -> RunnableConfig:
            small, channels, lease = checkpoint.copy(), checkpoint["channel_values"], self._lease_of(config)
            # A plan may hold the whole of a file that it writes.
            if isinstance(plan := channels.get("plan"), Plan) and is_packed(
                body := dump_planned(plan, connection, lease)
            ):
                small["channel_values"] = channels | {"plan": body}
            stored = saver.put(config, small, metadata, new_versions)
            if metadata.get("step", 0) % PRUNED_EVERY == PRUNED_EVERY - 1:
                self._store.keep_last(connection, lease.thread_id)
            return stored

        return await in_thread(self._write, config, put)

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        # One node runs at a time, so its update is in the checkpoint that follows at once. Only a node has a path.
        if task_path and not any(channel in WRITES_IDX_MAP for channel, _ in writes):
            return
        await in_thread(self._write, config, lambda saver, _: saver.put_writes(config, writes, task_id, task_path))

    async def keep_last(self, lease: Lease) -> None:
        """Drop the thread's older checkpoints. Its history is in the runs and the journal."""

        def prune() -> None:
            with lease.write() as connection:
                self._store.keep_last(connection, lease.thread_id)

        await in_thread(prune)

    def _write(self, config: RunnableConfig, write: Callable[[BaseCheckpointSaver[str], Connection], T]) -> T:
        lease = self._lease_of(config)
        with lease.write() as connection:
            return write(self._store.saver(connection, lease.epoch), connection)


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
