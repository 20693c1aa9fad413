"""The graph's checkpointer: whichever store holds the checkpoints, fenced by the thread's lease."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import WRITES_IDX_MAP, BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.sqlite import SqliteSaver

from forethought.storage.checkpoint_stores import CheckpointStore
from forethought.storage.database import Database, in_thread
from forethought.storage.threads import Lease

T = TypeVar("T")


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
                return self._store.saver(connection).get_tuple(config)

        return await in_thread(read)

    async def aput(self, config: RunnableConfig, *args: Any, **kwargs: Any) -> RunnableConfig:
        return await in_thread(self._write, config, lambda saver: saver.put(config, *args, **kwargs))

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        # One node runs at a time, so its update is in the checkpoint that follows at once. Only a node has a path.
        if task_path and not any(channel in WRITES_IDX_MAP for channel, _ in writes):
            return
        await in_thread(self._write, config, lambda saver: saver.put_writes(config, writes, task_id, task_path))

    async def keep_last(self, lease: Lease) -> None:
        """Drop the thread's older checkpoints. Its history is in the runs and the journal."""

        def prune() -> None:
            with lease.write() as connection:
                self._store.keep_last(connection, lease.thread_id)

        await in_thread(prune)

    def _write(self, config: RunnableConfig, write: Callable[[BaseCheckpointSaver[str]], T]) -> T:
        lease = self._lease_of(config)
        with lease.write() as connection:
            return write(self._store.saver(connection, lease.epoch))
