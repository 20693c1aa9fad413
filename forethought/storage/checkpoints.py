"""LangGraph's SQLite saver, fenced by the thread's lease."""

import sqlite3
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import WRITES_IDX_MAP, CheckpointTuple
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver

from forethought.state.plan import Fallback, Plan, Step
from forethought.state.recalled import Advice, Recalled, Turn
from forethought.state.recipe import Recipe
from forethought.state.run import Confidence, Halt
from forethought.storage.database import Database, in_thread
from forethought.storage.threads import FENCE, Lease

# The import path of each of these is part of the stored format.
STORED_CLASSES = (Advice, Confidence, Fallback, Halt, Plan, Recalled, Recipe, Step, Turn)


class FencedSaver(SqliteSaver):
    """It works from any event loop, as the UI and `run_sync` need, by doing its work in threads."""

    def __init__(self, database: Database, lease_of: Callable[[RunnableConfig], Lease]) -> None:
        allowed = [(stored.__module__, stored.__name__) for stored in STORED_CLASSES]
        super().__init__(database.connect(), serde=JsonPlusSerializer(allowed_msgpack_modules=allowed))
        self._database = database
        self._lease_of = lease_of
        self._writer = threading.local()
        self.setup()

    @contextmanager
    def cursor(self, transaction: bool = True) -> Iterator[sqlite3.Cursor]:
        with self.lock, closing(self.conn.cursor()) as cursor:
            if not transaction:
                yield cursor
                return
            lease: Lease = self._writer.lease
            with self._database.write_lock, self.conn:
                cursor.execute("BEGIN IMMEDIATE")
                lease.verify(cursor.execute(FENCE, lease.fence_values).rowcount)
                yield cursor

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await in_thread(self.get_tuple, config)

    async def alist(self, config: RunnableConfig | None, **options: Any) -> AsyncIterator[CheckpointTuple]:
        for checkpoint in await in_thread(lambda: list(self.list(config, **options))):
            yield checkpoint

    async def aput(self, config: RunnableConfig, *args: Any, **kwargs: Any) -> RunnableConfig:
        saved: RunnableConfig = await self._as(self._lease_of(config), lambda: self.put(config, *args, **kwargs))
        return saved

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        # One node runs at a time, so its update is in the checkpoint that follows at once. Only a node has a path.
        if task_path and not any(channel in WRITES_IDX_MAP for channel, _ in writes):
            return
        await self._as(self._lease_of(config), lambda: self.put_writes(config, writes, task_id, task_path))

    async def keep_last(self, lease: Lease) -> None:
        """Drop the thread's older checkpoints. Its history is in the runs and the journal."""

        def prune() -> None:
            older = "checkpoint_id < (SELECT max(checkpoint_id) FROM checkpoints WHERE thread_id = :id)"
            with self.cursor() as cursor:
                for table in ("writes", "checkpoints"):
                    cursor.execute(f"DELETE FROM {table} WHERE thread_id = :id AND {older}", {"id": lease.thread_id})

        await self._as(lease, prune)

    async def _as(self, lease: Lease, write: Callable[[], Any]) -> Any:
        def fenced() -> Any:
            self._writer.lease = lease
            return write()

        return await in_thread(fenced)
