"""Where checkpoints are kept. A saver works within the transaction of the connection that it is made for."""

import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from sqlalchemy import Connection, text

from forethought.config.extras import needing
from forethought.state.graph import AgentInput
from forethought.state.plan import Fallback, Plan, Step
from forethought.state.recalled import Advice, Recalled, Turn
from forethought.state.recipe import Recipe
from forethought.state.run import Confidence, Halt
from forethought.storage.database import Database
from forethought.storage.serializer import Serializer
from forethought.storage.servers import Mysql, Postgres

# The import path of each of these is part of the stored format.
STORED_CLASSES = (Advice, AgentInput, Confidence, Fallback, Halt, Plan, Recalled, Recipe, Step, Turn)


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


class CheckpointStore(ABC):
    def __init__(self) -> None:
        self.serde = Serializer(STORED_CLASSES)

    @abstractmethod
    def saver(self, connection: Connection, epoch: int = 0) -> BaseCheckpointSaver[str]: ...

    @abstractmethod
    def keep_last(self, connection: Connection, thread_id: str) -> None: ...

    def erase(self, connection: Connection, thread_id: str) -> None:
        self.saver(connection).delete_thread(thread_id)


def driver_of(connection: Connection) -> Any:
    return connection.connection.driver_connection


class SqliteCheckpoints(CheckpointStore):
    def __init__(self, database: Database) -> None:
        super().__init__()
        with database.read() as connection:
            SqliteSaver(driver_of(connection)).setup()

    def saver(self, connection: Connection, epoch: int = 0) -> SqliteSaver:
        return _Uncommitting(driver_of(connection), serde=self.serde)

    def keep_last(self, connection: Connection, thread_id: str) -> None:
        older = "checkpoint_id < (SELECT max(checkpoint_id) FROM checkpoints WHERE thread_id = :id)"
        for table in ("writes", "checkpoints"):
            connection.execute(text(f"DELETE FROM {table} WHERE thread_id = :id AND {older}"), {"id": thread_id})


class _Uncommitting(SqliteSaver):
    @contextmanager
    def cursor(self, transaction: bool = True) -> Iterator[sqlite3.Cursor]:
        with closing(self.conn.cursor()) as cursor:
            yield cursor
