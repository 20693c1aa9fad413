"""Checkpoints in Redis and MySQL: each thread's latest, as one value.

LangGraph has no saver for MySQL, and the one for Redis needs modules that most servers lack.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
)
from sqlalchemy import Column, Connection, MetaData, Table, delete, insert, select

from forethought.errors import ThreadBusy
from forethought.storage.checkpoint_stores import CheckpointStore
from forethought.storage.columns import Bytes, Words
from forethought.storage.database import Database

if TYPE_CHECKING:
    from redis import Redis

Change = Callable[[bytes | None], bytes]

_latest = Table(
    "latest_checkpoints",
    MetaData(),
    Column("thread_id", Words(200), primary_key=True),
    Column("value", Bytes, nullable=False),
)


class _Latest(CheckpointStore):
    @abstractmethod
    def get(self, connection: Connection, thread_id: str) -> bytes | None: ...

    @abstractmethod
    def change(self, connection: Connection, thread_id: str, epoch: int, change: Change) -> None: ...

    def saver(self, connection: Connection, epoch: int = 0) -> "_Saver":
        return _Saver(self, connection, epoch)

    def keep_last(self, connection: Connection, thread_id: str) -> None:
        """There is no other."""


class MysqlCheckpoints(_Latest):
    def __init__(self, database: Database) -> None:
        super().__init__()
        with database.backend.setting_up(), database.read() as connection:
            _latest.create(connection, checkfirst=True)

    def get(self, connection: Connection, thread_id: str) -> bytes | None:
        value: bytes | None = connection.scalar(select(_latest.c.value).filter_by(thread_id=thread_id))
        return value

    def change(self, connection: Connection, thread_id: str, epoch: int, change: Change) -> None:
        value = change(self.get(connection, thread_id))
        self.erase(connection, thread_id)
        connection.execute(insert(_latest), {"thread_id": thread_id, "value": value})

    def erase(self, connection: Connection, thread_id: str) -> None:
        connection.execute(delete(_latest).filter_by(thread_id=thread_id))


class RedisCheckpoints(_Latest):
    is_in_the_database = False

    def __init__(self, client: "Redis") -> None:
        super().__init__()
        self._client: Any = client

    def get(self, connection: Connection, thread_id: str) -> bytes | None:
        value: bytes | None = self._client.hget(_key(thread_id), "value")
        return value

    def change(self, connection: Connection, thread_id: str, epoch: int, change: Change) -> None:
        def write(pipe: Any) -> None:
            # An owner may be paused after the database's fence, and wake when another has written here.
            last_epoch, value = pipe.hmget(_key(thread_id), "epoch", "value")
            if int(last_epoch or 0) > epoch:
                raise ThreadBusy(f'Another run has taken over thread "{thread_id}", so this one has stopped.')
            pipe.multi()
            pipe.hset(_key(thread_id), mapping={"epoch": epoch, "value": change(value)})

        self._client.transaction(write, _key(thread_id))

    def erase(self, connection: Connection, thread_id: str) -> None:
        self._client.delete(_key(thread_id))


def _key(thread_id: str) -> str:
    return f"forethought:checkpoints:{thread_id}"


class _Saver(BaseCheckpointSaver[str]):
    def __init__(self, store: _Latest, connection: Connection, epoch: int) -> None:
        super().__init__(serde=store.serde)
        self._store, self._connection, self._epoch = store, connection, epoch

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        record = self._record(self._store.get(self._connection, config["configurable"]["thread_id"]))
        if "checkpoint" not in record:
            return None
        checkpoint, metadata = self._loaded(record["checkpoint"])
        own = record["writes"].get(checkpoint["id"], {})
        writes = [tuple(self._loaded(write)) for _, write in sorted(own.items())]
        parent = _at(config, record["parent"]) if record["parent"] else None
        return CheckpointTuple(_at(config, checkpoint["id"]), checkpoint, metadata, parent, writes)

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        def replace(record: dict[str, Any]) -> None:
            # Its writes may have come before it.
            writes = {id: own for id, own in record["writes"].items() if id >= checkpoint["id"]}
            parent = config["configurable"].get("checkpoint_id")
            record.update(checkpoint=self._dumped([checkpoint, metadata]), parent=parent, writes=writes)

        self._change(config, replace)
        return _at(config, checkpoint["id"])

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        def add(record: dict[str, Any]) -> None:
            own = record["writes"].setdefault(config["configurable"]["checkpoint_id"], {})
            for number, (channel, value) in enumerate(writes):
                own[f"{task_id} {WRITES_IDX_MAP.get(channel, number):04}"] = self._dumped([task_id, channel, value])

        self._change(config, add)

    def _change(self, config: RunnableConfig, change: Callable[[dict[str, Any]], None]) -> None:
        def changed(stored: bytes | None) -> bytes:
            change(record := self._record(stored))
            return self._dumped(record)

        self._store.change(self._connection, config["configurable"]["thread_id"], self._epoch, changed)

    def _record(self, stored: bytes | None) -> dict[str, Any]:
        """The graph's values in it stay as bytes, so that a write neither rebuilds nor alters them."""
        return dict(self._loaded(stored)) if stored else {"writes": {}}

    def _dumped(self, value: Any) -> bytes:
        kind, data = self.serde.dumps_typed(value)
        return b" ".join([kind.encode(), data])

    def _loaded(self, stored: bytes) -> Any:
        kind, _, data = stored.partition(b" ")
        return self.serde.loads_typed((kind.decode(), data))


def _at(config: RunnableConfig, checkpoint_id: str) -> RunnableConfig:
    thread_id = config["configurable"]["thread_id"]
    return {"configurable": {"thread_id": thread_id, "checkpoint_ns": "", "checkpoint_id": checkpoint_id}}
