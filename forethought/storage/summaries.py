"""Where each thread's summary is kept: in the database, or in Redis."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel
from sqlalchemy import Connection, delete, insert, select

from forethought.state.plan import Mark
from forethought.storage.database import Database
from forethought.storage.tables import summaries

if TYPE_CHECKING:
    from redis import Redis


class Summary(BaseModel):
    last_turn: int = 0
    text: str = ""
    marks: list[Mark] = []


@dataclass(frozen=True)
class SqlSummaries:
    user: str

    def get(self, connection: Connection, thread_id: str) -> Summary:
        row = connection.execute(select(summaries).filter_by(thread_id=thread_id, user=self.user)).first()
        return Summary(**row._mapping) if row else Summary()

    def put(self, connection: Connection, thread_id: str, summary: Summary) -> None:
        self.erase(connection, thread_id)
        connection.execute(insert(summaries), {"thread_id": thread_id, "user": self.user, **summary.model_dump()})

    def erase(self, connection: Connection, thread_id: str) -> None:
        connection.execute(delete(summaries).filter_by(thread_id=thread_id, user=self.user))

    def erase_all(self, connection: Connection) -> None:
        connection.execute(delete(summaries).filter_by(user=self.user))


@dataclass(frozen=True)
class RedisSummaries:
    client: "Redis"
    key: str

    def get(self, connection: Connection, thread_id: str) -> Summary:
        stored: Any = self.client.hget(self.key, thread_id)
        return Summary.model_validate_json(stored or "{}")

    def put(self, connection: Connection, thread_id: str, summary: Summary) -> None:
        self.client.hset(self.key, thread_id, summary.model_dump_json())

    def erase(self, connection: Connection, thread_id: str) -> None:
        self.client.hdel(self.key, thread_id)

    def erase_all(self, connection: Connection) -> None:
        self.client.delete(self.key)


def summaries_of(database: Database, user: str) -> SqlSummaries | RedisSummaries:
    return RedisSummaries(database.redis, f"forethought:summaries:{user}") if database.redis else SqlSummaries(user)
