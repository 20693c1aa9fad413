"""Where checkpoints are kept. A saver works within the transaction of the connection that it is made for."""

import copy
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import fields, is_dataclass
from typing import Any

import ormsgpack
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.serde.jsonplus import EXT_CONSTRUCTOR_SINGLE_ARG, JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from pydantic import BaseModel
from sqlalchemy import Connection, text

from forethought.state.graph import AgentInput
from forethought.state.plan import Fallback, Plan, Step
from forethought.state.recalled import Advice, Recalled, Turn
from forethought.state.recipe import Recipe
from forethought.state.run import Confidence, Halt
from forethought.storage.database import Database

# The import path of each of these is part of the stored format.
STORED_CLASSES = (Advice, AgentInput, Confidence, Fallback, Halt, Plan, Recalled, Recipe, Step, Turn)

_IS_OLDER = "thread_id = :id AND checkpoint_id < (SELECT max(checkpoint_id) FROM checkpoints WHERE thread_id = :id)"
_DROP_OLDER = [text(f"DELETE FROM {table} WHERE {_IS_OLDER}") for table in ("writes", "checkpoints")]


class CheckpointStore(ABC):
    is_in_the_database = True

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
        for statement in _DROP_OLDER:
            connection.execute(statement, {"id": thread_id})


class _Uncommitting(SqliteSaver):
    @contextmanager
    def cursor(self, transaction: bool = True) -> Iterator[sqlite3.Cursor]:
        with closing(self.conn.cursor()) as cursor:
            yield cursor


class Serializer(JsonPlusSerializer):
    def __init__(self, classes: tuple[type, ...]) -> None:
        super().__init__(allowed_msgpack_modules=[(one.__module__, one.__name__) for one in (*classes, int)])

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        try:
            return super().dumps_typed(obj)
        except ormsgpack.MsgpackEncodeError:
            return super().dumps_typed(_widened(obj))


def _widened(value: Any) -> Any:
    """MessagePack's integers end at 64 bits, and an id or an account's number may not."""
    if type(value) is int and not -(2**63) <= value < 2**64:
        return ormsgpack.Ext(EXT_CONSTRUCTOR_SINGLE_ARG, ormsgpack.packb(("builtins", "int", str(value))))
    if isinstance(value, BaseModel):
        return value.model_copy(update={name: _widened(inner) for name, inner in value})
    if is_dataclass(value) and not isinstance(value, type):
        value = copy.copy(value)
        for field in fields(value):
            object.__setattr__(value, field.name, _widened(getattr(value, field.name)))
    if isinstance(value, dict):
        return {name: _widened(inner) for name, inner in value.items()}
    return [_widened(inner) for inner in value] if type(value) in (list, tuple) else value
