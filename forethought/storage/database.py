"""The database that holds the records, whichever it is, with its tables brought up to date."""

import copy
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

from filelock import FileLock
from sqlalchemy import URL, Column, Connection, MetaData, String, Table, insert, inspect, make_url, select
from sqlalchemy.exc import ArgumentError, DatabaseError

from forethought.config.settings import Settings
from forethought.errors import InputError, StorageUnavailable
from forethought.storage.backends import Mysql, Postgres, Sqlite, connect_to_redis
from forethought.storage.tables import REVISION, metadata, moves
from forethought.system.files import close_to_others, open_private, private_folder
from forethought.system.full_disk import lack_of_room, no_room
from forethought.system.processes import BEATS_IN_A_SILENCE, SILENCE_SECONDS
from forethought.system.threads import Afterwards

if TYPE_CHECKING:
    from redis import Redis


_SERVERS: dict[str, type[Postgres | Mysql]] = {
    **dict.fromkeys(("postgresql", "postgres"), Postgres),
    **dict.fromkeys(("mysql", "mariadb"), Mysql),
}

FIRST_REVISION = "0005"
# Alembic keeps the migration under way in globals, so two databases of one process take turns.
_ALEMBIC = threading.Lock()
_version = Table("alembic_version", MetaData(), Column("version_num", String(32), primary_key=True))


def locate(home: Path, url: str | None) -> Path | URL:
    if url is None:
        return home / "forethought.db"
    with suppress(ArgumentError, ValueError):
        parsed = make_url(url)
        # With a bare @ in the password, the rest of it would pass for the host or the name, and be shown.
        if parsed.get_backend_name() in _SERVERS and parsed.database and "@" not in f"{parsed.host}{parsed.database}":
            return parsed
        if parsed.get_backend_name() == "sqlite" and parsed.database not in (None, "", ":memory:"):
            return Path(str(parsed.database))
    raise InputError(
        "A database's URL, as in FORETHOUGHT_DATABASE_URL, is postgresql://USER:PASSWORD@HOST/NAME, the same with "
        "mysql://, or sqlite:////PATH. In a password, write @ as %40."
    )


def open_database(settings: Settings) -> "Database":
    # With the records in a server, whatever first wrote to the home would leave it open to other users.
    with suppress(OSError):
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    database = Database(locate(settings.home, settings.database_url), settings.pool.takeover_seconds)
    if target := database.moved_to:
        database.close()
        raise InputError(f"The records in {database.name} have moved to {target}. Set FORETHOUGHT_DATABASE_URL to it.")
    if settings.redis_url:
        try:
            database.use_redis(settings.redis_url)
        except InputError:
            database.close()
            raise
    return database


class Database:
    def __init__(self, location: Path | URL, takeover_seconds: float = SILENCE_SECONDS, setting: str = "") -> None:
        """`setting` is where the location was given, if not in the usual variable."""
        self.takeover_seconds = takeover_seconds
        self.beat_seconds = takeover_seconds / BEATS_IN_A_SILENCE
        self.backend: Sqlite | Postgres | Mysql
        if isinstance(location, Path):
            self.backend = Sqlite(location)
        else:
            self.backend = _SERVERS[location.get_backend_name()](location, patience=takeover_seconds / 4)
        self.name = self.backend.name
        # Writes that follow an answer. Whatever begins a piece of work for a caller first catches up with them.
        self.afterwards = Afterwards(self.name)
        self._file = location if isinstance(location, Path) else None
        self.redis: Redis | None = None
        self._outages = self.backend.outages
        self.user = ""
        # Writers of one process queue here, since SQLite's own wait is a series of sleeps, and a server's holds a
        # connection.
        self._write_lock = threading.Lock()
        try:
            self._migrate()
        except (OSError, DatabaseError, StorageUnavailable) as error:
            self._raise_if_full(error)
            setting = setting or ("FORETHOUGHT_HOME" if isinstance(location, Path) else "FORETHOUGHT_DATABASE_URL")
            raise InputError(f"The database {self.name} cannot be opened: {_cause(error)}. Check {setting}.") from error

    def for_user(self, user: str) -> Self:
        """The same connections. What it writes is in turn with that user's other writes."""
        own = copy.copy(self)
        own.user = user
        if not isinstance(self.backend, Sqlite):
            own._write_lock = threading.Lock()
        return own

    def use_redis(self, url: str) -> None:
        self.redis = connect_to_redis(url)
        from redis import RedisError

        self._outages += (RedisError,)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        try:
            with self.backend.engine.connect() as connection:
                yield connection
        except self._outages as error:
            raise StorageUnavailable(f"The storage does not answer: {_cause(error)}.") from error
        except (DatabaseError, sqlite3.Error) as error:
            self._raise_if_full(error)
            raise

    @contextmanager
    def write(self, durable: bool = False) -> Iterator[Connection]:
        """Every commit outlives a killed process. A `durable` one outlives a power cut too."""
        with self._write_lock, self.read() as connection:
            self.backend.begin(connection, self.user, durable)
            with connection.get_transaction() or connection.begin():
                yield connection

    def close(self) -> None:
        self.backend.engine.dispose()
        if self.redis:
            self.redis.close()

    def _raise_if_full(self, error: Exception) -> None:
        if cause := lack_of_room(error, self._file):
            raise StorageUnavailable(no_room(f"The database {self.name}", cause)) from error

    def _migrate(self) -> None:
        if self._file:
            _make_private(self._file)
        with self.backend.setting_up():
            _bring_up_to_date(self)
        with self.read() as connection:
            self.moved_to = moved_to(connection)


def _make_private(file: Path) -> None:
    """SQLite gives a new log the mode of the database, and keeps it beside the file that a link leads to."""
    real = file.resolve()
    if not real.parent.exists():
        private_folder(real.parent)
    # Closing a file drops the process's locks on it, so nobody may be using it yet.
    with FileLock(f"{file}.lock"):
        if not real.exists():
            open_private(real, "a").close()
    for ending in ("", "-wal", "-shm", "-journal"):
        close_to_others(Path(f"{real}{ending}"))
    close_to_others(Path(f"{file}.lock"))


def _cause(error: Exception) -> str:
    return str(getattr(error, "orig", None) or error).strip().partition("\n")[0].rstrip(".")


def _bring_up_to_date(database: Database) -> None:
    with database.read() as connection:
        tables = set(inspect(connection).get_table_names())
        versioned = _version.name in tables
        revision = (versioned and connection.scalar(select(_version))) or ""
        is_foreign = not revision and any(_differs(connection, name) for name in tables & set(metadata.tables))
    if revision == REVISION:
        return
    if is_foreign or (revision and not (revision.isdecimal() and len(revision) == len(REVISION))):
        raise InputError(f"{database.name} belongs to another program. Name an empty database.")
    if revision > REVISION:
        raise InputError(f"{database.name} was written by a newer Forethought. Upgrade to open it.")
    if revision and revision < FIRST_REVISION:
        raise InputError(f"{database.name} is from before the first release, and cannot be upgraded. Name a new one.")
    if not revision:
        # Without Alembic, which takes longer to import than the tables do to make.
        with database.write() as connection:
            metadata.create_all(connection)
            _version.create(connection, checkfirst=True)
            connection.execute(insert(_version), {"version_num": REVISION})
        return
    from alembic import command
    from alembic.config import Config

    with _ALEMBIC, database.write() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "forethought.storage:migrations")
        command.upgrade(config, "head")


def _differs(connection: Connection, table: str) -> bool:
    """One of ours may be there without a revision, since MySQL commits each table as it is made."""
    return {column["name"] for column in inspect(connection).get_columns(table)} != set(metadata.tables[table].c.keys())


def moved_to(connection: Connection) -> str | None:
    target: str | None = connection.scalar(select(moves.c.target).where(moves.c.target.is_not(None)))
    return target
