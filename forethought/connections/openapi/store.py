"""A user's imported operations, and which versions of them are approved."""

from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection, delete, insert, select, update

from forethought.errors import faulty
from forethought.state.operations import Operation
from forethought.storage.database import Database
from forethought.storage.tables import operations

_columns = operations.c


class Imported(BaseModel):
    name: str
    api: str
    # Where the API's document is, with the options that it was imported with.
    registry: dict[str, Any]
    operation: Operation
    version: str
    # The version that a person approved.
    approved: str | None = None
    relevance: int | None = None


class Operations:
    """Its methods block."""

    def __init__(self, database: Database, user: str) -> None:
        self._database = database
        self._user = user

    def all(self) -> list[Imported]:
        with self._database.read() as connection:
            return self._read(connection)

    def approved(self) -> list[Imported]:
        with self._database.read() as connection:
            return self._read(connection, _columns.approved == _columns.version)

    def replace(self, api: str, merged: Callable[[list[Imported]], list[Imported]]) -> list[Imported]:
        """`merged` gets every API's operations, and gives this one's. Nothing can be approved in between."""
        with self._database.write() as connection:
            kept = merged(self._read(connection))
            connection.execute(delete(operations).filter_by(user=self._user, api=api))
            if kept:
                connection.execute(insert(operations), [{"user": self._user, **one.model_dump()} for one in kept])
        return kept

    def rename(self, api: str, name: str) -> None:
        with self._database.write() as connection:
            stored = self._read(connection)
            if name != api and any(one.api == name for one in stored):
                raise faulty("name", f'There is an API "{name}" already. Choose another name.')
            for one in (one for one in stored if one.api == api):
                registry = one.registry | {"first_name": one.registry.get("first_name") or api}
                row = update(operations).filter_by(user=self._user, name=one.name)
                connection.execute(row.values(api=name, registry=registry))

    def set(self, column: str, values: Mapping[str, Any]) -> None:
        """By name."""
        with self._database.write(durable=True) as connection:
            for name, value in values.items():
                connection.execute(update(operations).filter_by(user=self._user, name=name).values({column: value}))

    def _read(self, connection: Connection, *conditions: Any) -> list[Imported]:
        query = select(operations).where(_columns.user == self._user, *conditions).order_by(_columns.api, _columns.name)
        return [Imported.model_validate(dict(row)) for row in connection.execute(query).mappings()]
