"""Watchers, the files that they have seen, and their proposals."""

from collections.abc import Iterable

from sqlalchemy import delete, insert, select

from forethought.errors import InputError
from forethought.state.background import Proposal, Watcher
from forethought.storage.columns import new_id_of
from forethought.storage.database import Database
from forethought.storage.tables import proposals, watched_files, watchers
from forethought.text.display import did_you_mean


class Watchers:
    """One user's. Its methods block."""

    def __init__(self, database: Database, user: str) -> None:
        self._database = database
        self._user = user

    def all(self) -> list[Watcher]:
        with self._database.read() as connection:
            bodies = connection.scalars(select(watchers.c.body).filter_by(user=self._user).order_by(watchers.c.name))
            return list(map(Watcher.model_validate_json, bodies))

    def add(self, watcher: Watcher, existing: Iterable[str]) -> None:
        key = {"user": self._user, "name": watcher.name}
        with self._database.write() as connection:
            if connection.scalar(select(watchers.c.name).filter_by(**key)):
                raise InputError(f'There is a watcher "{watcher.name}" already. Remove it, or choose another name.')
            connection.execute(insert(watchers), {**key, "body": watcher.model_dump_json()})
            connection.execute(delete(watched_files).filter_by(user=self._user, watcher=watcher.name))
            if rows := [{"user": self._user, "watcher": watcher.name, "path": path} for path in existing]:
                connection.execute(insert(watched_files), rows)

    def remove(self, name: str) -> None:
        """Its proposals stay in the inbox."""
        if name not in (names := [watcher.name for watcher in self.all()]):
            raise InputError(f'There is no watcher "{name}".{did_you_mean(name, names)}')
        with self._database.write() as connection:
            connection.execute(delete(watchers).filter_by(user=self._user, name=name))
            connection.execute(delete(watched_files).filter_by(user=self._user, watcher=name))

    def seen(self, name: str) -> set[str]:
        with self._database.read() as connection:
            return set(connection.scalars(select(watched_files.c.path).filter_by(user=self._user, watcher=name)))

    def forget(self, name: str, paths: Iterable[str]) -> None:
        """A file of that name is new again."""
        with self._database.write() as connection:
            for path in paths:
                connection.execute(delete(watched_files).filter_by(user=self._user, watcher=name, path=path))

    def propose(self, proposal: Proposal, file: str) -> int | None:
        """Gives its id, or None if another worker was first."""
        key = {"user": self._user, "watcher": proposal.watcher, "path": file}
        with self._database.write() as connection:
            if connection.scalar(select(watched_files.c.path).filter_by(**key)):
                return None
            connection.execute(insert(watched_files), key)
            row = {"user": self._user, "body": proposal.model_dump_json()}
            return new_id_of(connection.execute(insert(proposals), row))

    def proposals(self) -> list[Proposal]:
        with self._database.read() as connection:
            rows = connection.execute(select(proposals).filter_by(user=self._user).order_by(proposals.c.id))
            return [Proposal.model_validate_json(row.body).model_copy(update={"id": row.id}) for row in rows]

    def take(self, id: int) -> Proposal:
        """Removes it, so that of two people who accept it at once only one runs it."""
        with self._database.write() as connection:
            query = select(proposals.c.body).filter_by(user=self._user, id=id)
            if not 0 < id < 2**63 or (body := connection.scalar(query)) is None:
                raise InputError(f"There is no proposal {id}.", in_terminal="`forethought inbox` lists them.")
            connection.execute(delete(proposals).filter_by(id=id))
        return Proposal.model_validate_json(body).model_copy(update={"id": id})

    def put_back(self, proposal: Proposal) -> None:
        with self._database.write() as connection:
            row = {"id": proposal.id, "user": self._user, "body": proposal.model_dump_json()}
            connection.execute(insert(proposals), row)
