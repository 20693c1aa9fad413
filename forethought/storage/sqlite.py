"""One SQLite file that many threads and processes share."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from sqlalchemy import Connection, create_engine

BUSY_SECONDS = 60
# What the write-ahead log is cut back to, after one big write has grown it.
LOG_BYTES = 4_000_000
_SHRINKABLE = "PRAGMA auto_vacuum=INCREMENTAL"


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
        driver.execute(f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}")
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
