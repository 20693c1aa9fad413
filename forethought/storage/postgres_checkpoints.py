"""LangGraph's PostgreSQL saver."""

from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import Checkpoint
from langgraph.checkpoint.postgres import PostgresSaver
from sqlalchemy import Connection, text

from forethought.storage.checkpoint_stores import CheckpointStore, driver_of
from forethought.storage.columns import without_nul
from forethought.storage.database import Database

_KEEP_LAST = text("""
    WITH last AS (SELECT * FROM checkpoints WHERE thread_id = :id ORDER BY checkpoint_id DESC LIMIT 1),
    writes AS (
        DELETE FROM checkpoint_writes w USING last WHERE w.thread_id = :id AND w.checkpoint_id <> last.checkpoint_id
    ),
    blobs AS (
        DELETE FROM checkpoint_blobs b USING last
        WHERE b.thread_id = :id AND b.version IS DISTINCT FROM last.checkpoint -> 'channel_versions' ->> b.channel
    )
    DELETE FROM checkpoints c USING last WHERE c.thread_id = :id AND c.checkpoint_id <> last.checkpoint_id
""")


class PostgresCheckpoints(CheckpointStore):
    def __init__(self, database: Database) -> None:
        super().__init__()
        with database.backend.setting_up(), database.read() as connection:
            self.saver(connection).setup()

    def saver(self, connection: Connection, epoch: int = 0) -> PostgresSaver:
        return _Saver(driver_of(connection), serde=self.serde)

    def keep_last(self, connection: Connection, thread_id: str) -> None:
        # The saver's own `prune` needs a transaction to itself, which the lease would not fence.
        connection.execute(_KEEP_LAST, {"id": thread_id})


class _Saver(PostgresSaver):
    def put(self, config: RunnableConfig, checkpoint: Checkpoint, *args: Any, **kwargs: Any) -> RunnableConfig:
        # A channel that is text is stored inside the checkpoint's JSON.
        values = {name: without_nul(v) if isinstance(v, str) else v for name, v in checkpoint["channel_values"].items()}
        return super().put(config, {**checkpoint, "channel_values": values}, *args, **kwargs)
