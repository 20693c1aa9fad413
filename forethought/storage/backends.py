"""How to connect to SQLite, PostgreSQL, MySQL and Redis.

On a server, each write takes a lock on its user, so that one user's writes are in turn, as they are in SQLite.
"""

import hashlib
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from filelock import FileLock
from sqlalchemy import URL, Connection, Dialect, create_engine, event, exc, text

from forethought.errors import InputError, needing

if TYPE_CHECKING:
    from redis import Redis


BUSY_SECONDS = 60
# What the write-ahead log is cut back to, after one big write has grown it.
LOG_BYTES = 4_000_000
_SHRINKABLE = "PRAGMA auto_vacuum=INCREMENTAL"

CONNECT_SECONDS = 10
# All are kept, since each new one is a process that the server must start.
CONNECTIONS = 10
_SET_UP = 0
_LARGE = 250_000


class Sqlite:
    poll_seconds = 0.1
    pace = 1
    outages: tuple[type[Exception], ...] = ()

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self.engine = create_engine(f"sqlite:///{path}", creator=self._connect, max_overflow=-1)

    def begin(self, connection: Connection, user: str, durable: bool) -> None:
        driver = connection.connection.driver_connection
        assert driver is not None
        if connection.info.get("durable", False) != durable:
            driver.execute(f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}")
            connection.info["durable"] = durable
        # Take the lock first: a read that later turns into a write fails without waiting.
        driver.execute("BEGIN IMMEDIATE")

    def shrink(self) -> None:
        """Gives back the room of what has been deleted. If the disk is too full for that, a later deletion does."""
        with closing(self._connect()) as connection, suppress(sqlite3.OperationalError):
            [(frees_pages,)] = connection.execute("PRAGMA auto_vacuum")
            # A file that was made without it has to be written anew, once.
            connection.executescript("PRAGMA incremental_vacuum" if frees_pages else f"{_SHRINKABLE}; VACUUM")
            # It waits for readers, and holds up writers meanwhile.
            connection.executescript("PRAGMA busy_timeout=1000; PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def setting_up(self) -> Iterator[None]:
        with FileLock(f"{self.name}.lock"):
            with self.engine.connect() as connection:
                if not connection.exec_driver_sql("PRAGMA page_count").scalar():
                    connection.exec_driver_sql(_SHRINKABLE)
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            yield

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.name, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        connection.execute("PRAGMA synchronous=NORMAL")
        connection.execute(f"PRAGMA journal_size_limit={LOG_BYTES}")
        # SQLite's own knows only ASCII, so a search would tell "École" from "école".
        connection.create_function("lower", 1, lambda text: text and text.lower(), deterministic=True)
        return connection


class _Server:
    poll_seconds = 0.5
    # Whatever else is done again and again is done so much less often, since many processes share the server.
    pace = 4

    def __init__(self, url: URL, patience: float, **connect_args: Any) -> None:
        """`patience` is how long to wait for a server that has gone, and for a writer that has stalled."""
        self.name = URL.create(url.get_backend_name(), None, None, url.host, url.port, url.database).render_as_string()
        self._patience = patience
        self._has_connected = False
        self.engine = create_engine(
            url,
            # A read then takes one round trip, and a write begins its own transaction.
            isolation_level="AUTOCOMMIT",
            pool_pre_ping=True,
            pool_size=CONNECTIONS,
            max_overflow=0,
            hide_parameters=True,
            connect_args={"connect_timeout": CONNECT_SECONDS, **connect_args},
        )
        driver = self.engine.dialect.loaded_dbapi
        self.outages: tuple[type[Exception], ...] = (exc.OperationalError, exc.InterfaceError, exc.TimeoutError)
        self.outages += (driver.OperationalError, driver.InterfaceError)
        event.listen(self.engine, "do_connect", self._connect)

    def shrink(self) -> None:
        """The server uses the room of deleted rows again by itself."""

    def _connect(self, dialect: Dialect, record: object, args: list[Any], options: dict[str, Any]) -> Any:
        """Rides out a restart. A wrong address fails at once, since it has never worked."""
        deadline = time.monotonic() + self._patience * self._has_connected
        while True:
            try:
                connection = dialect.connect(*args, **options)
            except TypeError as error:
                raise InputError(f"The URL of {self.name} has an option that its driver lacks: {error}.") from None
            except self.outages:
                if time.monotonic() >= deadline:
                    raise
                time.sleep(0.2)
            else:
                self._has_connected = True
                return connection


class Postgres(_Server):
    def __init__(self, url: URL, patience: float) -> None:
        self.dsn = url.set(drivername="postgresql").render_as_string(hide_password=False)
        with needing("postgres", "PostgreSQL"):
            super().__init__(url.set(drivername="postgresql+psycopg"), patience, client_encoding="utf8")

    def begin(self, connection: Connection, user: str, durable: bool) -> None:
        from psycopg.errors import LockNotAvailable

        key = int.from_bytes(hashlib.sha256(user.encode()).digest()[:8]) >> 1
        begin = f"BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = {round(self._patience * 1000)}"
        while True:
            try:
                connection.exec_driver_sql(f"{begin}; SELECT pg_advisory_xact_lock({key})")
                return
            except exc.OperationalError as error:
                if not isinstance(error.orig, LockNotAvailable):
                    raise
            connection.rollback()
            connection.execute(_END_STALLED_WRITER, {"key": key, "seconds": self._patience})

    @contextmanager
    def setting_up(self) -> Iterator[None]:
        with self.engine.connect() as connection:
            # A session that waited for the lock would block the holder's CREATE INDEX CONCURRENTLY for good.
            while not connection.scalar(text(f"SELECT pg_try_advisory_lock({_SET_UP})")):
                time.sleep(0.1)
            try:
                yield
            finally:
                connection.exec_driver_sql(f"SELECT pg_advisory_unlock({_SET_UP})")


# A process that is paused in a transaction holds its user's lock. PostgreSQL's own timeout for idle transactions
# does not see one that is paused in a pipeline.
_END_STALLED_WRITER = text("""
    SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND (classid::bigint << 32 | objid::bigint) = :key
        AND datname = current_database() AND wait_event_type = 'Client'
        AND state_change < now() - make_interval(secs => :seconds)
""")


class Mysql(_Server):
    def __init__(self, url: URL, patience: float) -> None:
        # The server then closes the connection of a process that is paused in a transaction.
        session = f"SET SESSION wait_timeout = {max(round(patience), 2)}"
        # In a lax mode, a key that is too long would be cut short in silence.
        session += ", sql_mode = 'STRICT_ALL_TABLES'"
        with needing("mysql", "MySQL"):
            super().__init__(url.set(drivername="mysql+pymysql"), patience, charset="utf8mb4", init_command=session)
        event.listen(self.engine, "before_cursor_execute", _refuse_what_is_too_large)

    def begin(self, connection: Connection, user: str, durable: bool) -> None:
        connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
        connection.exec_driver_sql("BEGIN")
        locking = "INSERT INTO write_locks VALUES (%s) ON DUPLICATE KEY UPDATE digest = digest"
        connection.exec_driver_sql(locking, (hashlib.sha256(user.encode()).digest(),))

    @contextmanager
    def setting_up(self) -> Iterator[None]:
        with self.engine.connect() as connection:
            connection.detach()
            connection.exec_driver_sql("SET SESSION wait_timeout = DEFAULT")
            connection.exec_driver_sql("SELECT GET_LOCK(DATABASE(), 3600)")
            connection.exec_driver_sql("CREATE TABLE IF NOT EXISTS write_locks (digest BINARY(32) PRIMARY KEY)")
            yield


def _refuse_what_is_too_large(connection: Connection, cursor: Any, statement: str, values: Any, *more: Any) -> None:
    """MySQL would hang up, which looks like an outage and would be tried again without end."""
    if isinstance(values, dict) and any(isinstance(v, str | bytes) and len(v) > _LARGE for v in values.values()):
        cursor.execute("SELECT @@max_allowed_packet")
        [most] = cursor.fetchone()
        if (size := len(cursor.mogrify(statement, values).encode(errors="replace"))) >= most:
            raise InputError(f"MySQL takes {most:,} bytes at once, and this is {size:,}. Raise max_allowed_packet.")


def connect_to_redis(url: str) -> "Redis":
    with needing("redis", "Redis"):
        import redis

    with suppress(ValueError, TypeError):
        # After a bare / ? or # in the password, its start would pass for the host and port.
        if urlsplit(url).netloc.count("@") == url.count("@"):
            client = redis.Redis.from_url(url, socket_timeout=CONNECT_SECONDS)
            try:
                client.ping()
            except redis.RedisError as error:
                raise InputError(f"Redis cannot be used: {str(error).rstrip('.')}. Check its URL.") from None
            return client
    raise InputError("A URL of Redis is redis://:PASSWORD@HOST:PORT/NUMBER, with the password percent-encoded.")
